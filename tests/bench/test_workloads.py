"""The benchmarks' workloads under wisp, and those of their findings that are counts, not times."""
import pytest

import bench_pressure
from bench_scale import LAP
from measure import Failure
from pair import WispSide
from recorder import PLACES, Sessions, untraced
from server import wisp_collector
from workload import Dragon, Hello, Memcached, Packets


@pytest.fixture
def side(tmp):
    side = WispSide(tmp)
    yield side
    side("daemon", "stop")


@pytest.mark.parametrize("workload", [Hello(5, events=2000), Packets(seconds=0)],
                         ids=["hello", "packets"])
def test_every_place_gets_every_event_of_a_small_run(side, workload):
    with wisp_collector(side) as collector:
        for place in PLACES:
            run = Sessions(side, collector).measure(workload, place)
            assert (run.events, run.lost) == (run.outcome.events, 0), place


@pytest.mark.parametrize("workload", [Memcached(seconds=0.01), Dragon(segments=100_000)],
                         ids=["memcached", "dragon"])
def test_a_kernel_workload_passes_its_own_checks(workload):
    assert untraced(workload).outcome.cost > 0


def test_a_second_lap_of_a_ring_does_not_fault_its_pages_in_again(tmp):
    moved_by_the_kernel = 16  # at most, of the ring's 8,192
    with bench_pressure.small_pages(tmp) as side:
        assert bench_pressure.page_faults(side, warm=LAP, events=LAP) <= moved_by_the_kernel


def test_probes_on_two_cpus_share_only_the_line_that_the_control_adds(side):
    try:
        found = bench_pressure.shared_lines(side, snapshot=True, share=1)
    except Failure as failure:
        if "cannot set a watchpoint" not in str(failure) and "two CPUs" not in str(failure):
            raise
        pytest.skip(failure.reason())
    assert (found["shared"], found["most_writes"]) == (1, bench_pressure.BURST)
