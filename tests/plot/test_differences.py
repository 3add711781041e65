"""Pictures show what differs between hypotheses, and stay readable."""

from collections import Counter
from dataclasses import dataclass
from itertools import combinations

import matplotlib.pyplot as plt
import networkx as nx
import pytest
from matplotlib.patches import FancyArrowPatch, FancyBboxPatch
from own_theories import Kinds, StickBall, Strengths

import causal_theories as ct
from causal_theories.inference import gallery

plt.switch_backend("agg")

BOTH_MOVE = ct.Trials({"a": [1, 1], "b": [1, 1]})


@dataclass(frozen=True)
class Sources(ct.Theory):
    """Each ball is moved by any one of some hidden causes, so their numbering is arbitrary."""

    rates: tuple = (0.4, 0.4, 0.4)

    def generate(self, balls, choose):
        hidden = {f"H{k}": rate for k, rate in enumerate(self.rates)}
        source = choose("source", ct.Discrete(list(hidden)), each=balls)
        return hidden | {b: ct.NoisyOr(0.9).of({h: source[b] == h for h in hidden}) for b in balls}


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    plt.close("all")


def texts(ax):
    return [text.get_text() for text in ax.texts if text.get_text()]


def fills(ax):
    boxes = [patch for patch in ax.patches if isinstance(patch, FancyBboxPatch)]
    return {name: box.get_facecolor() for name, box in zip(texts(ax), boxes)}


def arrows(ax):
    return {p.get_label(): p for p in ax.patches if isinstance(p, FancyArrowPatch)}


def test_kinds_have_colours_and_links_have_strengths():
    posterior = ct.infer(Kinds(), "A+*9 A- B+ B-*9 C+*9 C-")
    ax = ct.plot.hypothesis(posterior.best())
    colour = fills(ax)
    assert colour["A"] == colour["C"]
    assert len({colour["A"], colour["B"], colour["effect"]}) == 3
    assert texts(ax)[4:] == ["0.9", "0.1", "0.9"]
    assert arrows(ax)["A → effect"].get_linewidth() > arrows(ax)["B → effect"].get_linewidth()
    titles = [text for text in texts(ct.plot.hypotheses(posterior)) if text.startswith("kind")]
    assert len(set(titles)) == 8


def test_a_strength_that_is_uncertain_is_not_written():
    assert texts(ct.plot.hypothesis(ct.infer(Strengths(0.5), "A+").best())) == ["A", "effect"]


def test_a_model_is_drawn():
    model = ct.CausalModel({"win": 0.3, "cheer": ct.NoisyOr(0.8).of(["win"])})
    assert texts(ct.plot.hypothesis(model)) == ["win", "cheer", "0.8"]


def test_a_circuit_has_gates():
    circuit = next(h for h in ct.NoisyLogical().hypotheses("AB") if h.name == "A | ~B | B & ~A")
    ax = ct.plot.hypothesis(circuit)
    assert Counter(texts(ax)) == Counter(["A", "B", "effect", "NOT", "AND", "not"])
    marks = circuit.picture.edges
    gate = next(node for node, kind in circuit.picture.nodes(data="gate") if kind == "AND")
    assert (marks["A", gate]["negated"], marks["B", gate]["negated"]) == (True, False)
    assert "A → effect" in arrows(ax)


def test_the_matrix_puts_a_kind_together():
    posterior = ct.infer(Kinds(), "A+*9 B-*9 C+*9 D-*9")
    ax = ct.plot.kinds(posterior)
    order = [label.get_text() for label in ax.get_yticklabels()]
    assert set(order[:2]) in ({"A", "C"}, {"B", "D"})
    expected = posterior.choices("kind").loc[order, order].to_numpy()
    assert ax.images[0].get_array().data == pytest.approx(expected)
    with pytest.raises(ct.BadInput, match="no kinds"):
        ct.plot.kinds(ct.infer(ct.NoisyLogical(), "A+"))


def test_renumbered_hidden_causes_are_drawn_once():
    shared, apart = (0.4 * 0.9**2) ** 2 / 3, (0.4 * 0.9) ** 4 * 2 / 3
    posterior = ct.infer(Sources(), BOTH_MOVE)
    shown = texts(ct.plot.hypotheses(posterior))
    assert [text for text in shown if text[0] in "0("] == [
        *("(3 hypotheses)", f"{shared / (shared + apart):.3f}"),
        *("(6 hypotheses)", f"{apart / (shared + apart):.3f}"),
    ]
    assert sum(text.startswith("H") for text in shown) == 1 + 2
    assert [p.prior for p in gallery.panels(posterior.average, 8)] == pytest.approx([1 / 3, 2 / 3])


def test_hidden_causes_that_differ_are_not_merged():
    assert len(gallery.panels(ct.infer(Sources((0.2, 0.7)), BOTH_MOVE).average, 8)) == 4


def test_a_sum_that_may_lack_members_says_so(monkeypatch):
    monkeypatch.setattr(gallery, "_MOST_COMPARED", 5)
    assert sum("≥" in t for t in texts(ct.plot.hypotheses(ct.infer(Sources(), BOTH_MOVE)))) == 2


def test_an_idle_hidden_cause_is_left_out_of_the_picture_only():
    best = ct.infer(StickBall(), BOTH_MOVE).best()
    assert "H1" in best.graph
    assert [text for text in texts(ct.plot.hypothesis(best)) if text[0] == "H"] == ["H0"]


def test_successive_trials_keep_one_order():
    first = ct.infer(ct.BlicketTheory(ct.ActivationLaw(), 0.2), "AB+")
    shown = texts(ct.plot.hypotheses(first.update("A-"), order=first))
    assert [h.name for h in first.ranked()][:2] == ["A", "B"]
    numbers = [text for text in shown if text not in ("A", "B", "effect")]
    assert numbers == ["ruled out", "1.000", "ruled out", "ruled out"]
    with pytest.raises(ct.BadInput, match="same theory and objects"):
        ct.plot.hypotheses(ct.infer(first.theory, "C+"), order=first)


def test_numbers_on_links_never_collide():
    ax = ct.plot.hypothesis(
        nx.DiGraph([(a, b, {"probability": 0.97}) for a in "abc" for b in "xy"])
    )
    ax.figure.draw_without_rendering()
    numbers = [text.get_window_extent() for text in ax.texts if text.get_text() == "0.97"]
    assert len(numbers) == 6
    assert not any(a.padded(2).overlaps(b) for a, b in combinations(numbers, 2))


def test_no_two_types_share_a_tint_and_untyped_nodes_have_none_of_theirs():
    graph = nx.path_graph(9, nx.DiGraph)
    nx.set_node_attributes(graph, {node: f"type {node}" for node in range(8)}, "type")
    assert len(set(fills(ct.plot.hypothesis(graph)).values())) == 9


def test_a_gallery_of_large_graphs_fits_a_page():
    links = [(f"x{i}", f"y{i % 2}") for i in range(16)] + [("y0", "z"), ("x0", "z")]
    graphs = {"one": nx.DiGraph(links), "other": nx.DiGraph([*links, ("x1", "z")])}
    ax = ct.plot.hypotheses(ct.infer(ct.Candidates(graphs, ct.NoisyOr(0.9, 0.1))))
    assert ax.figure.get_figwidth() < 14
    assert min(text.get_fontsize() for text in ax.texts) >= 9
