import contextlib

import pytest

from harness import run

from .network import COLLECTORD, Collector, Host, Sender, can_make_namespaces


@pytest.fixture
def cleanup():
    with contextlib.ExitStack() as stack:
        yield stack.callback


@pytest.fixture
def collector(tmp, cleanup):
    """It is not started yet."""
    if not can_make_namespaces():
        pytest.skip("making network namespaces takes root")
    host = Host("collector")
    cleanup(host.close)
    collector = Collector(host, tmp / "collected")
    cleanup(lambda: collector.process and collector.kill())
    return collector


@pytest.fixture
def new_sender(tmp, collector, cleanup):
    made = []

    def make(name):
        host = Host(name)
        cleanup(host.close)
        made.append(Sender(tmp / name, host, collector, len(made) + 1))
        cleanup(made[-1].close)
        return made[-1]
    return make


@pytest.fixture
def alpha(new_sender):
    return new_sender("alpha")


@pytest.fixture
def key(tmp):
    """The options that name a new shared key."""
    run(COLLECTORD, "--new-key", tmp / "shared.key")
    return "--key-file", tmp / "shared.key"
