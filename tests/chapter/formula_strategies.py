"""Formulas as text, in the parameters of `NAMES`."""

from hypothesis import strategies as st

from tests.chapter.strategies import positives, signed

NAMES = ("gamma", "h", "lambda")
points = st.fixed_dictionaries(dict.fromkeys(NAMES, positives))


def polynomials(coefficients=signed, lowest=-1, highest=2, terms=3):
    powers = st.lists(st.integers(lowest, highest), min_size=len(NAMES), max_size=len(NAMES))

    def spell(coefficient, powers):
        return "*".join([f"({coefficient})", *(f"{name}^{power}" for name, power in zip(NAMES, powers, strict=True))])

    return st.lists(st.builds(spell, coefficients, powers), min_size=1, max_size=terms).map(" + ".join)


# Both kinds have a value wherever the parameters are positive.
positive_formulas = polynomials(positives) | st.builds("({})/({})".format, *[polynomials(positives, terms=2)] * 2)
signed_formulas = polynomials() | st.builds("({})/({})".format, polynomials(terms=2), polynomials(positives, terms=2))


def rows_of(entries, count):
    return st.lists(entries, min_size=count, max_size=count)
