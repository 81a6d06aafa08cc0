"""Triggers on a duration, and the flight recorder of `wisp record --snapshot`."""
import socket

import pytest

from harness import WISP, program, wait_until
from writers import PRELOAD, TINY, WRITER, as_root, begin

JOBS = (program("known_answers"), "jobs")
MS = 1_000_000


def snapshots(wisp, tmp, *options):
    done = wisp("record", "--snapshot", "-o", tmp / "flight", *options)
    return sorted((tmp / "flight").glob("snapshot*")), done.stderr


def test_a_slow_pair_leaves_a_snapshot_that_holds_it(wisp, tmp):
    taken, _ = snapshots(wisp, tmp, "-u", "job:*", "--when", "job:begin..job:end > 250ms", "--",
                         *JOBS)
    answer = wisp.json("report", "latency", taken[-1], "--from", "job:begin", "--to", "job:end",
                       "--by", "id")
    assert "17" in [case["key"] for case in answer["worst"] if case["duration_ns"] >= 300 * MS]
    assert wisp.json("list-triggers")["triggers"] == []


def test_a_condition_that_never_holds_leaves_none_and_says_so(wisp, tmp):
    taken, said = snapshots(wisp, tmp, "-u", "job:*", "--when", "job:begin..job:end > 1h", "--",
                            *JOBS)
    assert taken == [] and "never held" in said


def test_without_a_condition_the_end_is_the_snapshot(wisp, tmp):
    (taken,), _ = snapshots(wisp, tmp, "-u", "test:count", "--", WRITER, 7)
    assert len(wisp.events(taken)) == 7


def test_a_low_limit_cannot_fill_the_disk(wisp, tmp):
    record = wisp.spawn(WISP, "record", "--snapshot", "-o", tmp / "flight", "-u", "web:*", "--when",
                        "web:done", "--max-snapshots", 2, "--", WRITER)
    for fired in range(1, 5):
        print("request 1", file=record.stdin, flush=True)
        record.stdout.readline()
        wait_until(lambda: wisp.json("list-triggers")["triggers"][0]["fired"] == fired, "it fires")
    record.communicate()
    assert len(list((tmp / "flight").glob("snapshot*"))) == 2


def test_a_recordings_trigger_ignores_other_processes(wisp, tmp):
    record = wisp.spawn(WISP, "record", "--snapshot", "-o", tmp / "flight", "-u", "job:*", "--when",
                        "job:begin..job:end > 1ms", "--", "sh", "-c", "echo; cat")
    record.stdout.readline()
    wisp.run(*JOBS, env=PRELOAD)
    record.communicate()
    assert not list((tmp / "flight").glob("snapshot*"))


def test_a_sessions_trigger_takes_the_same_notation(wisp):
    begin(wisp, create=("--snapshot",))
    wisp("add-trigger", "--name", "slow", "--when", "job:begin..job:end > 250ms", "--action",
         "snapshot-session", "s")
    wisp.run(*JOBS, env=PRELOAD)
    taken = wait_until(lambda: wisp.json("status").get("snapshots_taken"), "it has fired")
    assert {"id": 17} in [event["fields"] for event in wisp.events(taken[-1], "--event", "job:end")]
    assert "starts timer" in wisp("list-triggers").stdout


def test_a_start_that_never_ended_does_not_fire_later(wisp, tmp):
    record = wisp.spawn(WISP, "record", "--snapshot", "-o", tmp / "flight", "-u", "*", "--when",
                        "shop:order..web:done > 0ns", "--", WRITER)
    print("order 1 1 a", "order 2 1 b", "request 1", "request 2", "order 3 1 c", "request 3",
          sep="\n", file=record.stdin, flush=True)
    for _ in range(6):
        record.stdout.readline()
    wait_until(lambda: wisp.json("list-triggers")["triggers"][0]["fired"] >= 2, "it fires")
    assert wisp.json("list-triggers")["triggers"][0]["fired"] == 2
    record.communicate()


def test_status_says_what_a_flight_recorder_holds(wisp):
    trace = begin(wisp, *TINY, create=("--snapshot",), event=("test:count",))
    wisp.run(WRITER, 10, env=PRELOAD)
    assert "holds 10 events; none has been overwritten" in wisp("status").stdout
    wisp.run(WRITER, 10_000, env=PRELOAD)
    channel, = wisp.json("status")["channels"]
    wisp("snapshot", "record")
    assert channel["held_events"] == len(wisp.events(trace)) < 10_000 and channel["held_ns"]


@pytest.mark.parametrize("condition, words", [
    ("job:begin..job:end", "needs a time"),
    ("syscall:read > 50", "needs a time"),
    ("job:end > 5ms", "has no end to time"),
    ("sched_switch..job:end > 5ms", "cannot be timed against"),
])
def test_a_condition_that_makes_no_sense_is_refused(wisp, condition, words):
    assert words in wisp.refuses("record", "--snapshot", "--when", condition, "--", "true")


@as_root
def test_a_system_call_that_takes_too_long_is_caught(wisp, tmp):
    taken, _ = snapshots(wisp, tmp, "--when", "syscall:clock_nanosleep > 250ms", "--", *JOBS)
    calls = wisp.json("report", "syscalls", taken[-1])["calls"]
    assert calls[0]["name"] == "clock_nanosleep" and calls[0]["max_ns"] >= 300 * MS


@as_root
def test_one_command_catches_a_stall_in_redis(wisp, tmp):
    record = wisp.spawn(WISP, "record", "--snapshot", "-o", tmp / "flight", "--when",
                        "uprobe::processCommand > 250ms", "--", "redis-server", "--port", 0,
                        "--unixsocket", tmp / "socket", "--enable-debug-command", "yes", "--save",
                        "", "--logfile", tmp / "log")
    with socket.socket(socket.AF_UNIX) as client:
        wait_until(lambda: not client.connect_ex(str(tmp / "socket")), "redis listens")
        for command in [b"PING"] * 200 + [b"DEBUG SLEEP 0.3"] + [b"PING"] * 200 + [b"SHUTDOWN"]:
            client.sendall(command + b"\r\n")
            client.recv(100)
    record.communicate()
    taken = max((tmp / "flight").glob("snapshot*"))
    assert [call["max_ns"] >= 300 * MS for call in wisp.json("report", "syscalls", taken)["calls"]
            if call["name"] == "clock_nanosleep"] == [True]
