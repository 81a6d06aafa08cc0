import pytest

from harness import program
from monitor.fake import FakeMachine


@pytest.fixture
def fake(wisp, tmp):
    return FakeMachine(wisp, tmp / "root")


@pytest.fixture
def plant(wisp):
    """Starts tests/programs/fault on the host. Only what is harmless belongs here."""
    def start(name, *fault):
        child = wisp.spawn(program("fault"), name, *fault)
        assert child.stdout.readline() == "ready\n"
        return child
    return start
