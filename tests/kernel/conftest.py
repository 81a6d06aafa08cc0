import pytest

from guest.fixture import guest  # noqa: F401
from kernel.tracing import Tracing


@pytest.fixture
def module(guest, wisp):  # noqa: F811
    """wisp in the guest, through wisp.ko."""
    with Tracing(guest, wisp, "module") as tracing:
        yield tracing


@pytest.fixture
def perf(guest, wisp):  # noqa: F811
    """wisp in the guest, through perf_event_open."""
    with Tracing(guest, wisp, "perf") as tracing:
        yield tracing


@pytest.fixture(params=["module", "perf"])
def either(request, guest):  # noqa: F811
    return request.getfixturevalue(request.param)
