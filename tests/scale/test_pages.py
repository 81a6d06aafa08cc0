"""Who makes a ring's pages, and how many."""
import os
import re
from pathlib import Path

import pytest

import judge
from harness import wait_until
from writers import ON_ONE_CPU, Writer, begin, both_paths, frozen_daemon

KIB = 1 << 10
EVENT_BYTES = 17


def ring_bytes(wisp):
    """The memory that the session's ring files take."""
    folder = Path(wisp.json("daemon", "status")["folder"])
    return sum(file.stat().st_blocks * 512 for file in folder.glob("ring-*"))


def mapping_calls(log):
    """The library's calls that give its rings pages: how, and for how many bytes."""
    return [(how, int(size)) for size, how in
            re.findall(r"madvise\(\w+, (\d+), MADV_POPULATE_(\w+)\)", log.read_text())]


def watched_writer(wisp, log, env=None):
    return Writer(wisp, env, ("strace", "-o", log, "-e", "trace=madvise", *ON_ONE_CPU))


def test_a_cpu_with_a_few_events_takes_a_few_pages_and_the_others_none(wisp):
    begin(wisp)
    before = ring_bytes(wisp)
    Writer(wisp, command=ON_ONE_CPU).do("fire 100")
    wisp("stop")
    assert 0 < ring_bytes(wisp) - before <= 2 * max(16 * KIB, os.sysconf("SC_PAGESIZE"))


@both_paths
@pytest.mark.parametrize("mode", [(), ("--snapshot",)], ids=["to disk", "flight recorder"])
def test_a_program_only_maps_the_pages_that_the_daemon_has_made_ahead(wisp, tmp, path, mode):
    trace = begin(wisp, create=mode)
    writer = watched_writer(wisp, tmp / "log", path).do("fire 1")
    wisp("stop")
    wisp("start")
    before = ring_bytes(wisp)
    with frozen_daemon(wisp):
        writer.do(f"fire {1024 * KIB // EVENT_BYTES}")
    alone = mapping_calls(tmp / "log")
    assert max(size for _, size in alone) <= 32 * KIB

    wait_until(lambda: ring_bytes(wisp) - before > 2048 * KIB, "the daemon is a megabyte ahead")
    writer.do(f"fire {900 * KIB // EVENT_BYTES}")
    later = mapping_calls(tmp / "log")[len(alone):]
    assert {how for how, _ in later} == {"READ"} and max(size for _, size in later) == 128 * KIB
    if mode:
        wisp("snapshot", "record")
    wisp("destroy")
    assert judge.tally(trace) == (1 + 1024 * KIB // EVENT_BYTES + 900 * KIB // EVENT_BYTES, 0)


def test_the_daemon_stays_within_a_few_times_what_a_ring_has_taken(wisp):
    begin(wisp)
    before = ring_bytes(wisp)
    Writer(wisp, command=ON_ONE_CPU).do(f"fire {256 * KIB // EVENT_BYTES}")
    wait_until(lambda: ring_bytes(wisp) - before > 320 * KIB, "the daemon has made some pages")
    wisp("stop")
    assert ring_bytes(wisp) - before <= 1024 * KIB
