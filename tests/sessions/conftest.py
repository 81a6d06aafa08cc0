import pytest

from lttng import Lttng


@pytest.fixture
def lttng(tmp):
    with Lttng(tmp / "lttng") as peer:
        yield peer
