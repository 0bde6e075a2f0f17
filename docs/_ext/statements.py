"""Sphinx directives that tie the pages on the statements to the registry, and fail the build if the two part ways."""

import inspect
import pkgutil
import re
from pathlib import Path
from typing import Any

from docutils import nodes
from sphinx.application import Sphinx
from sphinx.environment import BuildEnvironment
from sphinx.errors import ExtensionError
from sphinx.util.docutils import SphinxDirective
from sphinx_proof.proof_type import PROOF_TYPES

from yaglom import fast
from yaglom.oracle.checks.registry import Entry, find, statements

HERE = Path(__file__).parent
INDEX = "statements/index"
PARTS = ("Why it holds.", "Example.", "How tight it is.", "What breaks.")
ASSERTION = re.compile(r"^\s*assert |\b(holds|breaks|agree)\(", re.MULTILINE)


def short_names(entry: Entry) -> list[str]:
    return [name.rpartition(".")[2] for name in entry.implemented_by]


def mirrors(entry: Entry) -> list[str]:
    return [name for name in short_names(entry) if name in fast.__all__]


def folded_source(entry: Entry) -> list[nodes.Node]:
    inside: list[nodes.Node] = []
    for name in entry.implemented_by:
        source = inspect.getsource(pkgutil.resolve_name(name))
        inside += [
            nodes.paragraph("", "", nodes.literal(text=name)),
            nodes.literal_block(source, source, language="python"),
        ]
    return [
        nodes.raw("", '<details class="oracle-source"><summary>The oracle’s source</summary>', format="html"),
        nodes.container("", *inside, classes=["no-search"]),
        nodes.raw("", "</details>", format="html"),
    ]


class Statement(SphinxDirective):
    """The sphinx-proof environment of a label's kind, followed by its source."""

    required_arguments = 1
    has_content = True

    def run(self) -> list[nodes.Node]:
        entry = find(self.arguments[0])
        # The label itself belongs to the heading above, so that a link shows the title.
        options = {"label": f"statement-{entry.label}", "nonumber": None}
        place = self.lineno, self.content_offset, self.block_text, self.state, self.state_machine
        [box] = PROOF_TYPES[entry.kind](f"prf:{entry.kind}", [f"`{entry.label}`"], options, self.content, *place).run()
        box["statement"] = entry.label
        return [box, *folded_source(entry)]


class StatementIndex(SphinxDirective):
    """A table of every label in the registry."""

    def run(self) -> list[nodes.Node]:
        lines = ["| Label and title | Kind | Implemented by |", "|---|---|---|"]
        for entry in statements():
            code = ", ".join(f"`{name}`" + r"\*" * (name in mirrors(entry)) for name in short_names(entry))
            title = f"{{ref}}`{entry.title} <{entry.label}>`"
            lines.append(f"| `{entry.label}` {title} | {entry.kind} | {code} |")
        return [nodes.container("", *self.parse_text_to_nodes("\n".join(lines)), classes=["statement-index"])]


def lacking(entry: Entry, section: nodes.Element) -> list[str]:
    """What the section of a label should have, and does not."""
    leads = {strong.astext() for strong in section.findall(nodes.strong)}
    cells = section.findall(lambda node: isinstance(node, nodes.container) and "cell_input" in node["classes"])
    code = "\n".join(cell.astext() for cell in cells)
    parts = ["Example."] if entry.kind in ("definition", "algorithm") else PARTS
    needs = {
        f"the target ({entry.label})= before its heading": entry.label in section["ids"],
        **{f"a paragraph that starts **{part}**": part in leads for part in parts},
        "a code cell that asserts something": ASSERTION.search(code),
    }
    if names := mirrors(entry):
        needs[f"a cell that runs the fast {' or '.join(names)}"] = re.search(
            rf"(side|fast)\.({'|'.join(names)})\(", code
        )
    return [need for need, met in needs.items() if not met]


def check_parts(app: Sphinx, doctree: nodes.document) -> None:
    for box in doctree.findall(lambda node: isinstance(node, nodes.Element) and "statement" in node):
        if missing := lacking(find(box["statement"]), box.parent):
            raise ExtensionError(f"{app.env.docname}: {box['statement']} lacks {'; '.join(missing)}")


def check_labels(app: Sphinx, env: BuildEnvironment) -> None:
    written = getattr(env, "proof_list", {})
    missing = [entry.label for entry in statements() if f"statement-{entry.label}" not in written]
    if missing and INDEX in env.found_docs:
        raise ExtensionError(f"no page has a statement directive for {', '.join(missing)}")


def setup(app: Sphinx) -> dict[str, Any]:
    app.connect("config-inited", lambda _, config: config.html_static_path.append(str(HERE / "statements.css")))
    app.add_css_file("statements.css", priority=600)
    app.add_directive("statement", Statement)
    app.add_directive("statement-index", StatementIndex)
    app.connect("doctree-read", check_parts)
    app.connect("env-check-consistency", check_labels)
    return {"parallel_read_safe": True}
