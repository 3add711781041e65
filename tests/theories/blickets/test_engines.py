"""Every blicket engine against brute force and against pgmpy, on seeded random problems."""

import math
from collections import Counter
from dataclasses import dataclass

import brute
import numpy as np
import pytest
from pytest import approx
from scipy import stats

import causal_theories as ct

NAMES = list("ABCDEFG")
STRENGTHS = dict(zip(NAMES, [0.9, 0.2, 0.5, 1.0, 0.7, 0.3, 0.6]))


@dataclass(frozen=True)
class Majority(ct.Form):
    reliability: ct.Parameter

    def probability(self, present, absent):
        return np.where(present > absent, self.reliability, 1 - self.reliability)


FORMS = [
    (ct.ActivationLaw(), lambda on, _: len(on) > 0),
    (ct.Threshold(2), lambda on, _: len(on) > 1),
    (ct.AllCauses(), lambda on, every: on == every and len(on) > 0),
    (ct.AllCauses(miss=0.1, false_alarm=0.2), lambda on, every: 0.9 if on == every and on else 0.2),
    (ct.NoisyOr(0.8, 0.1), lambda on, _: 1 - 0.9 * 0.2 ** len(on)),
    (ct.NoisyOr(0.7), lambda on, _: 1 - 0.3 ** len(on)),
    (ct.NoisyOr(STRENGTHS, 0.1), lambda on, _: 1 - 0.9 * math.prod(1 - STRENGTHS[c] for c in on)),
    (ct.NoisyAndNot(0.6, 0.9), lambda on, _: 0.9 * 0.4 ** len(on)),
    (ct.Linear(0.4, 0.05), lambda on, _: min(1, 0.05 + 0.4 * len(on))),
    (ct.Linear(STRENGTHS), lambda on, _: min(1, sum(STRENGTHS[c] for c in on))),
    (ct.Sigmoid(1.4, 3), lambda on, _: 1 / (1 + math.exp(-3 * (len(on) - 1.4)))),
    (ct.ByCount([0.1, 1, 0]), lambda on, _: [0.1, 1, 0][min(len(on), 2)]),
    (Majority(0.8), lambda on, every: 0.8 if 2 * len(on) > len(every) else 0.2),
]


@pytest.fixture(params=["enumeration", "elimination", "chains"])
def engine(request):
    return request.param


def problem(chance, seed, names=NAMES):
    rng = np.random.default_rng(seed)
    truth = frozenset(rng.choice(names, rng.integers(1, 4), replace=False).tolist())
    tests = [rng.choice(names, rng.integers(len(names)), replace=False).tolist() for _ in range(5)]
    trials = [(t, rng.random() < chance(truth & set(t), truth)) for t in [*tests, tests[0]]]
    known = {name: name in truth for name in names[: seed % 3]}
    return trials, known, {"low": seed % 2, "high": [None, 3][seed // 2 % 2], "rate": 0.3}


def theory_of(form, prior):
    return ct.BlicketTheory(form, prior["rate"], prior["low"], prior["high"])


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize(("form", "chance"), FORMS, ids=lambda x: type(x).__name__)
def test_against_brute_force(form, chance, seed, engine):
    trials, known, prior = problem(chance, seed)
    joint = brute.blickets(chance, NAMES, trials, known=known, **prior)
    total = sum(joint.values())
    posterior = ct.infer(theory_of(form, prior), trials, objects=NAMES, known=known, engine=engine)
    assert posterior.method == engine.replace("chains", "elimination")
    assert list(posterior.causes()) == approx(brute.marginals(joint, NAMES), abs=1e-12)
    assert posterior.log_evidence == approx(math.log(total), abs=1e-12)
    predicted = sum(p * chance(s & set("BDG"), s) for s, p in joint.items()) / total
    assert posterior.predict("BDG") == approx(predicted, abs=1e-12)
    one = sum(p for s, p in joint.items() if ("A" in s) != ("F" in s)) / total
    assert posterior.probability(lambda A, F: A != F) == approx(one, abs=1e-12)
    (belief,) = posterior.average.all
    found = belief.problem.search(belief.problem.theory, np.zeros(1), 5)
    best = sorted(filter(None, joint.values()), reverse=True)[:5]
    assert [joint[s] for s in found[: len(best)]] == approx(best)
    assert len(set(found)) == len(found)


@pytest.mark.parametrize(("form", "chance"), FORMS, ids=lambda x: type(x).__name__)
def test_against_pgmpy(form, chance, engine):
    trials, known, prior = problem(chance, 7, NAMES[:4])
    fast, slow = (
        ct.infer(theory_of(form, prior), trials, objects=NAMES[:4], known=known, engine=name)
        for name in (engine, "pgmpy")
    )
    assert slow.method == "pgmpy"
    assert list(fast.causes()) == approx(list(slow.causes()), abs=1e-12)
    assert fast.log_evidence == approx(slow.log_evidence, abs=1e-12)
    assert fast.predict("BD") == approx(slow.predict("BD"), abs=1e-12)
    assert fast.probability({"B": True}) == approx(slow.probability({"B": True}), abs=1e-12)
    assert fast.hypotheses().to_numpy() == approx(slow.hypotheses().to_numpy(), abs=1e-12)


@pytest.mark.parametrize("seed", range(4))
def test_a_batch_of_parameters(seed, engine):
    table = {(0.5, 9.0): 1, (1.5, 4.0): 2, (2.5, 400.0): 1} | {(k / 9, 2.0): 0.1 for k in range(30)}
    trials, known, prior = problem(FORMS[10][1], seed)
    joint = Counter()
    for (bias, gain), weight in table.items():
        chance = lambda on, _: (1 + math.tanh(gain * (len(on) - bias) / 2)) / 2  # noqa: B023, E731
        for s, p in brute.blickets(chance, NAMES, trials, known=known, **prior).items():
            joint[s] += weight * p / sum(table.values())
    theory = theory_of(ct.Sigmoid(*ct.joint(table)), prior)
    posterior = ct.infer(theory, trials, objects=NAMES, known=known, engine=engine)
    assert list(posterior.causes()) == approx(brute.marginals(joint, NAMES), abs=1e-12)
    assert posterior.log_evidence == approx(math.log(joint.total()))
    (belief,) = posterior.average.all
    values, weights, evidence = belief.nodes
    found = belief.problem.search(belief.bound(values), weights - evidence, 6)
    assert [joint[s] for s in found] == approx([p for _, p in joint.most_common(6)])
    drawn = posterior.sample(4000, seed)["structure"].value_counts(normalize=True)
    for structure, p in joint.most_common(6):
        assert drawn.get(structure, 0) == approx(p / joint.total(), abs=0.03)


def random_trials(size, seed, form, rate=1 / 6):
    rng = np.random.default_rng(seed)
    names = [f"X{i}" for i in range(size)]
    tests = [rng.choice(names, rng.integers(1, 5), replace=False) for _ in range(2 * size)]
    return ct.simulate(ct.BlicketTheory(form, rate), tests, objects=names, seed=seed)


def test_elimination_equals_enumeration_with_continuous_priors():
    theory = ct.BlicketTheory(ct.NoisyOr(stats.beta(5, 2), 0.05), stats.beta(1, 3), min_causes=1)
    trials = random_trials(12, 0, ct.NoisyOr(0.8, 0.05), 0.3)
    found = {}
    for engine in ("enumeration", "elimination"):
        posterior = ct.infer(theory, trials, engine=engine)
        found[posterior.method] = [*posterior.causes(), *posterior.hypotheses(4)["posterior"]]
    assert found["elimination, quadrature"] == approx(found["enumeration, quadrature"], abs=1e-9)


def test_a_long_chain_does_not_underflow():
    size, rng = 3000, np.random.default_rng(0)
    outcomes = rng.random(size - 1) < 0.4
    trials = [([f"X{i}", f"X{i + 1}"], seen) for i, seen in enumerate(outcomes)]
    posterior = ct.infer(ct.BlicketTheory(ct.Sigmoid(0.8, 3), 0.2), trials)
    chance = 1 / (1 + np.exp(-3 * (np.add.outer([0, 1], [0, 1]) - 0.8)))
    forward, log_total = np.array([0.8, 0.2]), 0
    for seen in outcomes:
        forward = forward @ (chance if seen else 1 - chance) * [0.8, 0.2]
        log_total += np.log(forward.sum())
        forward /= forward.sum()
    assert posterior.log_evidence == approx(log_total) and log_total < -1000
    assert posterior.causes().iloc[-1] == approx(forward[1])


def test_conflicting_repeats_do_not_underflow(engine):
    theory = ct.BlicketTheory(ct.NoisyOr(0.9, ct.Discrete(np.linspace(0.01, 0.1, 200))))
    posterior = ct.infer(theory, "A+*1000000 AB-*1000000 C+ CD+", engine=engine)
    # With the background at 0.1, no cause gives each pair 0.1 × 0.9, and A only 0.91 × 0.09.
    assert list(posterior.causes()[:2]) == approx([0, 0])
    assert posterior.log_evidence == approx(1e6 * math.log(0.09), abs=10)


def test_tiny_chances_are_not_zero():
    posterior = ct.infer(ct.BlicketTheory(ct.Sigmoid(0.5, 2000)), "A-", known={"A": True})
    assert posterior.log_evidence == approx(-1000)


@pytest.mark.parametrize("form", [ct.NoisyOr(0.6, 0.05), ct.Sigmoid(4, 1), ct.AllCauses(miss=0.1)])
def test_thirty_objects_on_the_machine(form):
    names = [f"X{i}" for i in range(30)]
    posterior = ct.infer(ct.BlicketTheory(form, 0.1), [(names, True)], engine="exact")
    counts = np.arange(31)
    weights = stats.binom.pmf(counts, 30, 0.1) * form.probability(counts, 0)
    assert list(posterior.causes()) == approx([weights @ counts / weights.sum() / 30] * 30)


def test_top_ten_of_a_billion():
    names = [f"X{i}" for i in range(30)]
    theory = ct.BlicketTheory(ct.NoisyOr(0.9, 0.05), 0.2)
    trials = [([name], i % 3 == 0) for i, name in enumerate(names) for _ in range(1 + i % 4)]
    posterior = ct.infer(theory, trials)
    p = posterior.causes().to_numpy()  # the objects are independent
    flips = np.sort(np.minimum(p, 1 - p) / np.maximum(p, 1 - p))[-10:]
    ratios = sorted((math.prod(flips[list(s)]) for s in brute.subsets(range(10))), reverse=True)
    expected = np.maximum(p, 1 - p).prod() * np.array(ratios[:10])
    assert list(posterior.hypotheses()["posterior"]) == approx(expected)


def test_ranking_in_parts_when_memory_is_short():
    theory = ct.BlicketTheory(ct.Sigmoid(stats.expon(), 3))
    posterior = ct.infer(theory, random_trials(11, 2, ct.Sigmoid(1, 3), 0.4), engine="elimination")
    posterior.average.problem.search_batch = 7
    searched, listed = posterior.hypotheses(5), posterior.hypotheses(None)
    # Two of the best are tied, so either may come first.
    assert list(searched["posterior"]) == approx(list(listed["posterior"][:5]), rel=1e-13)
    assert searched.to_numpy() == approx(listed.loc[searched.index].to_numpy(), rel=1e-13)


def test_a_wide_network_is_refused_but_its_graph_is_not():
    names = [f"X{i}" for i in range(40)]
    best = ct.infer(ct.BlicketTheory(ct.ActivationLaw()), [([n], True) for n in names]).best()
    assert best.graph.number_of_edges() == 40
    with pytest.raises(ct.TooLarge, match="40 parents"):
        _ = best.network


def test_repeats_add_no_work():
    posterior = ct.infer(ct.BlicketTheory(ct.NoisyOr(0.9, 0.1)), "AB+ BA+ A- " * 50_000)
    assert len(posterior.average.problem.data.trials) == 2


def test_exact_reach():
    trials = random_trials(112, 1, form := ct.NoisyOr(0.9, 0.05))
    assert ct.infer(ct.BlicketTheory(form, 1 / 6), trials, engine="exact").method == "elimination"
    with pytest.raises(ct.TooLarge, match=r"112 objects.*limit"):
        ct.infer(ct.BlicketTheory(ct.Sigmoid(1, 3)), trials, engine="exact")
