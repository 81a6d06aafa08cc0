"""Each lost event lies in an interval that the trace gives, and those intervals are tight."""
import os
import re
import struct
import time

import bt2
import pytest

from harness import WISP, program, run, wait_until
from writers import PRELOAD, TINY, as_root, begin, both_paths, frozen_daemon, kill_daemon

MONOTONIC = ("--clock", "monotonic")
HEADER = struct.Struct("<24xQQQQQQQI")


class Loser:
    """tests/programs/loser.c on one CPU. `calls` has each event's times, before and after."""

    def __init__(self, wisp, env=None, under=()):
        last = {max(os.sched_getaffinity(0))}
        self.process = wisp.spawn(*under, program("loser"), env={**PRELOAD, **(env or {})},
                                  preexec_fn=lambda: os.sched_setaffinity(0, last))
        self.calls = []

    def fire(self, count, size=0):
        """Returns their numbers."""
        self.process.stdin.write(f"{count} {size}\n")
        self.process.stdin.flush()
        times = list(map(int, self.process.stdout.readline().split()))
        self.calls += zip(times, times[1:])
        return range(len(self.calls) - count, len(self.calls))


def first_time(data, at, begin):
    if data[at:at + 2] == b"\xff\xff":
        return struct.unpack_from("<Q", data, at + 4)[0]
    return begin + (int.from_bytes(data[at + 2:at + 5], "little") - begin) % 2**24


def stated_losses(trace):
    """(count, begin, end) for each, as doc/trace-format.md defines them."""
    for file in trace.rglob("channel0*"):
        data, at, counted, before = file.read_bytes(), 0, 0, None
        while at < len(data):
            _, begin, end, content, size, _, lost, _ = HEADER.unpack_from(data, at)
            if lost > counted:
                yield (lost - counted, before, end if content == 8 * HEADER.size
                       else first_time(data, at + HEADER.size, begin))
            at, counted, before = at + size // 8, lost, end


def judged_losses(trace):
    return [(message.count, message.beginning_default_clock_snapshot.value,
             message.end_default_clock_snapshot.value)
            for message in bt2.TraceCollectionMessageIterator(str(trace))
            if isinstance(message, bt2._DiscardedEventsMessageConst) and message.count]


def lies_in(call, losses):
    return any(begin <= call[1] and call[0] <= end for _, begin, end in losses)


def check(wisp, trace, loser, clear=()):
    """The events numbered in `clear` are in no interval. Returns how many are missing."""
    printed = run("babeltrace2", trace).stdout
    missing = set(range(len(loser.calls))) - set(map(int, re.findall(r"number = (\d+)", printed)))
    stated = list(stated_losses(trace))
    for losses in (stated, judged_losses(trace)):
        assert sum(count for count, *_ in losses) == len(missing)
        assert not [number for number in sorted(missing)
                    if not lies_in(loser.calls[number], losses)][:5], losses
    assert not [number for number in clear if lies_in(loser.calls[number], stated)][:5]
    return len(missing)


@both_paths
@pytest.mark.parametrize("ending", ["goes on", "ends", "is recovered"])
def test_a_frozen_daemon_loses_events_after_the_last_that_fitted(wisp, path, ending):
    trace = begin(wisp, *TINY, create=MONOTONIC)
    loser = Loser(wisp, path)
    clear = list(loser.fire(10))
    wisp("status")
    if ending == "is recovered":
        kill_daemon(wisp)
        clear += loser.fire(2000)[:400]
        wisp("recover")
    else:
        with frozen_daemon(wisp):
            clear += loser.fire(2000)[:400]
        wisp("status")
        if ending == "goes on":
            clear += loser.fire(10)[1:]
        wisp("destroy")
    assert check(wisp, trace, loser, clear)


@pytest.mark.parametrize("snapshot", [False, True])
def test_small_events_that_still_fit_do_not_hide_the_loss_of_large_ones(wisp, snapshot):
    trace = begin(wisp, *TINY, "--discard", create=MONOTONIC + ("--snapshot",) * snapshot)
    loser = Loser(wisp)
    with frozen_daemon(wisp):
        clear = loser.fire(400)[:-1]
        for _ in range(20):
            loser.fire(1, 3000)
            loser.fire(10)
    if snapshot:
        wisp("snapshot", "record")
    wisp("destroy")
    assert check(wisp, trace, loser, clear) > 20


@pytest.mark.parametrize("mode", ["--discard", "--overwrite"])
def test_losses_while_the_daemon_races_the_writer(wisp, mode):
    trace = begin(wisp, *TINY, mode, "--switch-timer", 1000, create=MONOTONIC)
    loser = Loser(wisp)
    with frozen_daemon(wisp):
        loser.fire(1000)
    for round in range(40):
        loser.fire(300, round * 97 % 1500)
    wisp("destroy")
    assert check(wisp, trace, loser)


def test_an_event_too_large_for_any_ring_is_dated_when_it_fired(wisp):
    trace = begin(wisp, *TINY, create=MONOTONIC)
    loser = Loser(wisp)
    clear = list(loser.fire(10))
    loser.fire(1, 5000)
    clear += loser.fire(10)
    wisp("destroy")
    assert check(wisp, trace, loser, clear) == 1


@as_root
def test_events_that_the_disk_had_no_room_for(wisp, tmp):
    disk = tmp / "disk"
    disk.mkdir()
    run("mount", "-t", "tmpfs", "-o", "size=1m", "none", disk)
    try:
        trace = begin(wisp, create=MONOTONIC, output=disk / "trace")
        loser = Loser(wisp)
        clear = loser.fire(10)
        wisp("status")
        loser.fire(1000, 2000)
        wisp("destroy", status=None)
        assert check(wisp, trace, loser, clear)
    finally:
        run("umount", "--lazy", disk)


@as_root
def test_hits_of_a_breakpoint(wisp, tmp):
    trace = tmp / "trace"
    loser = Loser(wisp, under=(WISP, "record", "-o", trace, *MONOTONIC, "--memory", "4M",
                               "--stacks", "-u", "test:*", "--"))
    clear = loser.fire(3)
    for _ in range(2):  # The second flush counts nothing lost after those.
        wisp("status", wisp.json("list")["sessions"][0]["name"])
    with frozen_daemon(wisp):
        loser.fire(3000, 3000)
    loser.process.communicate()
    assert check(wisp, trace, loser, clear)


@as_root
def test_samples_are_lost_between_those_that_were_kept(wisp, tmp):
    trace = tmp / "trace"
    script = "import sys\nfor line in sys.stdin: print(len(b'x' * int(line)), flush=True)"
    record = wisp.spawn(WISP, "record", "-o", trace, *MONOTONIC, "--memory", "2M",
                        "--profile=minor-faults:1", "--", "/usr/bin/python3", "-c", script)

    def touch(size):
        print(size, file=record.stdin, flush=True)
        record.stdout.readline()
        return time.monotonic_ns()

    def lost():
        return wisp.json("status", wisp.json("list")["sessions"][0]["name"])["lost"]

    touch(0)
    lost()
    with frozen_daemon(wisp):
        frozen = touch(0)
        thawed = touch(40 << 20)
    wait_until(lambda: touch(40 << 20) and lost(), "the loss is reported")
    record.communicate()
    assert [begin for count, begin, end in stated_losses(trace)
            if frozen < begin < thawed and end > frozen and count > 100]
