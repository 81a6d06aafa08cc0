import pytest

from guest.fixture import guest  # noqa: F401
from read.made import MadeTrace


@pytest.fixture
def made(tmp):
    return MadeTrace(tmp / "trace")


@pytest.fixture
def ask(wisp):
    """A report as JSON."""
    return lambda *arguments, **options: wisp.json("report", *arguments, **options)
