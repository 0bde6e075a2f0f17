"""Sphinx settings. Every page with code runs at build time, and a failed cell fails the build."""

import sys
from importlib.metadata import version as installed_version
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent / "_ext"))

project = "yaglom"
copyright = "2027 The yaglom contributors"
release = installed_version("yaglom")

extensions = ["myst_nb", "sphinx.ext.autodoc", "sphinx.ext.mathjax", "sphinx_proof", "sphinx-mathjax-offline"]
extensions += ["statements"]
exclude_patterns = ["_build", "jupyter_execute"]
myst_enable_extensions = ["amsmath", "colon_fence", "dollarmath"]
myst_heading_anchors = 3
nb_execution_mode = "force"
nb_execution_raise_on_error = True
nb_execution_timeout = 300
nb_execution_in_temp = True
nb_merge_streams = True
autodoc_member_order = "bysource"
autodoc_typehints = "none"
default_role = "literal"

html_theme = "furo"
html_title = "yaglom"
html_static_path = ["_static"]
html_css_files = ["site.css"]
html_use_index = False
