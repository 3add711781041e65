"""Replays, against a fresh inference at each step."""

import math
import warnings

import networkx as nx
import pandas as pd
import pytest
from scipy import stats

import causal_theories as ct
from causal_theories.active import AssumedObjects, ImpossibleHistory

NOISY = ct.NoisyOr(0.8, 0.1)
ANY = ct.BlicketTheory(ct.ActivationLaw(), min_causes=1)
EITHER = ct.Mixture({"any": ANY, "all": ct.BlicketTheory(ct.AllCauses(), min_causes=1)})
GRID = ct.BlicketTheory(ct.Sigmoid(ct.Discrete([0.5, 1.5]), ct.Discrete([2, 8])))
METER = ct.BlicketTheory(ct.Sigmoid(stats.expon(scale=1 / 4.329), stats.expon(scale=1 / 0.299)))
GRAPHS = {"chain": nx.DiGraph(["xy", "yz"]), "fork": nx.DiGraph(["xy", "xz"])}
FRAME = pd.DataFrame({"x": [1, 0, 1, 1], "y": [1, 1, None, 1], "z": [1, 0, 1, 0]})
FORCED = pd.DataFrame({"x": [True, False, True, False], "y": [False, True, False, False]})
INTERVENTIONS = ct.Trials(FRAME, do=FORCED)


def log_of(histories, who="person", **columns):
    rows = [
        (person, ", ".join(trial.names), trial.outcome)
        for person, text in histories.items()
        for trial in ct.Trials.of(text)
    ]
    frame = pd.DataFrame(rows, columns=[who, "objects", "outcome"])
    return ct.read_trials(frame.assign(**columns))


def masses(posterior):
    return {(h.theory, h.name): h.posterior for h in posterior.ranked(None) if h.posterior}


def assert_row(row, trial, before, after, tolerance, about="all"):
    old, new = masses(before), masses(after)
    gains = ct.information_gain(before, about=about)
    expected = {
        "probability": math.exp(after.log_evidence - before.log_evidence),
        "entropy_before": stats.entropy(list(old.values()), base=2),
        "entropy_after": stats.entropy(list(new.values()), base=2),
        "divergence": sum(p * math.log2(p / old[h]) for h, p in new.items()),
        "possible": len(new),
        "top_posterior": max(new.values()),
        "expected_gain": ct.information_gain(before, [trial], about).item(),
        "best_gain": gains.max(),
    }
    for (cause, effect), p in after.edges().stack().items():
        if p:
            expected[f"P({cause})" if effect == "effect" else f"P({cause} -> {effect})"] = p
    if len(after.theories()) > 1:
        expected |= {f"P(theory: {name})": p for name, p in after.theories().items()}
    assert row[list(expected)].to_dict() == pytest.approx(expected, abs=tolerance)
    assert gains[row["best_test"]] == pytest.approx(gains.max(), abs=tolerance)


@pytest.mark.parametrize(
    ("theory", "trials", "given"),
    [
        (EITHER, "AB+ A- B? B-", {"objects": "ABC"}),
        (GRID, "A-*2 AB+ C- BC+", {"known": {"B": True}}),
        (ct.infer(GRID, "D- E- DE+").transfer(0.7), "A- AB+", {}),
        (ct.BlicketTheory(ct.NoisyOr({"A": ct.Discrete([0.2, 0.9]), "B": 0.5})), "AB+ A-", {}),
        (EITHER, "AB+ A-", {"engine": "pgmpy"}),
        (ct.GraphTheory(form=NOISY), INTERVENTIONS, {}),
        (ct.Candidates(GRAPHS, ct.NoisyOr(ct.Discrete([0.5, 0.9]), 0.1)), INTERVENTIONS, {}),
        (ct.GraphTheory([ct.Relation("x", v) for v in "yz"], NOISY), INTERVENTIONS, {}),
        (ct.GraphTheory(form=NOISY), ct.Trials(FRAME[["x", "z"]][:2], do=["x"], hidden="y"), {}),
    ],
)
def test_each_row_is_what_infer_gives(theory, trials, given):
    trials = ct.Trials.of(trials)
    steps = [ct.infer(theory, trials.unobserved(), **given)]
    for trial in trials:
        steps.append(steps[-1].update([trial]))
    for about in ("all", "form"):
        table = ct.replay(theory, trials, about=about, **given)
        assert list(table["trial"]) == list(range(1, len(trials) + 1))
        for i, trial in enumerate(trials):
            assert_row(table.iloc[i], trial, steps[i], steps[i + 1], 1e-9, about)
    options = ct.replay(theory, trials, options=True, **given)
    assert list(options.loc[options["chosen"], "option"]) == list(table["test"])
    last = options[options["trial"] == len(trials)].set_index("option")
    rivals = [ct.probability_gain(steps[-2]), ct.positive_testing(steps[-2])]
    for score in [ct.information_gain(steps[-2], about=a) for a in ("all", "structure")] + rivals:
        assert last[score.name].to_dict() == pytest.approx(score.to_dict(), abs=1e-9)


def test_a_history_that_ends_in_the_priors_far_tail():
    trials = ct.Trials.of("A- B- C- AB- AC- BC- ABC+ " * 12)
    table = ct.replay(METER, trials)
    for count in (7, 84):
        before, after = (ct.infer(METER, trials.head(n)) for n in (count - 1, count))
        assert_row(table.iloc[count - 1], "ABC", before, after, 1e-4)
    chances = [ct.infer(METER, trials.head(n)).predict("ABC") for n in range(6, 84, 7)]
    assert list(table["probability"][6::7]) == pytest.approx(chances, abs=1e-4)
    assert after.parameters().loc["bias", "low"] > 2


def test_a_hypothesis_comes_back_from_below_the_smallest_float():
    table = ct.replay(ct.BlicketTheory(ct.NoisyOr(0.99, 0.01)), "A-*300 A+*300")
    assert set(table["possible"]) == {2}
    expected = ct.infer(ct.BlicketTheory(ct.NoisyOr(0.99, 0.01)), "A-*300 A+*300").causes()["A"]
    assert table["P(A)"].iloc[-1] == pytest.approx(expected) and 0.01 < expected < 0.99


def test_groups_in_any_order():
    histories = {"ann": "AB+ A- B-", "bo": "C+ A+"}
    log = log_of(histories).take([0, 3, 1, 4, 2])
    table = ct.replay(GRID, log, by="person")
    assert list(table["person"]) == ["ann"] * 3 + ["bo"] * 2
    alone = pd.concat([ct.replay(GRID, text, objects="ABC") for text in histories.values()])
    pd.testing.assert_frame_equal(table.drop(columns="person"), alone.reset_index(drop=True))


def test_a_history_that_spans_several_blocks_of_states():
    trials, objects = ct.Trials.of("AB+ C- A- BC+ " * 5), "ABCDEFGHIJKLM"
    table = ct.replay(GRID, trials, objects=objects, available="A B C")
    steps = [ct.infer(GRID, trials.head(n), objects=objects) for n in range(21)]
    assert list(table["P(B)"]) == pytest.approx([step.causes()["B"] for step in steps[1:]])
    # The ten untried objects never change, so they add nothing to a divergence.
    few = ct.replay(GRID, trials, available="A B C")
    for column in ("divergence", "expected_gain", "best_gain"):
        assert list(table[column]) == pytest.approx(list(few[column]), abs=1e-9)


def with_participants(histories, **columns):
    return log_of(histories, "participant", **columns)


def test_participants_are_split_unless_they_are_pooled_by_name():
    log = with_participants({"ann": "AB+ A-", "bo": "B+ A-", "cy": "AB+"})
    table = ct.replay(EITHER, log)
    pd.testing.assert_frame_equal(table, ct.replay(EITHER, log, by="participant"))
    assert ct.summarise_replay(table)["tests"].to_dict() == {"ann": 2, "bo": 2, "cy": 1}
    one_learner = ct.replay(EITHER, "AB+ A- B+ A- AB+")
    pd.testing.assert_frame_equal(ct.replay(EITHER, log.pooled()), one_learner)
    pd.testing.assert_frame_equal(ct.replay(EITHER, log, by=[]), one_learner)
    assert "participant" not in ct.replay(EITHER, with_participants({"ann": "AB+"}))
    by_key = ct.replay(lambda who: EITHER if who == "cy" else ANY, log)
    assert by_key["possible"].iloc[-1] == 6


def test_episodes_that_repeat_across_people():
    histories = {"ann": "AB+ A- A+", "bo": "A+ B-"}
    log = with_participants(histories, episode=[1, 1, 2, 1, 2])
    table = ct.replay(ANY, log, by="episode")
    pd.testing.assert_frame_equal(table, ct.replay(ANY, log, by=["participant", "episode"]))
    assert list(table["trial"]) == [1, 2, 1, 1, 1]
    # Functions and mappings still take the key that was asked for.
    own_objects = ct.replay(ANY, log, by="episode", objects={1: "AB", 2: "ABC"}.get)
    assert list(own_objects["possible"]) == [3, 1, 4, 2, 3]
    by_episode = ct.replay(ANY, log, by="episode", reported={1: "B", 2: "A"})
    assert list(by_episode["reported"]) == pytest.approx([1 / 3, 1, 1 / 2, 0, 1])
    by_both = ct.replay(ANY, log, by="episode", reported={("bo", 1): "A"})
    assert by_both["reported"].dropna().to_dict() == {3: pytest.approx(0.5)}
    apart = with_participants(histories, episode=[1, 1, 2, 3, 4])
    assert "participant" not in ct.replay(ANY, apart, by="episode")


def test_by_settles_which_column_holds_the_people():
    log = with_participants({"ann": "AB+ A-", "bo": "AB+"}, subject=[1, 2, 2], episode=[1, 2, 3])
    with pytest.raises(ct.BadInput, match="participant"):
        ct.replay(ANY, log)
    assert list(ct.replay(ANY, log, by="subject")["trial"]) == [1, 1, 2]
    assert list(ct.replay(ANY, log, by="episode")["trial"]) == [1, 1, 1]


def test_people_who_had_objects_of_their_own():
    histories = {"ann": "AB+ A-", "bo": "C+ D- E-", "cy": "A+"}
    with pytest.warns(AssumedObjects, match="2 sets of objects"):
        table = ct.replay(ANY, with_participants(histories))
        told = ct.replay(ANY, with_participants(histories), known={"E": False})
    assert list(table["possible"]) == [3, 1, 4, 2, 1, 2]
    assert list(told["possible"]) == [3, 1, 2, 1, 1, 2]
    assert list(table["P(A)"].isna()) == [False, False, True, True, True, False]
    with pytest.warns(AssumedObjects, match="largest if it tried no object"):
        idle = ct.replay(ANY, with_participants(histories | {"di": "{}-"}))
    assert idle["possible"].iloc[-1] == 7
    with warnings.catch_warnings(action="error"):
        whole = ct.replay(ANY, with_participants(histories), objects="ABCDE")
    assert whole["possible"][1] == 8


@pytest.mark.parametrize("rate", [0.8, stats.uniform()])
def test_people_who_had_variables_of_their_own(rate):
    theory = ct.GraphTheory(form=ct.NoisyOr(rate, 0.1))
    values = {"x": [1, None], "y": [1, None], "u": [None, 1], "v": [None, 0]}
    frame = pd.DataFrame(values).assign(participant=["ann", "bo"], do_x=[1, 0], do_u=[0, 1])
    log = ct.read_trials(frame, variables=list(values))
    with pytest.warns(AssumedObjects):
        table = ct.replay(theory, log)
    alone = ct.replay(theory, ct.Trials({"u": [1], "v": [0]}, do=["u"]))
    pd.testing.assert_frame_equal(table[1:][alone.columns].reset_index(drop=True), alone)
    given = ct.replay(theory, log, objects={"ann": ["x", "y"], "bo": ["u", "v"]}.get)
    pd.testing.assert_frame_equal(given, table)


@pytest.mark.parametrize(
    "histories",
    [
        {"ann": "A+ B- C-", "bo": "A+"},
        {"ann": "AB+", "bo": "BC+", "cy": "{}-"},
        {"ann": "AB+", "bo": "C+"},
    ],
)
def test_people_who_left_an_object_untried_keep_the_whole_set(histories):
    log = log_of(histories)
    with warnings.catch_warnings(action="error"):
        table = ct.replay(ANY, log, by="person")
    pd.testing.assert_frame_equal(table, ct.replay(ANY, log, by="person", objects="ABC"))


def test_objects_that_are_partly_shared_give_a_message():
    log = log_of({"ann": "X+ A- B+", "bo": "X+ C+ D-"})
    with pytest.warns(AssumedObjects, match="more than 3 of the log's 5 objects"):
        ct.replay(ANY, log, by="person")


def test_rows_that_are_not_one_history_give_a_warning():
    log = log_of({"ann": "AB+ A- B+"}, trial=[1, 2, 1], machine=[1, 1, 2])
    with pytest.warns(ct.FileWarning, match=r"goes back at trial 3 \(B\+\) of 'ann'"):
        ct.replay(ANY, log, by="person")
    with warnings.catch_warnings(action="error"):
        summary = ct.summarise_replay(ct.replay(ANY, log, by=["person", "machine"]))
    assert summary["tests"].to_dict() == {("ann", 1): 2, ("ann", 2): 1}


def test_theory_and_objects_as_functions_of_the_group():
    log = log_of({"ann": "AB+ A-", "bo": "CD+", "cy": "A+"})
    table = ct.replay(
        lambda person: EITHER if person == "bo" else ANY,
        log,
        by="person",
        objects={"ann": "AB", "bo": "CDE", "cy": "AB"}.get,
    )
    assert list(table["person"]) == ["ann", "ann", "bo", "cy"]
    assert list(table["possible"]) == [3, 1, 9, 2]


def test_available_tests_may_follow_the_last_trial():
    def one_move(last):
        on = set(last.names if last else ())
        return [on ^ {name} for name in "ABC"]

    options = ct.replay(EITHER, "A- AB+", objects="ABC", available=one_move, options=["gain"])
    assert options.groupby("trial")["option"].agg(set).tolist() == [{*"ABC"}, {"{}", "AB", "AC"}]
    table = ct.replay(ANY, "AB+", objects="ABC", available=["ABC"])
    assert table["best_test"].item() == "AB" and table["best_gain"].item() > 0


def test_trials_that_were_seen_but_not_chosen():
    log = log_of({"ann": "AB+ A- A- C+"}, own=["no", "yes", "yes", "yes"])
    table = ct.replay(ANY, log, chosen="own")
    summary = ct.summarise_replay(table).iloc[0]
    assert summary[["tests", "resolved_after", "redundant", "possible"]].tolist() == [3, 3, 1, 1]
    assert summary["efficiency"] == pytest.approx((stats.entropy([1, 2], base=2) + 0 + 1) / 3)
    assert set(ct.replay(ANY, log, chosen="own", options=True)["trial"]) == {2, 3, 4}
    repeated = ct.replay(ANY, "A+*2 B-", chosen=[True, False, True])
    assert list(repeated["chosen"]) == [True, False, True]


def test_reported_structures():
    log = log_of({"ann": "AB+ A-", "bo": "B+"}, said=["", "AB", "[B]"])
    expected = [ct.infer(EITHER, "AB+ A-").probability("AB"), 2 / 3]
    by_column = ct.replay(EITHER, log, by="person", reported="said")
    assert math.isnan(by_column["reported"][0])
    by_group = ct.replay(EITHER, log, by="person", reported={"ann": {"A", "B"}, "bo": {"B"}})
    for table in (by_column, by_group):
        assert list(ct.summarise_replay(table)["reported"]) == pytest.approx(expected)
    for theory, claims in [
        (ct.Candidates(GRAPHS, NOISY), ["chain", "x -> y -> z"]),
        (
            ct.GraphTheory(form=NOISY),
            ["x -> y, y -> z", "y->z;x->y", "['y -> z', 'x -> y']", {("x", "y"), ("y", "z")}],
        ),
    ]:
        expected = ct.infer(theory, INTERVENTIONS).probability(GRAPHS["chain"])
        for claim in [*claims, GRAPHS["chain"]]:
            table = ct.replay(theory, INTERVENTIONS, reported=claim)
            assert table["reported"].iloc[-1] == pytest.approx(expected)


def test_a_reported_sign():
    theory = ct.GraphTheory([ct.Relation("x", "y", 0.5, "unknown")], ct.NoisyOr(0.8, 0.5))
    trials = ct.Trials({"x": [1], "y": [0]}, do=["x"])
    for claim in ("x -| y", "x-|y", "x -> y", "no links"):
        expected = ct.infer(theory, trials).probability(claim)
        assert ct.replay(theory, trials, reported=claim)["reported"][0] == pytest.approx(expected)


@pytest.mark.parametrize("rate", [0.5, stats.uniform()])
def test_an_impossible_history_is_reported_and_the_others_go_on(rate):
    theory = ct.BlicketTheory(ct.ActivationLaw(), rate)
    log = log_of({"ann": "A+ A- B+", "bo": "A+ B-"})
    with pytest.warns(ImpossibleHistory, match=r"trial 2 \(A-\) of 'ann'"):
        table = ct.replay(theory, log, by="person")
        options = ct.replay(theory, log, by="person", options=True)
    assert list(table["impossible"]) == [False, True, True, False, False]
    assert table["probability"][1] == 0 and len(options) == 4 * 4
    summary = ct.summarise_replay(table)
    assert summary.loc["ann", "impossible_at"] == summary.loc["bo", "resolved_after"] == 2
    with pytest.raises(ct.ImpossibleEvidence) as caught:
        ct.replay(theory, "A+*2 A-")
    assert caught.value.trial == 3


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"by": "who"}, "Unknown column"),
        ({"objects": "A"}, "Unknown object 'B'"),
        ({"chosen": [True]}, "each of the 2"),
        ({"chosen": [True, 3]}, "True or False"),
        ({"options": ["gian"]}, "Did you mean 'gain'"),
        ({"reported": {"Z"}}, "Unknown object 'Z'"),
        ({"reported": {"A": True}}, "each group's structure"),
    ],
)
def test_bad_replays(given, message):
    with pytest.raises(ct.BadInput, match=message):
        ct.replay(ANY, "AB+ A-", **given)


def test_columns_that_need_too_long_a_list_are_refused():
    for count, message in [(40, "structures"), (20, "follow 1,048,576 hypotheses")]:
        with pytest.raises(ct.TooLarge, match=f"{message}.*leave 'possible' out"):
            ct.replay(ANY, "X1+", objects=[f"X{i}" for i in range(count)], columns="possible")


def test_answers_that_are_records_of_their_own(tmp_path):
    (tmp_path / "log.jsonl").write_text(
        '{"episode": 3, "event": "test", "objects": [0, 1], "outcome": true}\n'
        '{"episode": 3, "event": "answer", "answer": [0]}\n'
    )
    log = ct.read_trials(tmp_path / "log.jsonl", where={"event": "test"})
    theory = ct.BlicketTheory(ct.ActivationLaw())
    steps = ct.replay(theory, log, by="episode", reported={3: [0]})
    assert steps["reported"].tolist() == pytest.approx([1 / 3])
    with pytest.raises(ct.BadInput, match="blank on every trial"):
        ct.replay(theory, log, by="episode", reported="answer")


def test_episodes_whose_variables_overlap():
    theory = ct.GraphTheory(form=NOISY)
    values = {"x": [1, 1, 1], "y": [1, 0, 1], "z": [0, None, None]}
    frame = pd.DataFrame(values).assign(episode=[1, 2, 2], do_x=1)
    log, tests = ct.read_trials(frame, variables=list(values)), [{"y": 1}, {"z": 1}]
    with pytest.warns(AssumedObjects, match="blank throughout some groups: 'z'"):
        table = ct.replay(theory, log, by="episode", available=tests)
    alone = ct.replay(theory, ct.Trials(frame[["x", "y"]][1:], do=["x"]), available=tests[:1])
    pd.testing.assert_frame_equal(table[1:][alone.columns].reset_index(drop=True), alone)
    # A theory that names the variable has it in every episode, and so does objects=.
    with warnings.catch_warnings(action="error"):
        assert set(ct.replay(theory, log, by="episode", objects=list(values))["possible"]) == {25}
        named = ct.replay(ct.Candidates(GRAPHS, NOISY), log, by="episode")
    assert named["P(y -> z)"].notna().all()


@pytest.mark.parametrize("theory", [GRID, EITHER, ct.BlicketTheory(ct.NoisyOr(stats.uniform()))])
def test_parameters_carry_over_between_one_persons_episodes(theory):
    histories = {"ann": "A-*2 B- AB+ A- AB+ A+", "bo": "A+ AB+"}
    frame = with_participants(histories, episode=[1, 1, 1, 1, 2, 2, 3, 2, 3]).to_frame()
    log = ct.read_trials(frame.drop(index=1).assign(count=[2] + [1] * 7))
    table = ct.replay(theory, log, by="episode", transfer=True)
    parts = []
    for episodes in (["A-*2 B- AB+", "A- AB+", "A+"], ["A+", "AB+"]):
        learned = theory
        for trials in episodes:
            parts.append(ct.replay(learned, trials, objects="AB"))
            learned = ct.infer(learned, trials, objects="AB").transfer()
    expected = pd.concat(parts, ignore_index=True)
    pd.testing.assert_frame_equal(table[expected.columns], expected)
    afresh = ct.replay(theory, log, by="episode")
    assert list(table["probability"] == afresh["probability"])[3:5] == [True, False]
    with pytest.raises(ct.BadInput, match="needs episodes"):
        ct.replay(theory, log, transfer=True)


def test_scores_of_ones_own():
    def doubt(predictive):
        return predictive.information("A")

    table = ct.replay(GRID, "AB+ B-", scores=[doubt, "probability_gain"])
    before = ct.infer(GRID, "AB+")
    for name, scores in [
        ("doubt", ct.information_gain(before, about="A")),
        ("probability_gain", ct.probability_gain(before)),
        ("gain", ct.information_gain(before)),
    ]:
        found = table.loc[1, [f"expected_{name}", f"best_{name}"]]
        assert list(found) == pytest.approx([scores["B"], scores.max()])
    options = ct.replay(GRID, "AB+ B-", options={"mine": doubt})
    assert options["mine"].max() == pytest.approx(table["best_doubt"].max())
    with pytest.raises(ct.BadInput, match="names of their own"):
        ct.replay(GRID, "A+", scores={"gain": doubt})
