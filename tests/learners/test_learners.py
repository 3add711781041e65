"""Each learner against published values, and against loops written from its definition."""

import math
from dataclasses import dataclass
from functools import cache
from itertools import combinations, product

import numpy as np
import own_theories
import pandas as pd
import pytest
from scipy import integrate, linalg, stats

import causal_theories as ct
from causal_theories.learners import (
    Discounting,
    Ideal,
    Learner,
    NeurathsShip,
    ParticleFilter,
    Rational,
    SimpleEndorser,
    WinStayLoseSample,
)

GRAPHS = ct.GraphTheory(form=ct.NoisyOr(0.8, 0.1))
BLICKETS = ct.BlicketTheory(ct.NoisyOr(0.8, 0.1), base_rate=0.3)
TESTS = [("x", "111"), ("y", "011"), ("y", "010"), ("z", "101")]
REPORTS = ["x->y, x->z", "x->y, y->z", "x->y, y->z", "x->y"]
PLACED = [("AB", 1), ("A", 0), ("BC", 1), ("C", 1)]


def graph_study(reports, tests=TESTS):
    rows = [
        {name: int(value) for name, value in zip("xyz", values)}
        | {f"do_{name}": int(name in forced) for name in "xyz"}
        | {"said": said}
        for (forced, values), said in zip(tests, reports)
    ]
    log = ct.read_trials(pd.DataFrame(rows), variables=list("xyz"))
    return ct.Study.from_log(log, reported="said")


def blicket_log(placed=PLACED, **columns):
    table = {"objects": [", ".join(some) for some, _ in placed], "outcome": [o for _, o in placed]}
    return ct.read_trials(pd.DataFrame(table | columns))


def blicket_study(reports, **options):
    return ct.Study.from_log(blicket_log(said=reports), reported="said", **options)


def predicted(model, study):
    return study.predict(model)["prediction"].to_numpy()


class ByHand:
    """Structures as sets of links, with a noisy-OR likelihood and dense matrices."""

    def __init__(self, links, trials, link_prior):
        import networkx as nx

        subsets = (some for size in range(4) for some in combinations(links, size))
        self.all = [frozenset(s) for s in subsets if nx.is_directed_acyclic_graph(nx.DiGraph(s))]
        self.pairs, self.trials = {frozenset(link) for link in links}, trials
        prior = np.array([(link_prior / (1 - link_prior)) ** len(s) for s in self.all])
        self.prior = prior / prior.sum()

    def place(self, text):
        if "->" in text:
            return self.all.index(frozenset(tuple(x.split("->")) for x in text.split(", ")))
        return self.all.index(frozenset((name, "effect") for name in text.strip("{}")))

    def likelihood(self, start, stop, strength=0.8, background=0.1):
        found = np.ones(len(self.all))
        for (place, links), (values, free) in product(enumerate(self.all), self.trials[start:stop]):
            for name in free:
                causes = sum(values[cause] for cause, effect in links if effect == name)
                off = (1 - background) * (1 - strength) ** causes
                found[place] *= 1 - off if values[name] else off
        return found

    def posterior(self, count):
        joint = self.prior * self.likelihood(0, count)
        return joint / joint.sum()

    def ship(self, steps, power, likelihood=None):
        @cache
        def matrix(since, count):
            weights = (likelihood or self.likelihood)(since, count) ** power
            step = np.zeros((len(self.all),) * 2)
            for (i, here), pair in product(enumerate(self.all), self.pairs):
                near = [all(frozenset(x) == pair for x in here ^ there) for there in self.all]
                step[i] += weights * near / (weights @ near) / len(self.pairs)
            return linalg.expm(steps * (step - np.eye(len(step))))

        return matrix

    def win_stay(self, since, count):
        stay = self.likelihood(count - 1, count)
        return np.diag(stay) + np.outer(1 - stay, self.posterior(count))

    def chances(self, matrix, reports):
        """Of each report given the earlier ones, by summing over every path through the blanks."""
        paths, found = [(0, 0, 1.0)], []
        for count, said in enumerate(reports, 1):
            ends = range(len(self.all)) if said is None else [self.place(said)]
            paths = [
                (new, since if new == old else count, p * matrix(since, count)[old, new])
                for (old, since, p), new in product(paths, ends)
            ]
            if said is not None:
                found.append(sum(p for *_, p in paths))
                paths = [(held, since, p / found[-1]) for held, since, p in paths]
        return found


ON_GRAPHS = ByHand(
    [(a, b) for a in "xyz" for b in "xyz" if a != b],
    [(dict(zip("xyz", map(int, values))), set("xyz") - {forced}) for forced, values in TESTS],
    0.5,
)
ON_BLICKETS = ByHand(
    [(name, "effect") for name in "ABC"],
    [({name: name in some for name in "ABC"} | {"effect": on}, ["effect"]) for some, on in PLACED],
    0.3,
)


def test_reference_values():
    study = graph_study(REPORTS[:3])
    ship = NeurathsShip(GRAPHS, steps=1.5, power=2)
    assert predicted(ship, study) == pytest.approx([0.094724, 0.059507, 0.394025], abs=1e-6)
    win_stay = predicted(WinStayLoseSample(GRAPHS), study)
    assert win_stay == pytest.approx([0.132929, 0.304223, 0.336990], abs=1e-6)
    found = ct.fit(ship, study, response=ct.fitting.Reported(tau=1, lapse=0.1))
    with_lapse = 0.9 * np.array([0.094724, 0.059507, 0.394025]) + 0.1 / 25
    assert found.log_likelihood == pytest.approx(np.log(with_lapse).sum(), abs=1e-4)


@pytest.mark.parametrize(
    ("theory", "hand", "make", "reports"),
    [
        (GRAPHS, ON_GRAPHS, graph_study, ["x->y", "x->y", "x->y", "z->x"]),
        (GRAPHS, ON_GRAPHS, graph_study, [None, "x->y, y->z", None, "x->y"]),
        (BLICKETS, ON_BLICKETS, blicket_study, ["{}", "B", "B", "BC"]),
        (BLICKETS, ON_BLICKETS, blicket_study, [None, None, "B", "BC"]),
    ],
)
def test_learners_that_hold_a_structure_match_brute_force(theory, hand, make, reports):
    study, given = make(reports), [said is not None for said in reports]
    assert study.missing == given.count(False)
    for steps, power in [(1.5, 2), (40, 0.5), (0.3, 0)]:
        found = predicted(NeurathsShip(theory, steps, power), study)[given]
        assert found == pytest.approx(hand.chances(hand.ship(steps, power), reports), abs=1e-10)
    found = predicted(WinStayLoseSample(theory), study)[given]
    assert found == pytest.approx(hand.chances(hand.win_stay, reports))


def test_the_ship_integrates_uncertain_parameters_over_recent_trials():
    def averaged(start, stop):
        def at(strength):
            return ON_BLICKETS.likelihood(start, stop, strength) * 6 * strength * (1 - strength)

        return integrate.quad_vec(at, 0, 1)[0]

    theory = ct.BlicketTheory(ct.NoisyOr(stats.beta(2, 2), 0.1))
    reports = ["A", "A", "A", "BC"]
    expected = ON_BLICKETS.chances(ON_BLICKETS.ship(2, 3, averaged), reports)
    found = predicted(NeurathsShip(theory, 2, 3), blicket_study(reports))
    assert found == pytest.approx(expected, rel=3e-4)


def test_the_ship_on_four_variables_spreads_one_step_over_the_neighbours():
    frame = pd.DataFrame([dict.fromkeys("wxyz", 0) | {"said": "w->x"}])
    study = ct.Study.from_log(ct.read_trials(frame, variables=list("wxyz")), reported="said")
    # One of six pairs, and then one of its three states.
    found = predicted(NeurathsShip(GRAPHS, 1e-6, 0), study)
    assert found == pytest.approx([1e-6 / 18], rel=1e-5)


def test_win_stay_from_the_prior_has_the_posterior_as_its_marginal():
    study = ct.Study.from_log(blicket_log(A=None, B=None, C=None), ratings=list("ABC"))
    marginal = predicted(WinStayLoseSample(BLICKETS, start="prior"), study)
    assert marginal == pytest.approx(predicted(BLICKETS, study))
    assert np.abs(predicted(WinStayLoseSample(BLICKETS), study) - marginal).max() > 0.01


def test_the_endorser_adds_reverses_and_removes_links_but_makes_no_cycle():
    tests = [("x", "111"), ("y", "110"), ("x", "100"), ("x", "110"), ("y", "011"), ("z", "101")]
    edits = ["x->y, x->z", "y->x, x->z", "y->x", "x->y", "x->y, y->z"]
    # The last trial would add z->x and remove z->y, which closes a cycle.
    study = graph_study([*edits, edits[-1]], tests)
    assert predicted(SimpleEndorser(0.7), study) == pytest.approx([0.7] * 5 + [1])
    found = predicted(SimpleEndorser(0.7), blicket_study(["AB", "AB", "ABC", "A"]))
    assert found == pytest.approx([0.7, 0.3, 0.7, 0])


def test_the_rational_model_is_a_softmax_of_the_probability():
    weights = [np.exp(9 * ON_GRAPHS.posterior(count)) for count in range(1, 5)]
    expected = [w[ON_GRAPHS.place(said)] / w.sum() for w, said in zip(weights, REPORTS)]
    assert predicted(Rational(GRAPHS, 9), graph_study(REPORTS)) == pytest.approx(expected)


@pytest.mark.parametrize("retention", [0, 0.6, 1])
def test_discounting_raises_each_likelihood_to_a_power(retention):
    expected = []
    for count, said in enumerate(REPORTS, 1):
        factors = [
            ON_GRAPHS.likelihood(k, k + 1) ** retention ** (count - 1 - k) for k in range(count)
        ]
        weights = np.prod(factors, axis=0)
        expected.append(weights[ON_GRAPHS.place(said)] / weights.sum())
    found = predicted(Discounting(GRAPHS, retention), graph_study(REPORTS))
    assert found == pytest.approx(expected)


def test_discounting_predicts_an_outcome_from_discounted_parameters():
    theory = ct.BlicketTheory(ct.NoisyOr(ct.Discrete([0.2, 0.9]), 0), base_rate=1)
    log = blicket_log([("A", 1), ("A", 0), ("A", 1)], guess=[1, 1, 0])
    weights = np.array([0.2**0.5 * 0.8, 0.9**0.5 * 0.1])
    found = predicted(Discounting(theory, 0.5), ct.Study.from_log(log, predicted="guess"))
    assert found[2] == pytest.approx(weights @ [0.2, 0.9] / weights.sum())


def test_a_particle_filter_runs_from_the_prior_to_the_posterior():
    reports = ["A", "B", "B", "BC"]
    study, places = blicket_study(reports), [ON_BLICKETS.place(said) for said in reports]
    posterior = [ON_BLICKETS.posterior(k)[place] for k, place in enumerate(places, 1)]
    many = study.predict(ParticleFilter(BLICKETS, 10**6))
    assert many["approximate"].all()
    assert many["prediction"].tolist() == pytest.approx(posterior, abs=1e-3)
    error = 4 * 0.5 / math.sqrt(20_000)
    one = predicted(ParticleFilter(BLICKETS, 1, runs=20_000), study)
    assert one == pytest.approx(ON_BLICKETS.prior[places], abs=error)
    # Two particles after one trial, by listing the pairs.
    prior, weights = ON_BLICKETS.prior, ON_BLICKETS.likelihood(0, 1)
    exact = 2 * prior[places[0]] * prior @ (weights[places[0]] / (weights[places[0]] + weights))
    two = predicted(ParticleFilter(BLICKETS, 2, runs=20_000), study)
    assert two[0] == pytest.approx(exact, abs=error / 2)
    fresh = predicted(ParticleFilter(BLICKETS, 1, rejuvenation=1, runs=20_000), study)
    assert fresh[3] == pytest.approx(ON_BLICKETS.posterior(3)[places[3]], abs=error)


THEORIES = {
    "uniform priors": ct.BlicketTheory(ct.NoisyOr(stats.uniform(), stats.uniform())),
    "sigmoid": ct.BlicketTheory(ct.Sigmoid(stats.expon(scale=0.34), stats.expon(scale=3.34))),
    "uncertain base rate": ct.BlicketTheory(ct.NoisyOr(0.8, 0.1), stats.beta(2, 3)),
    "mixture": ct.Mixture({"noisy": BLICKETS, "law": ct.BlicketTheory(ct.ActivationLaw())}),
    "few causes": ct.BlicketTheory(ct.NoisyOr(0.8, 0.1), max_causes=2),
    "generated": own_theories.Blickets(stats.beta(2, 3), ct.NoisyOr(0.8, 0.1)),
    "trained": ct.infer(ct.BlicketTheory(ct.NoisyOr(stats.uniform(), 0.1)), "D+*3 D- E-").transfer(
        0.7
    ),
}


@pytest.mark.parametrize("name", THEORIES)
def test_the_ideal_learner_is_what_infer_gives(name):
    theory = THEORIES[name]
    questions = {"b": "B", "both": ct.fitting.Prediction("AC")}
    log = blicket_log(b=0, both=1, guess="yes")
    for study in (
        blicket_study(["A", "B", "B", "BC"], known={"D": False}, objects="ABCD"),
        ct.Study.from_log(log, ratings=questions, predicted="guess"),
    ):
        found = study.predict(Ideal(theory))
        stages = ct.fitting.predictions.predicted(theory, study.layout.stages)
        places = study.layout.among(np.flatnonzero(~study.implied))[1]
        expected = np.concatenate([stage.numbers for stage in stages])[places]
        assert found["prediction"].tolist() == pytest.approx(expected, abs=2e-4)


def test_a_generated_theory_gives_what_the_built_in_one_does():
    own, study = own_theories.Blickets(0.3, BLICKETS.form), blicket_study(["A", None, "B", "BC"])
    for make in (
        lambda theory: NeurathsShip(theory, 2, 3),
        lambda theory: Discounting(theory, 0.5),
        WinStayLoseSample,
    ):
        assert predicted(make(own), study) == pytest.approx(
            predicted(make(BLICKETS), study), nan_ok=True
        )


def test_hidden_kinds_are_summed_and_carry_over():
    log = blicket_log([("A", 1), ("A", 1), ("B", 1), ("B", 0)], problem=[1, 1, 2, 2], guess=1)
    study = ct.Study.from_log(
        log, predicted="guess", episode="problem", carry=True, objects={"1": "A", "2": "B"}.get
    )
    theory = own_theories.Kinds()
    expected = ct.infer(theory, "A+ A+ B+").predict("B")
    assert predicted(Ideal(theory), study)[3] == pytest.approx(expected)
    assert abs(expected - ct.infer(theory, "B+").predict("B")) > 0.01


def test_candidates_are_reported_by_name():
    def model(cause, effect):
        return ct.CausalModel({cause: 0.5, effect: ct.NoisyOr(0.8, 0.1).of([cause])})

    networks = {"forward": model("x", "y").network, "backward": model("y", "x").network}
    theory = ct.Candidates(networks)
    table = pd.DataFrame({"x": 1, "y": [1, 0], "do_x": 1, "do_y": 0, "said": "forward"})
    log = ct.read_trials(table, variables=["x", "y"])
    study = ct.Study.from_log(log, reported="said", structures=list(networks))
    posterior = 0.82 * 0.18 / (0.82 * 0.18 + 0.25)
    assert predicted(WinStayLoseSample(theory), study) == pytest.approx(
        [0.82 / 1.32, 0.18 + 0.82 * posterior]
    )
    # The two are neighbours, so any step at all draws between them by the last trial.
    moved = 1 - math.exp(-2)
    ship = predicted(NeurathsShip(theory, 2), study)
    assert ship[0] == pytest.approx((1 - moved) / 2 + moved * 0.82 / 1.32)


def test_an_integral_that_falls_short_says_so():
    theory = ct.BlicketTheory(ct.NoisyOr(dict.fromkeys("ABC", stats.uniform()), stats.uniform()))
    study = ct.Study.from_log(blicket_log(B=0), ratings=["B"])
    found = study.predict(Ideal(theory))
    assert found["approximate"].all()
    # By Gauss-Legendre, which is exact for this polynomial.
    roots, weights = np.polynomial.legendre.leggauss(3)
    mass = np.zeros(2)
    for causes, nodes in product(product([0, 1], repeat=3), product(range(3), repeat=4)):
        *strengths, background = (roots[list(nodes)] + 1) / 2
        p = weights[list(nodes)].prod()
        for some, on in PLACED:
            acting = [s for s, c, name in zip(strengths, causes, "ABC") if c and name in some]
            off = (1 - background) * math.prod(1 - s for s in acting)
            p *= 1 - off if on else off
        mass[causes[1]] += p
    assert found["prediction"].iloc[-1] == pytest.approx(mass[1] / mass.sum(), abs=2e-3)


def test_a_parameter_of_one_variable_is_shared_by_its_trials():
    forms = {name: ct.NoisyOr(0.8, stats.uniform()) for name in "xyz"}
    theory, study = ct.GraphTheory(form=forms), graph_study(REPORTS)
    (condition,) = study.conditions.values()
    expected = ct.infer(theory, condition.trials).probability(REPORTS[-1])
    assert predicted(Ideal(theory), study)[-1] == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("cause", [[1, 1, 1, 0], [1, 1, None, 0]])
def test_a_source_has_its_uniform_rate_even_where_it_is_blank(cause):
    linked, apart = (ct.GraphTheory([ct.Relation("x", "y", p)], GRAPHS.form) for p in (0.5, 0))
    table = pd.DataFrame({"x": cause, "y": [1, 1, 1, 0], "said": "x->y"})
    log = ct.read_trials(table, variables=["x", "y"])
    study = ct.Study.from_log(log, reported="said")
    for theory in (linked, ct.Mixture({"apart": apart, "any": GRAPHS})):
        expected = ct.infer(theory, log).probability("x->y")
        assert predicted(Ideal(theory), study)[-1] == pytest.approx(expected, abs=1e-4)


def test_signed_links_are_rated_on_a_bipolar_scale():
    relation = ct.Relation("x", "y", sign="unknown")
    theory = ct.GraphTheory([relation], ct.NoisyOr(0.8, 0.5))
    table = pd.DataFrame({"x": [1, 0, 1], "y": [0, 1, 0], "rating": -3})
    log = ct.read_trials(table, variables=["x", "y"])
    study = ct.Study.from_log(log, ratings={"rating": "x->y"}, scale=(-10, 10))
    assert predicted(Ideal(theory), study) == pytest.approx(predicted(theory, study))
    assert predicted(theory, study)[-1] < -3
    unmarked = ct.GraphTheory([ct.Relation("x", "y")], ct.NoisyAndNot(0.8, 0.5))
    with pytest.raises(ct.BadInput, match="the form decides"):
        study.predict(Ideal(unmarked))


@dataclass(frozen=True)
class OwnWinStay(Learner):
    theory: ct.Theory

    def report(self, moment):
        stay = moment.held @ moment.likelihood(last=1)
        return stay * moment.held + (1 - stay) * moment.posterior


def test_a_learner_of_ones_own_is_one_method():
    study = graph_study(REPORTS)
    expected = predicted(WinStayLoseSample(GRAPHS), study)
    assert predicted(OwnWinStay(GRAPHS), study) == pytest.approx(expected)

    class LastSuccess(Learner):
        def report(self, moment):
            last = moment.trials[-1]
            return {last.test_label() if last.outcome else moment.reports[1]: 1}

    assert predicted(LastSuccess(), blicket_study(["AB", "AB", "B", "C"])).tolist() == [1, 1, 0, 1]


@pytest.mark.parametrize(
    ("report", "message"),
    [
        (lambda moment: 2 * moment.held, "After trial 1 .* sum to 2"),
        (lambda moment: [0.5, 0.5], "each of the 8"),
        (lambda moment: {"Z": 1}, "Unknown structure 'Z'"),
        (lambda moment: moment.posterior, "need a theory"),
    ],
)
def test_a_faulty_report_is_explained(report, message):
    learner = type("Faulty", (Learner,), {"report": staticmethod(report)})()
    with pytest.raises(ct.BadInput, match=message):
        blicket_study(["A"] * 4).predict(learner)


@pytest.mark.parametrize(
    "make",
    [
        lambda: NeurathsShip(GRAPHS, -1),
        lambda: NeurathsShip(GRAPHS, 1, math.nan),
        lambda: NeurathsShip(ct.NoisyOr(0.8, 0.1), 1),
        lambda: WinStayLoseSample(GRAPHS, start="full"),
        lambda: SimpleEndorser(GRAPHS),
        lambda: Discounting(GRAPHS, 2),
        lambda: ParticleFilter(GRAPHS, 0),
    ],
)
def test_bad_parameters_are_refused(make):
    with pytest.raises(ct.BadInput):
        make()


def test_refuted_structures_and_impossible_trials():
    law = ct.BlicketTheory(ct.ActivationLaw())
    study = blicket_study(["A", "B", "B", "BC"])
    # After AB+, a step from the empty set draws A or B if it picks one, and either state of C.
    assert predicted(NeurathsShip(law, 1e-6, 1), study)[0] == pytest.approx(1e-6 / 3, rel=1e-4)
    log = blicket_log([("A", 1), ("A", 0)], said="A")
    with pytest.raises(ct.ImpossibleEvidence, match="first 2 trials"):
        ct.Study.from_log(log, reported="said").predict(WinStayLoseSample(law))


def test_too_many_structures_are_refused():
    names = [f"X{i}" for i in range(40)]
    study = ct.Study.from_log(blicket_log([(names, 1)], X0=1), ratings=["X0"])
    with pytest.raises(ct.TooLarge, match="A learner would follow"):
        study.predict(NeurathsShip(BLICKETS, 1))


def test_a_logs_messages_name_what_from_log_takes():
    frame = pd.DataFrame({"trial": [2, 1], "x": 1, "y": 0, "said": ["{}", "x->q"]})
    log = ct.read_trials(frame, variables=["x", "y"], do=["x"])
    with (
        pytest.warns(ct.FileWarning, match="apart with episode="),
        pytest.raises(ct.BadInput, match=r"Row 2 .*Known: 'x', 'y'\."),
    ):
        ct.Study.from_log(log, reported="said")
