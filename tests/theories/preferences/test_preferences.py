"""Preferences, against reference values, closed forms, grids and the Laplace approximation."""

import math
import pickle
from dataclasses import replace
from io import StringIO
from itertools import product

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import integrate, optimize, special, stats

import causal_theories as ct
from causal_theories import Choice, PreferenceTheory, Reaction
from causal_theories.studies.preference_designs import fawcett_markson, repacholi_gopnik

TASTES = PreferenceTheory(variance=2.6)
TOYS = {"ball": ["red", "round"], "brick": ["red"], "pearl": ["round"], "twig": []}
BOXED = PreferenceTheory(2, features=TOYS, hidden={"box": {"red": 0.3, "round": 0.6}})


def duel(wins, losses, agent="ann"):
    return [Choice(agent, "A", "AB")] * wins + [Choice(agent, "B", "AB")] * losses


def duel_evidence(wins, losses, variance=2.6, mean=0.0):
    """Only the difference of the two utilities matters."""
    gap, step = np.linspace(-14, 14, 30001, retstep=True)
    d = mean + gap * math.sqrt(2 * variance)
    return step * stats.norm.pdf(gap) @ (special.expit(d) ** wins * special.expit(-d) ** losses)


def simulated(features, count, options, seed=0, sd=1.0):
    """A table of features, choices from menus of three, and the menus with the choice first."""
    rng = np.random.default_rng(seed)
    table, weights = rng.normal(size=(options, features)), sd * rng.normal(size=features)
    menus = np.array([rng.choice(options, 3, replace=False) for _ in range(count)])
    order = np.argsort(-(table[menus] @ weights + rng.gumbel(size=menus.shape)))
    menus = np.take_along_axis(menus, order, 1)
    return table, [Choice("ann", menu[0], menu) for menu in menus.tolist()], menus


def log_likelihood(table, menus, weights):
    utilities = table @ weights
    return sum(utilities[menu[0]] - np.logaddexp.reduce(utilities[menu]) for menu in menus)


@pytest.mark.parametrize(
    ("among", "expected"),
    [
        ({"disc": 38}, [1 / 3] * 3),
        ({"disc": 19, "flower": 19}, [0.6412, 0.0686, 0.2902]),
        ({"disc": 7, "flower": 31}, [0.7317, 0.0291, 0.2393]),
    ],
)
def test_sampling_effect(among, expected):
    posterior = ct.infer(TASTES, [Choice("squirrel", chose="disc", among=among)] * 5)
    found = posterior.predict(["disc", "flower", "cylinder"], agent="squirrel")
    assert found.tolist() == approx(expected, abs=4e-4)
    assert not posterior.approximate


def test_graded_preferences():
    seen = (
        [Choice("x", "A", "AC")] * 5 + [Choice("x", "B", "BC")] * 7 + [Choice("x", "C", "BC")] * 3
    )
    found = [ct.infer(TASTES, seen).predict(pair).iloc[0] for pair in ("BA", "AD", "BD", "CD")]
    assert found == approx([0.2284, 0.7015, 0.4664, 0.3210], abs=4e-4)


@pytest.mark.parametrize(("wins", "losses"), [(1, 0), (7, 3), (300, 0), (400, 300)])
@pytest.mark.parametrize("variance", [0.01, 2.6, 400])
def test_two_options_against_one_integral(wins, losses, variance):
    posterior = ct.infer(PreferenceTheory(variance, mean={"A": 0.5}), duel(wins, losses))
    evidence = duel_evidence(wins, losses, variance, 0.5)
    assert posterior.log_evidence == approx(math.log(evidence), abs=1e-3)
    expected = duel_evidence(wins + 1, losses, variance, 0.5) / evidence
    assert posterior.predict(Choice("ann", "A", "AB")) == approx(expected, abs=1e-3)


def test_four_numeric_features_against_a_grid():
    table, seen, menus = simulated(4, 6, 8)
    table /= 2
    axis, step = np.linspace(-6, 6, 25, retstep=True)
    grid = np.array(np.meshgrid(*[axis] * 4)).reshape(4, -1)
    weights = 0.3 + math.sqrt(1.5) * grid
    mass = np.exp(log_likelihood(table, menus, weights) + stats.norm.logpdf(grid).sum(0)) * step**4
    posterior = ct.infer(PreferenceTheory(1.5, 0.3, features=pd.DataFrame(table)), seen)
    assert posterior.log_evidence == approx(math.log(mass.sum()), abs=1e-3)
    mass /= mass.sum()
    new = np.array([1, -1, 0.5, 0])
    utilities = np.array([table[0], new]) @ weights + np.log([[3], [1]])
    found = posterior.predict({0: 3, "new": 1}, features={"new": dict(enumerate(new))})
    assert found.tolist() == approx(special.softmax(utilities, 0) @ mass, abs=1e-3)
    assert posterior.utilities()["mean"].tolist() == approx(weights @ mass, abs=2e-3)
    assert not posterior.approximate


def test_an_unseen_option_is_one_more_option():
    hidden = ct.infer(replace(TASTES, unseen=True), duel(4, 1))
    shown = ct.infer(TASTES, [Choice("ann", c.chose, "ABU") for c in duel(4, 1)])
    assert hidden.log_evidence == approx(shown.log_evidence, abs=1e-3)
    assert hidden.predict("ABC").tolist() == approx(shown.predict("ABC").tolist(), abs=1e-3)
    featured = PreferenceTheory(2.6, features={"A": ["a"], "B": ["b"]}, unseen=True)
    assert ct.infer(featured, duel(4, 1)).log_evidence == approx(shown.log_evidence, abs=1e-3)


def test_thirty_features_and_ten_thousand_choices():
    table, seen, menus = simulated(30, 10_000, 300, sd=0.2)
    theory = PreferenceTheory(2, features=pd.DataFrame(table))
    posterior, x = ct.infer(theory, seen), table[menus]

    def loss(weights):
        logs = special.log_softmax(x @ weights, 1)
        slope = np.einsum("no,nof->f", np.exp(logs), x) - x[:, 0].sum(0) + weights / 2
        return weights @ weights / 4 - logs[:, 0].sum(), slope

    # With this many choices, Laplace's approximation is itself within a few hundredths.
    mode = optimize.minimize(loss, np.zeros(30), jac=True, method="L-BFGS-B", tol=1e-13)
    hessian = optimize.approx_fprime(mode.x, lambda weights: loss(weights)[1], 1e-6)
    assert posterior.log_evidence == approx(
        -mode.fun - np.linalg.slogdet(2 * hessian)[1] / 2, abs=0.04
    )
    normal = np.random.default_rng(0).multivariate_normal(
        mode.x, np.linalg.inv((hessian + hessian.T) / 2), 20_000
    )
    expected = special.softmax(normal @ table[:3].T, 1).mean(0)
    assert posterior.predict([0, 1, 2]).tolist() == approx(expected, abs=2e-3)
    assert posterior.utilities()["sd"].tolist() == approx(normal.std(0), rel=0.04)
    assert posterior.approximate and 0 < posterior.error < 0.01


@pytest.mark.parametrize(("pairs", "variance"), [(4, 2.6), (40, 0.5), (15, 1000)])
def test_many_features_against_a_product_of_integrals(pairs, variance):
    """Disjoint pairs factorise. The last case is so skewed that it has to be annealed."""
    seen = [Choice("ann", f"a{i}", [f"a{i}", f"b{i}"]) for i in range(pairs)] * 6
    evidence = duel_evidence(6, 0, variance)
    posterior = ct.infer(PreferenceTheory(variance), seen, seed=1)
    assert posterior.error < 0.1
    four_standard_errors = 4 * posterior.error
    assert posterior.log_evidence == approx(pairs * math.log(evidence), abs=four_standard_errors)
    found = posterior.predict(["a0", "b0"])
    assert found["a0"] == approx(duel_evidence(7, 0, variance) / evidence, abs=2e-3)
    assert found.attrs["approximate"]


def test_the_seed_matters_only_past_four_features():
    many = [Choice("ann", "A", "ABCDEF")] * 3
    logs = [ct.infer(TASTES, many, seed=seed).log_evidence for seed in (0, 0, 1)]
    assert logs[0] == logs[1] != logs[2]
    assert len({ct.infer(TASTES, duel(2, 1), seed=seed).log_evidence for seed in (0, 1)}) == 1
    with pytest.raises(ct.TooLarge, match="6 features"):
        ct.infer(TASTES, many, engine="exact")


def test_many_agents_are_independent():
    posterior = ct.infer(PreferenceTheory(30), [c for i in range(300) for c in duel(3, 0, i)])
    assert posterior.log_evidence == approx(300 * math.log(duel_evidence(3, 0, 30)), abs=1e-3)
    assert 5 * posterior.error <= 1e-3 and not posterior.approximate
    assert posterior.predict(pd.Index(["A", "B"]), agent="stranger")["A"] == approx(0.5, abs=1e-3)


def test_a_wide_prior_and_choices_that_never_vary():
    """The features are independent but for a rotation, which the prior does not notice."""
    table = pd.DataFrame([*stats.ortho_group.rvs(4, random_state=0), np.zeros(4)])
    counts = [200, 1, 20, 3]
    seen = [Choice("ann", i, [i, 4]) for i, count in enumerate(counts) for _ in range(count)]
    posterior = ct.infer(PreferenceTheory(900, features=table), seen)
    expected = sum(math.log(duel_evidence(count, 0, 450)) for count in counts)
    assert abs(posterior.log_evidence - expected) < 5 * posterior.error <= 1e-3


def test_agents_who_disagree_share_a_favourite():
    """Each feature of the box is then the sign of that weight, in every agent."""
    counts = np.random.default_rng(1).integers(0, 3, (4, 2, 2))  # agent, feature, taken or left
    seen = [Reaction(agent, "favourite", "box") for agent in range(4)]
    for (agent, feature, left), count in np.ndenumerate(counts):
        among = [["brick", "pearl"][feature], "twig"]
        seen += [Choice(agent, among[left], among)] * count
    weights = ((np.arange(4000) + 0.5) / 200 * [[-1], [1]])[..., None, None, None]

    def masses(counts):
        chances = (special.expit(weights * [1, -1]) ** counts).prod(-1)
        halves = (chances * stats.norm.pdf(weights[..., 0], 0, 5**0.5)).sum(1) / 200
        return halves.prod(1) * [[0.7, 0.4], [0.3, 0.6]]

    posterior, mass = ct.infer(replace(BOXED, variance=5), seen), masses(counts)
    assert abs(posterior.log_evidence - np.log(mass.sum(0)).sum()) < 5 * posterior.error <= 1e-3
    assert posterior.features("box").tolist() == approx(mass[1] / mass.sum(0), abs=1e-3)
    counts[2, 0, 0] += 1
    found = posterior.predict(["brick", "twig"], agent=2)["brick"]
    assert found == approx(masses(counts)[:, 0].sum() / mass[:, 0].sum(), abs=1e-3)


def test_a_draw_keeps_tied_agents_in_agreement():
    theory = PreferenceTheory(1e4, features=TOYS, hidden={"box": ["red"]})
    posterior = ct.infer(theory, [Reaction(agent, "favourite", "box") for agent in "ab"])
    tests = [Choice(agent, "brick", ["brick", "twig"]) for agent in "ab"]
    made = [[c.chose for c in ct.simulate(posterior.draw(seed=s), tests)] for s in range(30)]
    assert sum(a == b for a, b in made) >= 28 and len({a for a, _ in made}) == 2


def test_agents_who_share_two_favourites():
    """Each agent's signs must be those of the box, and so must the bag's features."""
    theory = replace(BOXED, hidden={"box": {"red": 0.3, "round": 0.6}, "bag": ["red", "round"]})
    seen = [Reaction(agent, "favourite", box) for agent in range(6) for box in ("box", "bag")]
    posterior = ct.infer(theory, seen)
    assert not posterior.approximate
    assert posterior.log_evidence == approx(math.log(1 / 4**7), abs=1e-3)
    assert posterior.features("bag").tolist() == approx([0.3, 0.6], abs=1e-3)
    draws = posterior.sample(200, seed=0)
    assert draws["has[box, red]"].equals(draws["has[bag, red]"])
    assert (draws["weight[5, round]"] > 0).equals(draws["has[bag, round]"] == 1)


def test_a_chain_of_agents_and_objects_against_a_sum():
    """Ann's favourites make the box and the bag alike. Only Bo has chosen, and only the bag."""
    hidden = {"box": {"red": 0.3}, "bag": {"red": 0.8}}
    seen = [Reaction("ann", "favourite", box) for box in hidden]
    seen += [Reaction("bo", "favourite", "bag"), Choice("bo", "brick", ["brick", "twig"])]
    posterior = ct.infer(replace(BOXED, hidden=hidden), seen)
    takes_red = stats.halfnorm(scale=2**0.5).expect(special.expit)  # given that he likes red
    red, plain = 0.3 * 0.8 * takes_red / 4, 0.7 * 0.2 * (1 - takes_red) / 4
    assert posterior.log_evidence == approx(math.log(red + plain), abs=1e-3)
    assert posterior.features("box")["red"] == approx(red / (red + plain), abs=1e-3)
    share = red / (red + plain)
    found = posterior.predict(["box", "twig"], agent="bo")["box"]
    twice = stats.halfnorm(scale=2**0.5).expect(lambda w: special.expit(w) ** 2)
    assert found == approx(share * twice / takes_red + (1 - share) / 2, abs=1e-3)


def test_what_cannot_be_held_to_the_promise_is_marked_or_refused():
    """The objects have too many candidates together for the agents to be taken apart."""
    hidden = {name: list("abc") for name in ("box", "bag", "tin")}
    theory = PreferenceTheory(features={name: [name] for name in "abc"}, hidden=hidden)
    seen = [Reaction(agent, "favourite", box) for agent in range(3) for box in theory.hidden]
    posterior = ct.infer(theory, seen)
    assert posterior.approximate and 5 * posterior.error > 1e-3
    assert posterior.log_evidence == approx(math.log(8 / 8**6), abs=5 * posterior.error)
    with pytest.raises(ct.NotConverged, match="to accept an approximate answer"):
        ct.infer(theory, seen, engine="exact")


def test_a_liking_truncates_the_utility():
    posterior = ct.infer(PreferenceTheory(4), [Reaction("ann", "like", "fig")])
    assert posterior.log_evidence == approx(math.log(0.5), abs=1e-3)
    half = stats.halfnorm(scale=2)
    found = posterior.utilities(["fig", "date"], "ann", level=0.9)
    assert found.loc["fig"].tolist() == approx(
        [half.mean(), half.std(), *half.interval(0.9)], abs=3e-3
    )
    assert found.loc["date"].tolist() == approx([0, 2, *stats.norm(0, 2).interval(0.9)], abs=3e-3)


def test_reactions_that_go_against_many_choices():
    seen = [*duel(200, 0), Reaction("ann", "dislike", "A"), Reaction("ann", "like", "B")]
    # Given the gap d between the utilities, their midpoint must lie within d / 2 of 0.
    inside, _ = integrate.quad(
        lambda d: (
            stats.norm.pdf(d, 0, 5.2**0.5)
            * math.erf(d / 2 / 2.6**0.5)
            * (2 * special.expit(-d)) ** 200
        ),
        0,
        0.5,
        epsabs=0,
    )
    posterior = ct.infer(TASTES, seen)
    assert posterior.log_evidence == approx(math.log(inside) - 200 * math.log(2), abs=2e-3)


@pytest.mark.parametrize("feeling", ["like", "dislike", "favourite"])
def test_a_hidden_object_against_a_grid(feeling):
    seen = [Choice("actor", "brick", ["brick", "pearl"])] * 2 + [
        Choice("child", "ball", ["ball", "pearl"])
    ]
    posterior = ct.infer(BOXED, [*seen, Reaction("actor", feeling, "box")])
    # The axes' steps differ, so that no point sits on the line where the ball's utility is 0.
    axes = [(np.arange(-n, n) + 0.5) * 8 / n for n in (300, 301)]
    red, round_ = np.array(np.meshgrid(*axes)).reshape(2, -1)
    prior = special.softmax(-(red**2 + round_**2) / 4)
    actor, child = prior * special.expit(red - round_) ** 2, prior * special.expit(red)
    mass, taken = {}, {}
    for a, b in product([0, 1], repeat=2):
        utility = a * red + b * round_
        best = ((red > 0) == a) & ((round_ > 0) == b)
        fits = {"like": utility > 0, "dislike": utility < 0, "favourite": best}[feeling]
        mass[a, b] = [0.7, 0.3][a] * [0.4, 0.6][b] * (actor @ fits)
        taken[a, b] = child @ special.expit(utility - round_) / child.sum()
    total = sum(mass.values())
    assert posterior.log_evidence == approx(math.log(total * child.sum()), abs=1e-3)
    expected = [sum(m for key, m in mass.items() if key[i]) / total for i in (0, 1)]
    assert posterior.features("box").tolist() == approx(expected, abs=1e-3)
    expected = sum(mass[key] * taken[key] for key in mass) / total
    assert posterior.predict(["box", "pearl"], agent="child")["box"] == approx(expected, abs=1e-3)


def test_two_agents_react_to_one_hidden_object():
    seen = [Reaction("ann", "like", "box"), Reaction("bo", "dislike", "box")]
    assert ct.infer(BOXED, seen).log_evidence == approx(math.log((1 - 0.7 * 0.4) / 4), abs=1e-3)
    either = ct.Mixture({"same": replace(BOXED, shared=True), "different": BOXED})
    assert ct.infer(either, seen).theories().tolist() == [0, 1]
    with pytest.raises(ct.ImpossibleEvidence, match="trial 2"):
        ct.infer(replace(BOXED, shared=True), seen)


def test_shared_against_individual_preferences():
    either = ct.Mixture(
        {"same": replace(TASTES, shared=True), "own": TASTES}, {"same": 9, "own": 1}
    )
    posterior = ct.infer(either, duel(6, 1)).update(duel(1, 3, "bo"))
    same, own = duel_evidence(7, 4), duel_evidence(6, 1) * duel_evidence(1, 3)
    assert posterior.log_evidences().tolist() == approx(np.log([same, own]), abs=1e-3)
    share = 9 * same / (9 * same + own)
    assert posterior.theories()["same"] == approx(share, abs=1e-3)
    expected = share * duel_evidence(8, 4) / same + (1 - share) / 2
    assert posterior.predict("AB", agent="new")["A"] == approx(expected, abs=1e-3)
    assert ct.infer(posterior.transfer()).theories()["same"] == approx(share, abs=1e-3)
    assert posterior.hypotheses()["posterior"].max() == approx(max(share, 1 - share), abs=1e-3)
    assert (posterior.sample(2000, seed=0)["theory"] == "same").mean() == approx(share, abs=0.04)


def test_utilities_pool_over_theories():
    either = ct.Mixture({"low": PreferenceTheory(1, -1), "high": PreferenceTheory(4, 2)})
    mean, sd, low, high = ct.infer(either).utilities(["A"], "ann").loc["A"]
    assert [mean, sd] == approx([0.5, math.sqrt(2.5 + 1.5**2)], abs=2e-3)
    below = (stats.norm.cdf([low, high], -1, 1) + stats.norm.cdf([low, high], 2, 2)) / 2
    assert below == approx([0.025, 0.975], abs=1e-3)


def test_an_uncertain_variance_is_learned_and_transfers():
    prior = stats.gamma(3)
    posterior = ct.infer(PreferenceTheory(prior), duel(8, 0))

    def total(function):
        return integrate.fixed_quad(
            np.vectorize(lambda v: prior.pdf(v) * duel_evidence(8, 0, v) * function(v)), 0, 25, n=60
        )[0]

    evidence = total(lambda v: 1)
    assert posterior.log_evidence == approx(math.log(evidence), abs=1e-3)
    assert posterior.parameters()["mean"]["variance"] == approx(total(float) / evidence, abs=3e-3)
    expected = total(lambda v: duel_evidence(2, 0, v)) / evidence
    later = ct.infer(posterior.transfer(), duel(1, 0))
    assert later.predict("AB")["A"] == approx(2 * expected, abs=1e-3)


def test_simulated_choices_follow_one_draw_of_the_tastes():
    tests = [Choice("ann", "A", {"A": 1, "B": 3})] * 2000
    fixed = ct.simulate(PreferenceTheory(0, {"A": math.log(9)}), tests, seed=0)
    assert np.mean([c.chose == "A" for c in fixed]) == approx(0.75, abs=0.03)
    truth = ct.infer(TASTES, duel(60, 60)).draw(0)
    rates = [np.mean([c.chose == "A" for c in ct.simulate(truth, tests, seed=s)]) for s in (0, 1)]
    assert rates[0] == approx(rates[1], abs=0.04) and rates[0] == approx(0.25, abs=0.1)
    pairs = [set(ct.simulate(TASTES, duel(2, 0), seed=seed)) for seed in range(300)]
    assert np.mean([len(p) == 1 for p in pairs]) == approx(2 * duel_evidence(2, 0), abs=0.08)


def test_samples_of_a_weight_are_continuous():
    posterior = ct.infer(PreferenceTheory(4), [Reaction("ann", "like", "fig")])
    weights = posterior.sample(20_000, seed=0)["weight[ann, fig]"]
    assert weights.nunique() > 19_950
    assert stats.kstest(weights, stats.halfnorm(scale=2).cdf).pvalue > 0.01


def test_samples_of_weights_go_with_their_variances():
    """A liking says nothing of the variance, and leaves the weight half-normal given it."""
    prior = stats.lognorm(1.5)
    draws = ct.infer(PreferenceTheory(prior), [Reaction("ann", "like", "fig")]).sample(3000, seed=0)
    assert stats.kstest(draws["variance"], prior.cdf).pvalue > 0.01
    standard = draws["weight[ann, fig]"] / np.sqrt(draws["variance"])
    assert stats.kstest(standard, stats.halfnorm.cdf).pvalue > 0.01


def test_samples_of_a_shared_favourite_have_the_signs_of_everyones_weights():
    seen = [Reaction(agent, "favourite", "box") for agent in "ab"]
    draws = ct.infer(BOXED, seen).sample(3000, seed=0)
    assert draws[["has[box, red]", "has[box, round]"]].mean().tolist() == approx(
        [0.3, 0.6], abs=0.03
    )
    for agent, feature in product("ab", ["red", "round"]):
        weights = draws[f"weight[{agent}, {feature}]"]
        assert (weights > 0).equals(draws[f"has[box, {feature}]"] == 1)
        assert stats.kstest(abs(weights), stats.halfnorm(scale=2**0.5).cdf).pvalue > 0.002


def test_a_draw_shows_the_weights_by_which_it_chooses():
    truth = ct.infer(TASTES, duel(2, 1)).draw(seed=3)
    gap = truth.parameters["weight[ann, A]"] - truth.parameters["weight[ann, B]"]
    made = ct.simulate(truth, duel(10_000, 0), seed=0)
    assert np.mean([c.chose == "A" for c in made]) == approx(special.expit(gap), abs=0.015)


def test_a_prediction_that_misses_the_stated_error_is_refused():
    """With no trials the evidence is exact, but no number of points finds this step so finely."""
    posterior = ct.infer(PreferenceTheory(1e12, {"A": 3e5}, tolerance=1e-7))
    with pytest.raises(ct.NotConverged, match="This probability"):
        posterior.predict("ABC")


def test_unlikely_variances_may_be_hard_to_integrate():
    """The likely variance is so small that the softmax is linear."""
    seen = [Reaction("ann", "like", "A"), Reaction("ann", "dislike", "B")]
    theory = PreferenceTheory(ct.Discrete({0.0001: 1 - 1e-6, 1e12: 1e-6}), tolerance=1e-5)
    found = ct.infer(theory, seen).predict("ABCDE")["A"]
    assert found == approx(0.2 * (1 + stats.halfnorm(scale=0.01).mean()), abs=1e-4)


def test_the_sampler_can_be_asked_for():
    found = ct.infer(TASTES, duel(7, 3), engine="sample")
    assert found.approximate
    assert found.log_evidence == approx(math.log(duel_evidence(7, 3)), abs=4 * found.error)
    with pytest.raises(ct.TooLarge, match="values of the parameters"):
        ct.infer(PreferenceTheory(mean=dict.fromkeys("ABCD", stats.norm())), duel(1, 0))


def test_graph_repr_and_pickle():
    seen = [Choice("ann", "ball", ["ball", "twig"]), Reaction("bo", "like", "box")]
    posterior = ct.infer(BOXED, seen)
    graph = posterior.best().graph
    assert {v for v, hidden in graph.nodes(data="hidden") if hidden} == {
        "ann's tastes",
        "bo's tastes",
        "box",
    }
    assert set(graph.predecessors("bo's reaction to box")) == {"bo's tastes", "box"}
    assert (
        ct.infer(replace(BOXED, shared=True), seen).best().graph.out_degree("everyone's tastes")
        == 2
    )
    copy = pickle.loads(pickle.dumps(posterior))
    assert copy.predict(["box", "twig"], agent="ann").equals(
        posterior.predict(["box", "twig"], agent="ann")
    )
    assert "round" in repr(copy) and "4 options × 2 features" in repr(BOXED)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Choice("ann", "fig", ["date"]), "not among the options"),
        (lambda: Choice("ann", "fig", {"fig": 0, "date": 1}), "not among the options"),
        (lambda: Choice("ann", "fig", []), "no options"),
        (lambda: Choice("ann", "fig", {"fig": 1.5}), "whole number"),
        (lambda: Choice(None, "fig", ["fig"]), "must be a name"),
        (lambda: Reaction("ann", "favorite", "box"), "Did you mean 'favourite'"),
        (lambda: PreferenceTheory(1e300), "Use a smaller one"),
        (lambda: PreferenceTheory(-1), "at least 0"),
        (
            lambda: PreferenceTheory(features={"a": {"x": 1}, "b": {"y": 1}}),
            "'a' has no value.*'y'",
        ),
        (lambda: PreferenceTheory(features={"a": {"x": "big"}}), "the value big"),
        (lambda: PreferenceTheory(features={"a": [1, 0]}), "List their names"),
        (lambda: PreferenceTheory(mean={"blue": 1}, features=TOYS), "Unknown feature"),
        (lambda: PreferenceTheory(features=TOYS, hidden={"box": {"red": 2}}), "probability"),
        (lambda: ct.infer(BOXED, duel(1, 0)), "Unknown option 'A'"),
        (lambda: ct.infer(BOXED, [Choice("ann", "box", ["box", "ball"])]), "is hidden"),
        (lambda: ct.infer(BOXED, [Reaction("ann", "favourite", "ball")]), "not in hidden="),
        (lambda: ct.infer(BOXED).predict(["ball", "cube"]), "Give its features"),
        (lambda: ct.infer(BOXED).predict(["cube"], features={"cube": {"red": 1}}), "'round'"),
        (lambda: ct.infer(BOXED).features("ball"), "Unknown hidden object"),
        (lambda: ct.infer(TASTES).predict([]), "no options"),
        (lambda: ct.infer(TASTES, duel(1, 0) + duel(1, 0, "bo")).predict("AB"), "several agents"),
        (lambda: ct.infer(TASTES, "AB+"), "cannot explain"),
        (lambda: ct.infer(TASTES, duel(1, 0)).best().network, "continuous"),
        (lambda: ct.infer(TASTES, [Choice("ann", 0, range(600))]), "600 weights"),
        (lambda: ct.infer(ct.BlicketTheory(ct.ActivationLaw()), "A+").utilities(), "no utilities"),
        (lambda: ct.simulate(TASTES, 5), "list of Choice"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(ct.CausalError, match=message):
        call()


def test_read_choices_keeps_order_and_counts():
    text = "agent;chose;among;n\nann;A;A, B;2\nbo;B;A: 3, B: 1;1\nann;A;B, A;1\n"
    expected = [*duel(2, 0), Choice("bo", "B", {"A": 3, "B": 1}), *duel(1, 0)]
    assert list(ct.read_choices(StringIO(text))) == expected


def test_people_who_watched_one_agent_are_not_pooled():
    log = pd.DataFrame({"subject": [1, 2], "agent": "ann", "chose": ["A", "B"], "among": "A, B"})
    watched = ct.read_choices(log)
    with pytest.raises(ct.BadInput, match="2 participants"):
        ct.infer(TASTES, watched)
    assert [list(seen) for _, seen in watched.groupby("subject")] == [duel(1, 0), duel(0, 1)]
    # Here the participants are the agents, under two codes each.
    themselves = ct.read_choices(log.drop(columns="agent").assign(prolific_pid=["x", "y"]))
    both = ct.infer(TASTES, themselves)
    assert both.log_evidence == approx(math.log(1 / 4), abs=1e-3)


def test_fawcett_and_markson_is_near_the_papers_model():
    digitised = [[0.70, 0.61, 0.46, 0.49], [0.61, 0.55, 0.49, 0.48]]
    assert fawcett_markson().to_numpy() == approx(np.array(digitised), abs=0.05)


def test_the_child_stops_offering_crackers():
    curve = repacholi_gopnik([5, 100])
    assert (curve.loc[5] > 0.5).all()
    alone = duel_evidence(1, 1) / duel_evidence(0, 1)
    assert curve.loc[100].tolist() == approx([alone, 0], abs=5e-3)
