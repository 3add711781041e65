from causal_theories import __version__ as release  # noqa: F401

project = "causal-theories"
author = "The causal-theories developers"
extensions = ["sphinx.ext.autodoc", "sphinx.ext.napoleon"]
exclude_patterns = ["_build"]
default_role = "code"
autodoc_member_order = "bysource"
autodoc_typehints = "none"
napoleon_use_ivar = True
html_show_copyright = False
html_theme_options = {"page_width": "1240px", "body_max_width": "auto", "code_font_size": "0.8em"}
