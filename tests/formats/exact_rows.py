"""A chain's exact numbers in a form that is easy to compare."""

from fractions import Fraction


def table(chain):
    """For each state: its entries, with the self-loop on the diagonal, and then its killing."""
    rows = map(chain.row, range(len(chain)))
    return [
        [*({**row.jumps, source: row.stay}.get(target, 0) for target in range(len(chain))), row.kill]
        for source, row in enumerate(rows)
    ]


def fractions(text):
    """Such a table, from rows separated by semicolons."""
    return [[Fraction(entry) for entry in row.split()] for row in text.split(";")]


def notes(chain):
    return " ".join(chain.notes)
