"""Snapshots, rotation and triggers."""
import json
import os
from pathlib import Path

import pytest

import judge
from harness import WISP, wait_until
from writers import Writer, begin, both_paths, numbers

ONE_CPU = {"preexec_fn": lambda: os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})}
SMALL = ("--subbuf-size", "4k", "--num-subbuf", 8)
PATIENT = ("--blocking-timeout", "inf")


def snapshot(wisp, *arguments):
    taken, = wisp.json("snapshot", "record", *arguments)["snapshots"]
    return Path(taken["path"])


def stream_bytes(trace):
    return sum(file.stat().st_size for file in trace.rglob("channel0*"))


@both_paths
def test_a_snapshot_is_an_unbroken_tail(wisp, path):
    output = begin(wisp, *SMALL, create=("--snapshot",))
    writer = Writer(wisp, path, **ONE_CPU).do("fire 100000")
    assert list(output.iterdir()) == []
    for limit, least in (("1G", 1600), ("10k", 150), ("3000", 20)):
        trace = snapshot(wisp, "--max-size", limit)
        kept = numbers(judge.events(trace))
        assert len(kept) > least and kept == list(range(kept[0], 100_000))
        assert stream_bytes(trace) <= {"1G": 2**30, "10k": 10240, "3000": 3000}[limit]
    assert "allow at least" in wisp.refuses("snapshot", "record", "-m", 100)

    writer.do("flood")
    for _ in range(20):
        kept = numbers(wisp.events(snapshot(wisp)))
        assert kept and kept == list(range(kept[0], kept[0] + len(kept)))


def test_snapshot_outputs_are_managed_as_in_lttng(wisp, tmp):
    begin(wisp, create=("--snapshot",))
    Writer(wisp).do("fire 2")
    wisp("snapshot", "del-output", 1)
    assert "no snapshot output" in wisp.refuses("snapshot", "record")
    assert snapshot(wisp, tmp / "once", "-n", "why").name.startswith("why-")
    wisp("snapshot", "add-output", tmp / "kept", "-n", "mine")
    assert f"mine: {tmp}/kept" in wisp("snapshot", "list-output").stdout
    assert judge.count(snapshot(wisp)) == 2
    wisp("clear")
    assert judge.count(snapshot(wisp)) == 0


def chunks_of(trace):
    return sorted((trace / "archives").iterdir(), key=lambda path: int(path.name.split("-")[-1]))


@both_paths
def test_across_chunks_no_event_is_missing_or_repeated(wisp, path):
    trace = begin(wisp, *SMALL, *PATIENT)
    writer = Writer(wisp, {**path, "WISP_ALLOW_BLOCKING": "1"})
    wisp("enable-rotation", "--timer", "30ms", "--size", "100k")
    for _ in range(10):
        writer.send("fire 10000")
        assert Path(wisp.json("rotate")["chunk"], "ust").is_dir()
        writer.wait()
    wisp("destroy")
    assert [entry.name for entry in trace.iterdir()] == ["archives"]
    assert [number for chunk in chunks_of(trace) for number in numbers(wisp.events(chunk))] == \
        list(range(100_000))
    assert judge.count(trace) == 100_000 and judge.tally(chunks_of(trace)[-2])[1] == 0


@pytest.mark.parametrize("schedule", [("--timer", "20ms"), ("--size", "8k")])
def test_it_rotates_by_itself_until_told_not_to(wisp, schedule):
    begin(wisp, *SMALL)
    wisp("enable-rotation", *schedule)
    writer = Writer(wisp)
    wait_until(lambda: writer.do("fire 1000") and len(wisp.json("status")["chunks"]) > 2,
               "there are chunks")
    wisp("disable-rotation", schedule[0])
    assert wisp.json("status")["rotation"] == {}


def test_old_chunks_go_by_size_and_by_age(wisp):
    trace = begin(wisp)
    writer = Writer(wisp)
    wisp("enable-rotation", "--keep-size", "40k")
    for _ in range(5):
        writer.do("fire 1000")
        wisp("rotate")
    assert numbers(wisp.events(trace)) == list(range(3000, 5000))
    wisp("enable-rotation", "--keep-age", "50ms")
    wait_until(lambda: not chunks_of(trace), "the chunks have expired")


def test_clear_deletes_the_current_chunk_only(wisp):
    trace = begin(wisp)
    writer = Writer(wisp).do("fire 2")
    wisp("rotate")
    writer.do("fire 2")
    wisp("clear")
    writer.do("fire 2")
    wisp("regenerate", "metadata")
    wisp("destroy")
    assert numbers(judge.events(trace)) == [0, 1, 4, 5]


def listener(wisp, *arguments):
    process = wisp.spawn(WISP, "listen", "--json", *arguments, stderr=-1)
    assert "listening" in process.stderr.readline()
    return lambda: json.loads(process.stdout.readline())


def test_a_snapshot_is_taken_when_a_request_takes_over_50_ms(wisp):
    output = begin(wisp, create=("--snapshot",), name="flight")
    wisp("add-trigger", "--name", "slow", "--condition", "event-rule-matches", "--type=user",
         "--name=web:done", "--filter", "micros > 50000",
         "--action", "snapshot-session", "flight", "--name", "slow", "--action=notify")
    heard = listener(wisp)
    Writer(wisp).do("request 10").do("request 50000").do("request 50001")
    assert heard() == {"trigger": "slow", "times": 1}
    taken, = output.iterdir()
    assert taken.name.startswith("slow-")
    assert [event["fields"]["micros"] for event in judge.events(taken)] == [10, 50000, 50001]
    assert "slow, of user" in wisp("list-triggers").stdout and not wisp.json("list")["sessions"][1:]
    wisp("remove-trigger", "slow")
    assert wisp.json("list-triggers") == {"triggers": []}


def test_rate_policies_and_starting_and_stopping(wisp):
    begin(wisp)
    wisp("stop")
    wisp("add-trigger", "--condition=event-rule-matches", "--name=test:count",
         "--action=start-session", "s", "--rate-policy=once-after:3",
         "--action=stop-session", "s", "--rate-policy=once-after:6",
         "--action=notify", "--rate-policy=every:2")
    heard, writer = listener(wisp), Writer(wisp)
    for active in (False, True, False, False):
        writer.do("fire 2")
        assert heard()["times"] == 1
        assert wisp.json("status")["active"] == active


def test_size_usage_and_rotation_are_conditions(wisp):
    begin(wisp, *SMALL)
    begin(wisp, *SMALL, "--discard", create=("--snapshot",), name="undrained")
    wisp("add-trigger", "--condition", "session-consumed-size-ge", "-s", "s",
         "--threshold-size", "10k", "--action", "rotate-session", "s")
    wisp("add-trigger", "--name", "done", "--condition", "session-rotation-finishes", "-s", "s",
         "--action", "notify")
    for name, sign, ratio in (("full", "ge", 0.75), ("empty", "le", 0.1)):
        wisp("add-trigger", "--name", name, "--condition", f"channel-buffer-usage-{sign}", "-s",
             "undrained", "-c", "channel0", "--threshold-ratio", ratio, "--action", "notify")
    done, full = listener(wisp, "done"), listener(wisp, "full")
    Writer(wisp, **ONE_CPU).do("fire 1800")
    assert judge.count(done()["chunk"]) > 500 and full()["times"] == 1
    empty = listener(wisp, "empty")
    wisp("snapshot", "record")
    assert empty()["times"] == 1


def test_each_trigger_on_usage_sees_every_peak_since_it_was_added(wisp):
    def fired():
        return [trigger["fired"] for trigger in wisp.json("list-triggers")["triggers"]]

    begin(wisp, *SMALL)
    writer = Writer(wisp, **ONE_CPU).do("fire 1000")
    wait_until(lambda: wisp.json("list")["sessions"][0]["events"] == 1000, "the ring is empty")
    for _ in range(3):
        wisp("add-trigger", "--condition", "channel-buffer-usage-ge", "-s", "s", "-c", "channel0",
             "--threshold-size", "2k", "--action", "notify")
    assert fired() == [0, 0, 0]
    writer.do("fire 1000")
    wait_until(lambda: all(fired()), "all three have fired")


def test_a_bad_trigger_is_refused(wisp):
    matches = ("--condition", "event-rule-matches")
    for arguments, cause in [
        (("--action", "notify"), "--condition"), (matches, "--action"),
        (("--condition", "moon", "--action", "notify"), "'moon'"),
        ((*matches, "--action", "stop-session"), "session's name"),
        ((*matches, "--capture", "x", "--action", "notify"), "--capture"),
        ((*matches, "--type", "jul", "--action", "notify"), "--type jul"),
        ((*matches, "--action", "notify", "--rate-policy", "every:0"), "every:0"),
        (("--condition", "session-consumed-size-ge", "-s", "s", "--action", "notify"), "threshold"),
        (("--condition", "session-consumed-size-ge", "-s", "s", "--threshold-ratio", 0.5,
          "--action", "notify"), "for a buffer"),
    ]:
        assert cause in wisp.refuses("add-trigger", *arguments)
    assert wisp.json("list-triggers") == {"triggers": []}


def test_triggers_that_cause_each_other_leave_the_daemon_answering(wisp):
    begin(wisp)
    for name in ("a", "b"):
        wisp("add-trigger", "--name", name, "--condition", "session-rotation-finishes", "-s", "s",
             "--action", "rotate-session", "s")
    wisp("rotate")
    for name in ("a", "b"):
        wisp("remove-trigger", name)
    assert len(wisp.json("destroy")["chunks"]) > 1
