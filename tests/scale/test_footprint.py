"""What a long trace leaves in the page cache, and what pages its rings have."""
import json
import os
import platform
import re
import subprocess
from pathlib import Path

import pytest

import judge
from harness import WISP, run, wait_until
from writers import ON_ONE_CPU, Writer, begin, daemon_pid, kill_daemon

MIB = 1 << 20
EVENTS = 1_500_000  # three laps of a ring
RING = ("--subbuf-size", "256k", "--num-subbuf", 32, "--blocking-timeout", "inf")


@pytest.fixture
def disk(tmp):
    if run("stat", "-f", "-c", "%T", tmp).stdout.strip() in ("tmpfs", "ramfs"):
        pytest.skip("the temporary folder is in memory")
    if subprocess.call(["dd", "if=/dev/zero", f"of={tmp}/try", "oflag=direct", "bs=4k", "count=1",
                        "status=none"]):
        pytest.skip("the temporary folder takes no direct I/O")


def writer_that_waits(wisp):
    return Writer(wisp, {"WISP_ALLOW_BLOCKING": "1"}, ON_ONE_CPU)


def cached(trace):
    return sum(map(int, run("fincore", "-bno", "RES", *trace.rglob("channel0_*")).stdout.split()))


def test_a_ring_that_can_wait_is_written_past_the_page_cache(wisp, disk):
    trace = begin(wisp, *RING)
    writer = writer_that_waits(wisp)
    for count in 1000, EVENTS // 2, 1000, EVENTS // 2:  # so that both ways of writing meet
        writer.do(f"fire {count}")
        wisp("stop")
        wisp("start")
    said = wisp.json("status")
    wisp("destroy")
    assert cached(trace) < 2 * MIB
    assert said["bytes"] == sum(file.stat().st_size for file in trace.rglob("channel0_*"))
    assert said["bytes"] < 17.5 * (EVENTS + 2000)
    done = run("babeltrace2", trace, "-c", "sink.utils.counter", "-p", "step=+0").stdout
    assert re.findall(r"(\d+) (?:Event|Discarded \w+) message", done) == \
        [str(EVENTS + 2000), "0", "0"]
    assert [event["fields"]["number"] for event in
            wisp.events(trace, "--filter", "(number & 65535) == 0")] == \
        list(range(0, EVENTS + 2000, 65536))


def test_padded_packets_are_followed_rotated_exported_and_recovered(wisp, disk, tmp):
    trace = begin(wisp, *RING)
    viewer = wisp.spawn(WISP, "view", "--follow", "--json", trace,
                        "--filter", "(number & 65535) == 0")
    writer = writer_that_waits(wisp).do("fire 200000")
    wisp("rotate")
    writer.do("fire 200000")
    assert [json.loads(viewer.stdout.readline())["fields"]["number"] for _ in range(7)] == \
        list(range(0, 400_000, 65536))
    kill_daemon(wisp)
    writer.do("fire 1000")
    wisp("recover")
    wisp("export", "--format", "ctf", trace, "-o", tmp / "exported")
    assert judge.count(trace) == judge.count(tmp / "exported") == 401_000


def test_what_goes_through_the_page_cache_leaves_it_again(wisp, disk):
    trace = begin(wisp, *RING, "--tracefile-size", "20M")  # which rules out direct writes
    writer_that_waits(wisp).do(f"fire {EVENTS}")
    wisp("destroy")
    wait_until(lambda: cached(trace) < 8 * MIB, "the trace has left the page cache")
    assert judge.count(trace) == EVENTS


def test_the_end_of_a_large_packet_leaves_the_page_cache_too(wisp, disk):
    trace = begin(wisp, "--subbuf-size", "8M", "--tracefile-size", "1G", "--switch-timer", "1h")
    writer_that_waits(wisp).do("fire 340000")
    wisp("destroy")
    wait_until(lambda: cached(trace) < MIB, "the trace has left the page cache")


def test_a_later_session_that_spares_cpus_stops_the_dropping_of_pages(wisp):
    begin(wisp, *RING, "--tracefile-size", "1G")
    writer = writer_that_waits(wisp).do("fire 1")
    wisp("status")  # which opens its stream
    wisp("create", "quiet", "--no-output", "--consumer-cpus", min(os.sched_getaffinity(0)))
    writer.do("fire 340000")
    wisp("stop", "s")
    threads = Path(f"/proc/{daemon_pid(wisp)}/task").glob("*/comm")
    assert "wisp-uncache\n" not in [name.read_text() for name in threads]


def has_huge_pages():
    setting = Path("/sys/kernel/mm/transparent_hugepage/enabled")
    release = tuple(map(int, re.findall(r"\d+", platform.release())[:2]))
    return setting.exists() and "[never]" not in setting.read_text() and release >= (6, 1)


@pytest.mark.skipif(not has_huge_pages(), reason="this kernel gives no huge pages")
def test_a_ring_whose_writers_wait_gets_huge_pages_between_its_direct_writes(wisp, disk):
    begin(wisp, "--subbuf-size", "256k", "--num-subbuf", 16, "--blocking-timeout", "inf")
    writer = writer_that_waits(wisp)

    def huge_after_more_laps():
        writer.do("fire 1000000")
        return re.search(r"ShmemPmdMapped:\s+4096 kB",
                         Path(f"/proc/{writer.pid}/smaps_rollup").read_text())

    wait_until(huge_after_more_laps, "all of the ring has huge pages")
    assert wisp.json("destroy")["lost"] == 0


@pytest.mark.skipif(not has_huge_pages(), reason="this kernel gives no huge pages")
def test_a_ring_in_use_gets_huge_pages_and_keeps_its_records(wisp):
    trace = begin(wisp, "--subbuf-size", "256k", "--num-subbuf", 16, create=["--snapshot"])
    writer = Writer(wisp, command=ON_ONE_CPU)
    fired = 0

    def huge_after_more_laps():
        nonlocal fired
        writer.do("fire 1000000")
        fired += 1_000_000
        return re.search(r"ShmemPmdMapped:\s+[1-9]",
                         Path(f"/proc/{writer.pid}/smaps_rollup").read_text())

    wait_until(huge_after_more_laps, "the program has a huge page")
    wisp("snapshot", "record")
    kept = judge.count(trace)
    assert kept > 200_000
    assert [event["fields"]["number"] for event in wisp.events(
        trace, "--filter", f"number <= {fired - kept} || number >= {fired - 1}")] == \
        [fired - kept, fired - 1]
