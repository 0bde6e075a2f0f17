import inspect

import pytest

from yaglom import fast, oracle

ORACLE_ONLY_ARGUMENTS = {"digits", "guess", "guesses", "max_steps"}


@pytest.mark.parametrize("name", fast.__all__)
def test_each_fast_function_has_the_oracles_name_and_arguments(name):
    mirrored, literal = (list(inspect.signature(getattr(side, name)).parameters) for side in (fast, oracle))
    assert mirrored == [argument for argument in literal if argument not in ORACLE_ONLY_ARGUMENTS]
