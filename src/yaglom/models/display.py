"""Short tables of results, for a prompt, a notebook and the command alike."""

import html
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from yaglom.models.labels import Labels
from yaglom.models.numbers import Numbers

MOST_ROWS = 12
_CELL_STYLE = "text-align:left;padding:.1em 1.2em .1em 0"


class Table(NamedTuple):
    """Cells are plain text. A table without a header is a list of named facts."""

    header: list[str]
    rows: list[list[str]]
    caption: str = ""


def printable(text: object) -> str:
    """A user's text with control characters spelled out, so that it cannot steer a terminal."""
    return "".join(letter if letter.isprintable() else repr(letter)[1:-1] for letter in str(text))


def state_table(states: Labels, columns: Mapping[str, Numbers], digits: int, law: Numbers | None = None) -> Table:
    """A row for each state, or if there are many, for the likeliest under `law` or else the first and last."""
    shown, caption = np.arange(len(states)), ""
    if len(states) > MOST_ROWS and law is not None:
        shown = np.sort(np.argsort(-law.rough_logs(), kind="stable")[:5])
        caption = f"the {len(shown)} likeliest of {len(states):,} states"
    elif len(states) > MOST_ROWS:
        shown, caption = shown[[0, 1, 2, -2, -1]], f"the first and last of {len(states):,} states"
    cells = [[str(states[position]) for position in shown], *(n[shown].texts(digits) for n in columns.values())]
    return Table(["state", *columns], [list(row) for row in zip(*cells, strict=True)], caption)


def table_text(table: Table) -> list[str]:
    rows = [[printable(cell) for cell in row] for row in [table.header] * bool(table.header) + table.rows]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ["  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip() for row in rows]
    return lines + [f"({table.caption})"] * bool(table.caption)


def table_html(table: Table) -> str:
    def line(cells: list[str], tag: str) -> str:
        return "<tr>" + "".join(f"<{tag} style='{_CELL_STYLE}'>{html.escape(c)}</{tag}>" for c in cells) + "</tr>"

    head = f"<thead>{line(table.header, 'th')}</thead>" * bool(table.header)
    caption = f"<small>{html.escape(table.caption)}</small>" * bool(table.caption)
    body = "".join(line(row, "td") for row in table.rows)
    return f"<div style='margin:.5em 0;overflow-x:auto'><table>{head}<tbody>{body}</tbody></table>{caption}</div>"


class Displayed:
    """Gives a result its text and its notebook form, from its tables."""

    def _tables(self) -> list[Table]:
        return []

    def _footnote(self) -> str:
        return ""

    def __repr__(self) -> str:
        lines = [f"  {line}" for table in self._tables() for line in table_text(table)]
        return "\n".join([f"{type(self).__name__} ({self._footnote()})", *lines])

    def _repr_html_(self) -> str:
        title = f"<b>{type(self).__name__}</b> <small>({html.escape(self._footnote())})</small>"
        return f"<div>{title}{''.join(map(table_html, self._tables()))}</div>"
