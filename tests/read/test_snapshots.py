"""Snapshots of one session are read as one trace, each event once."""
import os
import random
import shutil
from collections import Counter
from pathlib import Path

import pytest

from harness import run
from read.rings import LOSSES, OPENED, Rings, holes, totals
from spine.test_loss_times import Loser
from writers import WRITER, Writer, as_root, begin, numbers

SMALL = ("--subbuf-size", "4k", "--num-subbuf", 8)
made_up = pytest.mark.unaudited("the daemon did not write these traces")


def snapshot(wisp, *arguments):
    taken, = wisp.json("snapshot", "record", *arguments)["snapshots"]
    return Path(taken["path"])


def assert_read_as_one(wisp, output, parts):
    """Each event comes as often as in the part that has it most."""
    expected = Counter()
    for part in parts:
        expected |= Counter(map(str, wisp.events(part)))
    whole = wisp.events(output)
    assert Counter(map(str, whole)) == expected
    assert [event["time"] for event in whole] == sorted(event["time"] for event in whole)
    assert len(whole) < sum(len(wisp.events(part)) for part in parts)
    return whole


@pytest.mark.parametrize("options", [(), ("--compress",)], ids=["plain", "compressed"])
def test_a_flight_recorders_snapshots(wisp, options):
    output = begin(wisp, *SMALL, create=("--snapshot", *options))
    writer, parts = Writer(wisp), []
    for count, size in ((300, "3000"), (300, "1G"), (0, "1G"), (900, "5000"), (900, "1G"),
                        (20000, "1G"), (10, "1G")):
        writer.do(f"fire {count}")
        parts.append(snapshot(wisp, "--max-size", size))
    parts.append(shutil.copytree(parts[1], output / "copy"))
    kept = numbers(assert_read_as_one(wisp, output, parts))
    assert len(set(kept)) == len(kept) and totals(output) == (0, 0)
    assert {hole[0] for hole in holes(output)} == {"unwritten"}


def test_a_clock_that_was_tied_anew_makes_no_second_copy(wisp):
    output = begin(wisp, create=("--snapshot",))
    writer = Writer(wisp)
    for _ in range(3):
        writer.do("fire 100")
        snapshot(wisp)
        wisp("regenerate", "metadata")
    assert sorted(numbers(wisp.events(output))) == list(range(300))


@as_root
def test_the_kernels_events_and_each_state_dump_come_once(wisp, tmp):
    wisp("create", "--snapshot", "-o", tmp / "out")
    wisp("enable-event", "-k", "sched_process_exec,lttng_statedump_*")
    wisp("start")
    parts = [snapshot(wisp) for _ in range(3)]
    assert_read_as_one(wisp, tmp / "out", parts)


@as_root
def test_probes_and_a_profile_of_one_channel_are_not_snapshots_of_each_other(wisp, tmp):
    wisp("record", "-o", tmp / "out", "--stacks", "--profile=minor-faults:1",
         "-e", f"uprobe:{WRITER}:main", "--", "taskset", "-c", min(os.sched_getaffinity(0)),
         WRITER, 1)
    parts = {part.name: len(wisp.events(part)) for part in (tmp / "out").glob("[!.]*")}
    assert parts["probes"] and parts["profile"]
    assert len(wisp.events(tmp / "out")) == sum(parts.values())
    firsts = [file.read_bytes()[24:32] for file in (tmp / "out").rglob("*_0.losses")]
    assert len(set(firsts)) == len(firsts), "each buffer has ids of its own"


def test_events_that_reached_no_ring_are_missed_in_each_snapshot_around_them(wisp):
    output = begin(wisp, *SMALL, create=("--snapshot",))
    loser = Loser(wisp)
    for lost in (3, 6):
        loser.fire(5), loser.fire(3, 9000), loser.fire(5)
        assert totals(snapshot(wisp)) == totals(snapshot(wisp)) == totals(output) == (lost, 0)
    loser.fire(100, 1000)
    assert (totals(snapshot(wisp)), totals(output)) == ((0, 0), (6, 0))


def test_the_oldest_of_many_such_losses_become_a_gap(wisp):
    output = begin(wisp, *SMALL, create=("--snapshot",))
    loser = Loser(wisp)
    for _ in range(66):
        loser.fire(1), loser.fire(1, 9000)
        snapshot(wisp)
    assert (totals(snapshot(wisp)), totals(output)[0]) == ((63, 1), 66)


@as_root
def test_the_kernels_losses_count_once_however_many_snapshots_have_them(wisp, tmp):
    wisp("create", "--snapshot", "-o", tmp / "out")
    wisp("enable-channel", "-k", "c", "--subbuf-size", "4k", "--num-subbuf", 16)
    wisp("enable-event", "-k", "-c", "c", "--syscall", "execve")
    wisp("start")
    run("true")
    run("true", *8 * [900 * "x"])
    wisp("stop")
    lost = [totals(snapshot(wisp))[0] for _ in range(3)]
    assert lost[0] and lost == 3 * [totals(tmp / "out")[0]]


def test_two_sessions_that_record_the_same_stay_two(wisp, tmp):
    for name in "ab":
        begin(wisp, name=name, create=("--snapshot",), output=tmp / "both" / name)
    Writer(wisp).do("fire 50")
    for name in "abab":
        snapshot(wisp, "-s", name)
    assert sorted(numbers(wisp.events(tmp / "both"))) == sorted(2 * list(range(50)))


def test_lttngs_snapshots(wisp, lttng, tmp):
    lttng("create", "peer", "--snapshot", "-o", tmp / "out")
    lttng("enable-channel", "-u", "small", "--subbuf-size=4k", "--num-subbuf=16")
    lttng("enable-event", "-u", "-a", "-c", "small")
    lttng("start")
    for turns in (1, 1, 1, 2000, 1):
        lttng.run("env", "LD_PRELOAD=liblttng-ust-libc-wrapper.so.1", "LC_ALL=C", "bash", "-c",
                  f"for i in {{1..{turns}}}; do x+=$i; done")
        lttng("snapshot", "record")
    lttng("destroy")
    assert_read_as_one(wisp, tmp / "out", list((tmp / "out").iterdir()))
    assert totals(tmp / "out")[0] == 0 < totals(tmp / "out")[1], "the long run overwrote some"


@made_up
@pytest.mark.parametrize("seed", range(10))
def test_any_stretches_of_a_ring_with_many_equal_times(wisp, tmp, seed):
    chance, time, events = random.Random(seed), 10, []
    for number in range(40):
        time += chance.random() < 0.4
        events.append((time, number))
    first, last = 0, 0
    for part in range(8):
        first, last = chance.randrange(last + 1), min(last + chance.randrange(8), 39)
        rings = Rings(tmp / "t" / str(chance.random()), stream_class=part)
        rings.packet(0, begin=events[first - 1][0] if first else OPENED)
        for at in range(first if part else 0, last + 1, 3):
            rings.packet(0, *events[at:min(at + 3, last + 1)])
    assert sorted(numbers(wisp.events(tmp / "t"))) == list(range(last + 1))


@made_up
def test_a_loss_in_both_is_counted_once(tmp):
    Rings(tmp / "t/a").open(0, 10).packet(0, 20, lost=4)
    Rings(tmp / "t/b").open(0, 10).packet(0, 20, 30, lost=4).packet(0, 40, lost=5)
    shutil.copytree(tmp / "t/a", tmp / "t/a.copy")
    assert holes(tmp / "t") == [("loss", 10, 20, 0, 4), ("loss", 30, 40, 0, 1)]


@made_up
@pytest.mark.parametrize("program", [7, 0])
def test_a_ring_repeats_its_losses_without_records(tmp, program):
    for name, last in (("a", 20), ("b", 30)):
        rings = Rings(tmp / "t" / name, program=program).open(1, *range(10, last + 1, 10))
        rings.packet(LOSSES + 1, begin=10).packet(LOSSES + 1, begin=15, lost=3)
    Rings(tmp / "t/c", program=program).packet(1, begin=50).packet(1, 60, lost=5)
    assert totals(tmp / "t") == (5, 0)


@made_up
@pytest.mark.parametrize("other", [{"host": "beta"}, {"session": "t"}, {"opened": OPENED - 1},
                                   {"event": "f"}, {"program": 7}])
def test_what_only_looks_alike_is_not_merged(wisp, tmp, other):
    for copy in "12":
        Rings(tmp / "t/a" / copy).open(0, 10, 20)
        Rings(tmp / "t/b" / copy, **other).open(0, 10, 15, 20)
    assert numbers(wisp.events(tmp / "t")) == [10, 10, 15, 20, 20]


@made_up
def test_a_later_snapshot_fills_in_what_is_cut_off_an_earlier(wisp, tmp):
    first = Rings(tmp / "t/a").open(0, 10, 20, 30).path / "channel_0"
    os.truncate(first, first.stat().st_size - 13)
    Rings(tmp / "t/b").open(0, 10, 20, 30, 40)
    assert wisp("view", tmp / "t", status=1).stdout.count("number=") == 4
