from tempfile import TemporaryDirectory

from causal_theories import __version__ as release  # noqa: F401
from causal_theories.plot.style import BLUE, GREEN, ORANGE, RED

project = "causal-theories"
author = "The causal-theories developers"
extensions = ["sphinx.ext.autodoc", "sphinx.ext.napoleon", "matplotlib.sphinxext.plot_directive"]
exclude_patterns = ["_build"]
default_role = "code"
autodoc_member_order = "bysource"
autodoc_typehints = "none"
napoleon_use_ivar = True
html_show_copyright = False
html_theme_options = {"page_width": "1240px", "body_max_width": "auto", "code_font_size": "0.8em"}

# A plot directive holds a doctest: pytest checks its output, and the build draws its figure.
plot_include_source = True
plot_html_show_source_link = False
plot_html_show_formats = False
plot_formats = [("png", 100)]
plot_apply_rcparams = True
plot_rcparams = {
    "figure.figsize": (6, 3.2),
    "savefig.bbox": "tight",
    "axes.prop_cycle": f"cycler(color={[BLUE, ORANGE, GREEN, RED]})",
    "axes.spines.top": False,
    "axes.spines.right": False,
}
_scratch = TemporaryDirectory()  # for the files that examples save
plot_working_directory = _scratch.name
