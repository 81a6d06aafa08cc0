import pytest

from guest.fixture import guest  # noqa: F401
from kernel.tracing import Tracing


@pytest.fixture
def module(guest, wisp):  # noqa: F811
    """wisp in the guest, through wisp.ko."""
    with Tracing(guest, wisp, "module") as tracing:
        yield tracing


@pytest.fixture
def bpf(guest, wisp):  # noqa: F811
    """wisp in the guest, through BPF."""
    with Tracing(guest, wisp, "bpf") as tracing:
        yield tracing


@pytest.fixture
def perf(guest, wisp):  # noqa: F811
    """wisp in the guest, through perf_event_open."""
    with Tracing(guest, wisp, "perf") as tracing:
        yield tracing


def one_of(*ways):
    @pytest.fixture(params=ways)
    def fixture(request, guest):  # noqa: F811
        return request.getfixturevalue(request.param)
    return fixture


every = one_of("module", "bpf", "perf")
at_the_hit = one_of("module", "bpf")  # these make the record in the kernel
no_module = one_of("bpf", "perf")
