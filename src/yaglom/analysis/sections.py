"""A report as titled sections, in text and in HTML."""

import html
import textwrap
from abc import ABC, abstractmethod
from typing import NamedTuple

from yaglom.models.display import Table, printable, table_html, table_text


class Section(NamedTuple):
    title: str
    parts: list[str | Table]


class Sectioned(ABC):
    @abstractmethod
    def sections(self) -> list[Section]: ...

    def __repr__(self) -> str:
        blocks = []
        for title, parts in self.sections():
            lines = [
                line
                for part in parts
                for line in (table_text(part) if isinstance(part, Table) else textwrap.wrap(printable(part), 100))
            ]
            blocks.append("\n  ".join([printable(title), *lines]))
        return "\n\n".join(blocks)

    def _repr_html_(self) -> str:
        def markup(part: str | Table) -> str:
            return table_html(part) if isinstance(part, Table) else f"<div>{html.escape(part)}</div>"

        return "".join(
            f"<div style='margin-bottom:.8em'><b>{html.escape(title)}</b>{''.join(map(markup, parts))}</div>"
            for title, parts in self.sections()
        )
