"""What the calls mean, and what bad input gets."""

import math
import pickle
import subprocess
import sys
from dataclasses import dataclass
from itertools import islice

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from pgmpy.inference import VariableElimination
from pytest import approx
from scipy import stats

import causal_theories as ct

U = stats.uniform()
DETECTOR = ct.BlicketTheory(ct.ActivationLaw(), base_rate=1 / 6)
NOISY = ct.BlicketTheory(ct.NoisyOr(U))
EITHER = ct.Mixture(
    {
        "any": ct.BlicketTheory(ct.ActivationLaw(), min_causes=1),
        "all": ct.BlicketTheory(ct.AllCauses(), min_causes=1),
        "two": ct.BlicketTheory(ct.Threshold(2)),
    }
)


@dataclass(frozen=True)
class OneOnly(ct.Form):
    reliability: ct.Parameter

    def probability(self, present, absent):
        return np.where(present == 1, self.reliability, 1 - self.reliability)


def test_the_table_of_hypotheses():
    table = ct.infer(DETECTOR, "AB+ A+").hypotheses()
    assert list(table.index) == ["A", "AB", "{}", "B"]
    expected = [[5 / 36, 1, 5 / 6], [1 / 36, 1, 1 / 6], [25 / 36, 0, 0], [5 / 36, 0, 0]]
    assert table[["prior", "likelihood", "posterior"]].to_numpy() == approx(np.array(expected))


def test_the_objects_are_fixed_at_infer():
    theory = ct.BlicketTheory(ct.AllCauses(), min_causes=1)
    assert ct.infer(theory, "A+").log_evidence == 0
    assert ct.infer(theory, "A+", objects=["A", "B"]).log_evidence == approx(math.log(1 / 3))
    posterior = ct.infer(theory, "A+")
    for call in (
        lambda: posterior.update("B+"),
        lambda: posterior.predict("B"),
        lambda: ct.infer(theory, "A+", known={"B": True}),
        lambda: ct.infer(theory, "AB+", objects=["A"]),
    ):
        with pytest.raises(ct.UnknownName, match=r"'B'.*objects=.*transfer"):
            call()


def test_update_equals_all_at_once_and_changes_nothing():
    first = ct.infer(NOISY, "AB+")
    before = first.causes()
    updated, whole = first.update("A- B+"), ct.infer(NOISY, "AB+ A- B+")
    assert updated.causes().equals(whole.causes())
    assert updated.log_evidence == whole.log_evidence
    mine = first.causes()
    mine.iloc[0], mine.index.name = 7, "mine"
    assert first.causes().equals(before) and first.causes().index.name is None


@pytest.mark.parametrize("strength", [U, ct.Discrete({0.2: 1, 0.9: 3, 0.5: 0})])
def test_transfer_is_a_separate_system_with_shared_parameters(strength):
    theory = ct.BlicketTheory(ct.NoisyOr(strength, 0.1), ct.Discrete([0.2, 0.7]))
    trained = ct.infer(theory, "A+ A+ B-")
    again, joint = ct.infer(trained.transfer(), "A+ A-"), ct.infer(theory, "A+ A+ B- C+ C-")
    assert again.causes()["A"] == approx(joint.causes()["C"], abs=1e-6)
    assert again.log_evidence == approx(joint.log_evidence - trained.log_evidence, abs=1e-6)
    assert again.parameters()["mean"].to_dict() == approx(joint.parameters()["mean"].to_dict())


def test_transfer_carries_the_theory_and_a_new_domain_may_not_share_it():
    trained = ct.infer(EITHER, "A- B- AB+")
    assert trained.theories().to_dict() == approx({"any": 0, "all": 4 / 7, "two": 3 / 7})
    assert ct.infer(trained.transfer(), objects="XY").theories().to_dict() == approx(
        trained.theories().to_dict()
    )
    shared, fresh, half = (ct.infer(trained.transfer(p), "X+ Y-") for p in (1, 0, 0.5))
    assert fresh.log_evidence == approx(ct.infer(EITHER, "X+ Y-").log_evidence)
    assert np.exp(half.log_evidence) == approx(
        np.exp([shared.log_evidence, fresh.log_evidence]).mean()
    )
    assert half.theories()[["shared/any", "fresh/two"]].tolist() == [0, 0]


def test_a_bare_distribution_is_shared_and_a_mapping_is_not():
    known = {"A": True, "B": True}
    assert ct.infer(NOISY, "A+", objects="AB", known=known).predict("B") == approx(2 / 3)
    each = ct.BlicketTheory(ct.NoisyOr({"A": U, "B": U}))
    posterior = ct.infer(each, "A+", objects="AB", known=known)
    assert [posterior.predict("A"), posterior.predict("B")] == approx([2 / 3, 1 / 2])
    assert list(posterior.parameters().index) == ["strength[A]", "strength[B]"]
    assert ct.infer(posterior.transfer(), objects="A", known={"A": 1}).predict("A") == approx(1 / 2)


def test_known_conditions_everything_jointly():
    theory = ct.BlicketTheory(ct.ActivationLaw(), U)
    posterior = ct.infer(theory, "B+", objects="ABC", known={"A": True})
    assert posterior.log_evidence == approx(math.log(2 / 3))
    assert list(posterior.causes()) == approx([1, 1, 3 / 4])


def test_a_network_holds_the_mean_of_the_form_given_its_structure():
    posterior = ct.infer(NOISY, "A+*2 A-", objects="AB")
    best = next(h for h in posterior.ranked() if h.name == "AB")
    assert type(best.graph) is nx.DiGraph and best.network.check_model()
    query = VariableElimination(best.network).query(["effect"], {"A": 1, "B": 1})
    assert query.values[1] == approx(1 - (2 * 3) / (5 * 6))  # not 1 - (1 - 0.6)²


def test_a_network_is_saved_and_read_back(tmp_path):
    from pgmpy.readwrite import XMLBIFReader

    best = ct.infer(ct.BlicketTheory(ct.NoisyOr(0.8, 0.1)), "{red block}+*3").best()
    ct.write_network(best, tmp_path / "best.xmlbif")
    loaded = XMLBIFReader(str(tmp_path / "best.xmlbif")).get_model()
    assert loaded.get_cpds("effect").values[1] == approx([0.1, 0.82])


def test_hypotheses_are_listed_lazily():
    first = list(islice(DETECTOR.hypotheses([f"X{i}" for i in range(100)]), 3))
    assert [h.prior / (5 / 6) ** 100 for h in first] == approx([1, 0.2, 0.2])
    assert sum(h.prior for h in EITHER.hypotheses("AB")) == approx(1)


def test_a_mixture_pools_causes_and_structures():
    posterior = ct.infer(EITHER, "AB+ A+")
    assert posterior.theories().to_dict() == approx({"any": 2 / 3, "all": 1 / 3, "two": 0})
    assert posterior.probability({"A"}) == approx(2 / 3)
    assert posterior.causes()["B"] == approx(1 / 3)
    assert posterior.bayes_factor("any", "all") == approx(2)
    assert (posterior.hypotheses(None)["posterior"] > 0).sum() == 3
    drawn = posterior.sample(3000, seed=1)
    assert (drawn["theory"] == "any").mean() == approx(2 / 3, abs=0.03)
    assert drawn.equals(posterior.sample(3000, seed=1))


def test_a_blank_outcome_tells_nothing():
    assert ct.infer(DETECTOR, [(["A"], None), (["B"], np.nan)]).log_evidence == approx(0)
    assert ct.infer(DETECTOR, "A?").causes()["A"] == approx(1 / 6)


def test_a_string_is_notation_and_a_list_is_names():
    posterior = ct.infer(DETECTOR, [(["AB"], True), (["A", "B"], False)])
    assert [posterior.predict("AB"), posterior.predict(["AB"]), posterior.predict("{AB}")] == [
        0,
        1,
        1,
    ]


def test_a_form_of_your_own():
    theory = ct.BlicketTheory(OneOnly(reliability=stats.beta(8, 2)))
    assert ct.infer(theory, "A+").causes()["A"] == approx(0.8)
    with pytest.raises(ct.BadInput, match="OneOnly gave the probability"):
        ct.infer(ct.BlicketTheory(OneOnly(stats.expon())), "A+")


def test_a_form_written_for_single_numbers_is_told_about_arrays():
    class Branching(ct.Form):
        def probability(self, present, absent):
            return 0.9 if present == 1 else 0.1

    with pytest.raises(ct.BadInput, match=r"np\.where"):
        ct.infer(ct.BlicketTheory(Branching()), "A+")


def test_a_subclass_of_a_built_in_form_is_heard():
    class Deaf(ct.NoisyOr):
        def probability(self, present, absent):
            return 0.5

    assert ct.infer(ct.BlicketTheory(Deaf(0.9)), "A+").causes()["A"] == approx(0.5)


def test_simulation_is_seeded_and_follows_the_truth():
    state = np.random.get_state()[1].copy()
    truth = ct.infer(NOISY, objects="AB", known={"A": True, "B": False}).draw(seed=3)
    trials = ct.simulate(truth, "A*4000 B*50", seed=1)
    assert list(trials) == list(ct.simulate(truth, "A*4000 B*50", seed=1))
    hits = trials.to_frame().groupby("objects")["outcome"].mean()
    assert list(hits) == approx([truth.parameters["strength"], 0], abs=0.03)
    assert (np.random.get_state()[1] == state).all()


def test_simulated_graph_trials_keep_what_was_forced_and_hidden():
    chain = ct.Candidates({"chain": nx.DiGraph(["xy", "yz"])}, ct.NoisyOr(0.8, 0.1))
    frame = ct.simulate(chain, [{"x": 1}] * 4000, hidden=["y"], seed=0).to_frame()
    assert set(frame) == {"x", "do(x)", "z"}
    assert frame["z"].mean() == approx(0.1 + 0.72 * 0.82, abs=0.03)


def test_one_hidden_name_is_not_split_into_letters():
    theory = ct.Candidates({"only": nx.DiGraph([("gene", "trait")])}, ct.NoisyOr(0.8, 0.1))
    assert list(ct.simulate(theory, 3, hidden="gene").to_frame()) == ["trait"]


def test_simulated_drops_wait_as_the_theory_says():
    door = ct.TrapDoorTheory(0, 0, noise_sd=1, link_prior=0)
    drops = list(ct.simulate(door, [ct.Drop(1, 0.2)] * 4000, seed=0))
    assert np.mean([drop.opened for drop in drops]) == approx(1 - 0.6827**2, abs=0.03)


def test_results_can_be_pickled():
    posterior = ct.infer(ct.infer(NOISY, "A+ A-").transfer(), "BC+")
    results = (posterior, posterior.best(), posterior.transfer(), posterior.trials)
    copy, best, theory, trials = pickle.loads(pickle.dumps(results))
    assert copy.predict("B") == posterior.predict("B") and best.network.check_model()
    assert ct.infer(theory, trials).log_evidence < 0


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: ct.infer(DETECTOR, "AB+ A-*3 B- A+"), ct.ImpossibleEvidence, r"trial 5 \(B-\)"),
        (lambda: ct.infer(EITHER, "A+ A-"), ct.ImpossibleEvidence, "trial 2"),
        (lambda: ct.infer(NOISY, "A+ {}+"), ct.ImpossibleEvidence, "trial 2"),
        (
            lambda: ct.infer(EITHER.theories["any"], "A?", known={"A": 0}),
            ct.ImpossibleEvidence,
            "known",
        ),
        (lambda: ct.infer(DETECTOR, "A+ ab+"), ct.BadInput, r"column 4.*AB\+.*\{ab\}\+"),
        (lambda: ct.infer(DETECTOR, "A+\nAB"), ct.BadInput, "line 2"),
        (lambda: ct.infer(DETECTOR, "{red, blue+"), ct.BadInput, "trial 1"),
        (lambda: ct.infer(DETECTOR, "AA+"), ct.BadInput, "twice"),
        (lambda: ct.infer(DETECTOR, "A+*999999999999"), ct.TooLarge, "limit"),
        (lambda: ct.infer(DETECTOR, [("red", True)]), ct.BadInput, "must be a list"),
        (lambda: ct.infer(DETECTOR, [(["red"], "no")]), ct.BadInput, "True or False"),
        (lambda: ct.infer(DETECTOR, "{red}+").predict(["Red"]), ct.UnknownName, "mean 'red'"),
        (lambda: ct.infer(DETECTOR, "A+").query("A"), ct.BadInput, "must be in do="),
        (lambda: ct.infer(DETECTOR, "A+", engine="pgmy"), ct.UnknownName, "mean 'pgmpy'"),
        (lambda: ct.infer(DETECTOR, [ct.Drop(1, 1)]), ct.BadInput, "cannot explain a Drop"),
        (lambda: ct.infer(DETECTOR, pd.DataFrame({"A": [1], "effect": [1]})), ct.BadInput, "do="),
        (lambda: ct.infer(DETECTOR, objects=range(30), engine="pgmpy"), ct.TooLarge, "default"),
        (lambda: ct.infer(DETECTOR, objects=range(30)).hypotheses(None), ct.TooLarge, "top"),
        (
            lambda: ct.infer(ct.BlicketTheory(ct.AllCauses(), min_causes=2), "A+"),
            ct.BadInput,
            "min_",
        ),
        (lambda: ct.infer(ct.BlicketTheory(ct.NoisyOr({"A": 1})), "AB+"), ct.UnknownName, "'B'"),
        (lambda: ct.BlicketTheory(ct.ActivationLaw(), 1.5), ct.BadInput, "between 0 and 1"),
        (lambda: ct.BlicketTheory(ct.ActivationLaw), ct.BadInput, "must be a Form"),
        (lambda: ct.NoisyOr(float("nan")), ct.BadInput, "strength is nan"),
        (lambda: ct.NoisyOr(stats.norm(0.5, 0.1)), ct.BadInput, "runs from -inf to inf"),
        (lambda: ct.NoisyOr(stats.beta(-1, 1)), ct.BadInput, "not a usable distribution"),
        (lambda: ct.NoisyOr(0.5, miss=ct.Discrete([0, 2])), ct.BadInput, "miss"),
        (lambda: ct.Discrete({1: -1, 2: 3}), ct.BadInput, "weights"),
        (lambda: ct.Mixture({}), ct.BadInput, "alternatives"),
    ],
)
def test_bad_input(call, error, message):
    with pytest.raises(error, match=message) as caught:
        call()
    assert isinstance(caught.value, ValueError)


def test_import_is_light():
    heavy = {"pgmpy", "matplotlib", "scipy", "networkx"}
    code = f"import sys, causal_theories; print({heavy} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
