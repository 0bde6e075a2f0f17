import pytest

from yaglom import fast, oracle


@pytest.fixture(params=[fast, oracle], ids=["fast", "oracle"])
def side(request):
    return request.param
