"""The plots, read back from the artists that they draw."""

from itertools import combinations

import matplotlib.pyplot as plt
import networkx as nx
import numpy as np
import pandas as pd
import pytest
from matplotlib.colors import to_rgb
from matplotlib.patches import FancyArrowPatch, FancyBboxPatch
from pytest import approx
from scipy import special, stats

import causal_theories as ct
from causal_theories.inference import views

plt.switch_backend("agg")

DETECTOR = ct.BlicketTheory(ct.ActivationLaw(), base_rate=1 / 6)
METER = ct.BlicketTheory(ct.Sigmoid(stats.expon(scale=1 / 4.329), stats.expon(scale=1 / 0.299)))
DOOR = ct.TrapDoorTheory(coupling=0.5, falloff=0.3, noise_sd=0.3, link_prior=0.05)
EITHER = ct.Mixture({"any": DETECTOR, "two": ct.BlicketTheory(ct.Threshold(2), 1 / 6)})
PLOTS = [ct.plot.hypothesis, ct.plot.hypotheses, ct.plot.beliefs, ct.plot.forms]


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    plt.close("all")


def texts(ax):
    return [text.get_text() for text in ax.texts]


def places(ax):
    return {text.get_text(): text.get_position() for text in ax.texts}


def arrows(ax):
    return {p.get_label(): p for p in ax.patches if isinstance(p, FancyArrowPatch)}


def boxes(ax):
    return [p for p in ax.patches if isinstance(p, FancyBboxPatch)]


def lines(ax):
    return {line.get_label(): list(line.get_ydata()) for line in ax.lines}


def band(collection):
    corners = pd.DataFrame(collection.get_paths()[0].vertices).groupby(0)[1]
    return np.array([corners.min(), corners.max()])


@pytest.mark.parametrize("plot", PLOTS)
def test_plots_take_and_return_axes(plot):
    ax = plt.subplots()[1]
    assert plot(ct.infer(DETECTOR, "AB+"), ax) is ax
    assert len(plt.get_fignums()) == 1 and ax.has_data()
    with pytest.raises(ct.BadInput, match="posterior"):
        plot(DETECTOR)


def test_the_hypothesis_space_shows_each_posterior():
    ax = ct.plot.hypotheses(ct.infer(DETECTOR, "AB+ A+"))
    shown = [text for text in texts(ax) if text not in ("A", "B", "effect", "")]
    assert shown == ["0.833", "0.167", "ruled out", "ruled out"]


def test_the_mass_left_out_is_shown():
    ax = ct.plot.hypotheses(ct.infer(DETECTOR, "AB+"), top=2)
    assert f"All other hypotheses: {1 / 11:.3f}" in texts(ax)


def test_the_effect_is_below_even_with_no_links():
    at = places(ct.plot.hypothesis(ct.infer(DETECTOR, "AB-").best()))
    assert at["A"][1] == at["B"][1] < at["effect"][1]


def test_a_link_is_as_wide_as_it_is_probable():
    ax = ct.plot.hypothesis(ct.infer(DETECTOR, "AB+ A+ C-"))
    widths = {name: arrow.get_linewidth() for name, arrow in arrows(ax).items()}
    assert set(widths) == {"A → effect", "B → effect"}
    assert widths["A → effect"] > 3 * widths["B → effect"]
    assert {"1.00", "0.17"} <= set(texts(ax))


def test_types_hidden_nodes_and_preventive_links():
    types = {"gene": "risk", "flu": "disease", "cold": "disease", "cough": "sign", "jab": "cure"}
    relations = [("risk", "disease"), ("disease", "sign"), ("cure", "disease", 0.5, "preventive")]
    theory = ct.GraphTheory(
        [ct.Relation(*each) for each in relations], ct.NoisyOr(0.8, 0.1), {"risk": 0.3}
    )
    frame = pd.DataFrame({"flu": [1], "cold": [0], "cough": [1], "jab": [0]})
    ax = ct.plot.hypothesis(ct.infer(theory, ct.Trials(frame, hidden=["gene"]), objects=types))
    y = {name: at[1] for name, at in places(ax).items()}
    assert y["gene"] == y["jab"] < y["flu"] == y["cold"] < y["cough"]
    assert [box.get_linestyle() == "--" for box in boxes(ax)] == [v == "gene" for v in types]
    barred = {k for k, arrow in arrows(ax).items() if "Bar" in repr(arrow.get_arrowstyle())}
    assert barred == {"jab → flu", "jab → cold"}


@pytest.mark.parametrize(("outcomes", "sign"), [([1, 0], "generative"), ([0, 1], "preventive")])
def test_an_unknown_sign_is_drawn_as_the_likelier(outcomes, sign):
    theory = ct.GraphTheory([ct.Relation("x", "y", sign="unknown")], ct.NoisyOr(0.9, 0.5))
    trials = ct.Trials({"x": [1, 0], "y": outcomes, "n": 5}, counts="n")
    assert views.link_graph(ct.infer(theory, trials), 0.05).edges["x", "y"]["sign"] == sign


def test_a_theory_of_preferences_is_drawn():
    seen = [ct.Choice("squirrel", chose="disc", among={"disc": 7, "flower": 31})]
    posterior = ct.infer(ct.PreferenceTheory(variance=2.6), seen)
    assert len(arrows(ct.plot.hypothesis(posterior))) == len(posterior.best().graph.edges) > 0


def test_a_long_unrolling_is_abbreviated():
    ax = ct.plot.hypothesis(ct.infer(DOOR, [ct.Drop(7, 8.1)]).best())
    at = places(ax)
    doors = [f"door({t})" for t in (0, 1, 2, 81)]
    assert [name for name in at if name.startswith("door")] == doors
    assert len({at[name][1] for name in doors}) == 1
    assert at["door(2)"][0] < at["⋯"][0] < at["door(81)"][0] == at["noise(81)"][0]
    assert {"door(2) → ⋯", "⋯ → door(81)"} <= set(arrows(ax))


@pytest.mark.parametrize(
    "graph",
    [
        nx.DiGraph([(f"X{i}", "effect") for i in range(40)]),
        nx.DiGraph([(f"a rather long name {i}", "effect") for i in range(30)]),
        nx.DiGraph(list(nx.gnp_random_graph(20, 0.15, seed=1).edges)),
        nx.complete_graph(4, nx.DiGraph),
    ],
)
def test_nodes_never_overlap_and_hold_their_names(graph):
    ax = ct.plot.hypothesis(graph)
    ax.figure.draw_without_rendering()
    extents = [box.get_window_extent() for box in boxes(ax)]
    assert len(extents) == len(graph) and len(arrows(ax)) == len(graph.edges)
    assert not any(a.overlaps(b) for a, b in combinations(extents, 2))
    for text, box in zip(ax.texts, extents):
        assert text.get_window_extent().width < box.width and text.get_fontsize() >= 9


def test_an_arrow_goes_round_the_nodes_in_its_way():
    graph = nx.path_graph(10, nx.DiGraph)
    graph.add_edge(0, 3)
    ax = ct.plot.hypothesis(graph)
    ax.figure.draw_without_rendering()
    curve = ax.transData.transform_path(arrows(ax)["0 → 3"].get_path()).to_polygons(
        None, 0, 0, False
    )
    shaft = type(boxes(ax)[0].get_path())(curve[0])
    assert not any(shaft.intersects_bbox(b.get_window_extent(), False) for b in boxes(ax)[1:3])


def test_beliefs_follow_the_closed_form():
    ax = ct.plot.beliefs(ct.infer(DETECTOR, "AB+ A+"))
    assert lines(ax) == {"A": approx([1 / 6, 6 / 11, 1]), "B": approx([1 / 6, 6 / 11, 1 / 6])}
    assert [tick.get_text() for tick in ax.get_xticklabels()] == ["prior", "AB+", "A+"]


def test_beliefs_about_theories():
    ax = ct.plot.beliefs(ct.infer(EITHER, "AB+ A+"), about="theories", only=["two"])
    assert lines(ax) == {"two": approx([1 / 2, 1 / 12, 0])}


def test_a_long_record_is_thinned():
    (line,) = lines(ct.plot.beliefs(ct.infer(DETECTOR, "A+*1000000"))).values()
    assert line == approx([1 / 6] + [1] * 40)


def test_forms_match_importance_sampling():
    rng = np.random.default_rng(0)
    bias, gain = rng.exponential([[1 / 4.329], [1 / 0.299]], (2, 1_000_000))
    p = special.expit(gain * (np.arange(4)[:, None] - bias))
    likelihood = (1 - p[1]) ** 4 * (1 - p[0]) * p[2]
    known = {"A": True, "B": False, "C": True}
    ax = ct.plot.forms(ct.infer(METER, "A- B- C- AB- AC+ BC-", known=known))
    for name, shade, w in zip(["prior", "posterior"], ax.collections, [p[0] >= 0, likelihood]):
        assert lines(ax)[name] == approx(np.average(p, 1, w), abs=0.003)
        tails = np.quantile(p, [0.1, 0.9], axis=1, weights=1.0 * w, method="inverted_cdf")
        assert band(shade) == approx(tails, abs=0.02)


def test_forms_of_a_mixture_and_of_one_effect():
    assert lines(ct.plot.forms(ct.infer(EITHER, "AB+")))["posterior"] == approx([0, 11 / 12, 1, 1])
    theory = ct.GraphTheory(form={"x": ct.NoisyOr(0.5), "y": ct.AllCauses()})
    prior = ct.infer(theory, objects=["x", "y"])
    assert lines(ct.plot.forms(prior, effect="y", causes=2)) == {"prior": [0, 0, 1]}
    with pytest.raises(ct.BadInput, match="effect="):
        ct.plot.forms(prior)


@pytest.mark.parametrize(
    "posterior",
    [
        ct.infer(DOOR, [ct.Drop(7, 0.9)]),
        ct.infer(ct.BlicketTheory(ct.NoisyOr({"A": 0.5, "B": 0.9})), "AB+"),
    ],
)
def test_forms_that_no_curve_shows_are_refused(posterior):
    with pytest.raises(ct.BadInput, match=r"no form|of their own"):
        ct.plot.forms(posterior)


@pytest.mark.parametrize("plot", PLOTS)
def test_only_approximate_posteriors_are_marked(plot):
    theory = ct.BlicketTheory(ct.ByCount([stats.uniform()] * 5))
    for posterior, marked in [(ct.infer(theory, "AB+"), True), (ct.infer(DETECTOR, "AB+"), False)]:
        assert any(text.startswith("Approximate") for text in texts(plot(posterior))) == marked


@pytest.mark.parametrize("plot", PLOTS[:3])
def test_names_stay_text(plot, tmp_path):
    ax = plot(ct.infer(DETECTOR, [(["$x^$", "_a"], True)]))
    with plt.rc_context({"svg.fonttype": "none"}):
        ct.plot.save(ax, tmp_path / "names.svg")
    svg = (tmp_path / "names.svg").read_text("utf-8").replace("\u200b", "")
    assert ">$x^$<" in svg and ">_a<" in svg


def test_a_failed_save_leaves_the_old_file(tmp_path):
    path = tmp_path / "old.svg"
    path.write_text("old")
    ax = ct.plot.beliefs(ct.infer(DETECTOR, "A+"))
    with pytest.raises(ct.BadInput, match="format"):
        ct.plot.save(ax, tmp_path / "old.docx")
    ax.set_title("$x^$")
    with pytest.raises(ValueError):
        ct.plot.save(ax, path)
    assert path.read_text() == "old" and list(tmp_path.iterdir()) == [path]


def test_limits():
    with pytest.raises(ct.BadInput, match="causes itself"):
        ct.plot.hypothesis(nx.DiGraph([("x", "x")]))
    with pytest.raises(ct.TooLarge, match="151 nodes"):
        ct.plot.hypothesis(nx.path_graph(151, nx.DiGraph))
    with pytest.raises(ct.TooLarge, match="1,000 graphs"):
        ct.plot.hypotheses(ct.infer(DETECTOR, "AB+"), top=1000)


def test_notebook_tables_escape_names():
    theory = ct.Mixture({"<i>": DETECTOR})
    best = ct.infer(theory, "{<b>}+").best()
    assert "<td>&lt;b&gt;</td>" in best._repr_html_() and "<i>" not in best._repr_html_()
    assert "&lt;i&gt;" in theory._repr_html_() and "<td>0.1667</td>" in DETECTOR._repr_html_()


def lightness(colour):
    return np.mean(to_rgb(colour))


@pytest.mark.parametrize("style", ["default", "dark_background", "Solarize_Light2"])
@pytest.mark.parametrize("plot", PLOTS)
def test_a_saved_figure_is_readable_in_the_style_that_it_was_drawn_in(plot, style, tmp_path):
    with plt.style.context(style):
        ax = plot(ct.infer(DETECTOR, "AB+ A+"))
        drawn_for = lightness(ax.figure.get_facecolor())
    with plt.style.context("dark_background" if style == "default" else "default"):
        ct.plot.save(ax, tmp_path / "plot.png", dpi=20)
    assert plt.imread(tmp_path / "plot.png")[0, 0, :3].mean() == approx(drawn_for, abs=0.01)
    on_paper = [text for text in ax.texts if text.get_text() not in ("A", "B", "effect")]
    colours = [text.get_color() for text in on_paper + ax.get_legend().get_texts()]
    colours += [arrow.get_edgecolor() for arrow in arrows(ax).values()]
    assert min(abs(lightness(colour) - drawn_for) for colour in colours) > 0.35
