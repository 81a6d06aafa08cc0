"""Machines that are short of something, or whose clocks jump."""
import contextlib
import os
import resource
import socket
import time
from pathlib import Path

import judge
from harness import BUILD, LIBRARY, WISP, wait_until
from writers import WRITER, Writer, as_root, begin, numbers

from .lodging import record, steps

HOUR = 3600 * 10**9


def confined(wisp, script, *arguments, **options):
    """Runs a script with mounts of its own, and stops the daemon that it started."""
    return wisp.run("unshare", "--mount", "sh", "-ec", f"trap '$0 daemon stop' EXIT\n{script}",
                    WISP, *arguments, **options)


@as_root
def test_a_containers_64_mib_of_shared_memory_hold_the_default_rings(wisp, tmp):
    said = confined(wisp, """mount -t tmpfs -o size=64M none /dev/shm
                             $0 record -u '*' -o $1 -- $2 500000 4""", tmp / "trace", WRITER).stderr
    summary = wisp.summary(tmp / "trace")
    assert summary["events"] + summary["lost"] == 2_000_000 and "/dev/shm" not in said


@as_root
def test_with_dev_shm_read_only_the_command_is_not_run(wisp, build):
    done = wisp.run("unshare", "--mount", "sh", "-ec",
                    "mount -t tmpfs -o ro none /dev/shm; $0 record -- $1", WISP, build(), status=1)
    line, = done.stderr.splitlines()
    assert "/dev/shm" in line and "Read-only" in line and not done.stdout


@as_root
def test_a_read_only_home_only_needs_another_place_for_the_trace(wisp, build, tmp):
    said = confined(wisp, """mount -t tmpfs -o ro none $WISP_HOME
                             $0 record -u '*' -- $2 fire 1 || true
                             $0 record -q -u '*' -o $1/recorded -- $2 fire 3
                             $0 create s -o $1/session
                             $0 enable-event -s s -u -a
                             $0 start s
                             $2 fire 2
                             $0 destroy s""", tmp, build(link="shared")).stderr.splitlines()
    assert len(said) == 2, said
    assert "Read-only" in said[0] and "-o" in said[0].split() and "name the session" in said[1]
    assert (steps(tmp / "recorded"), steps(tmp / "session")) == ([0, 1, 2], [0, 1])


def test_one_spare_descriptor_is_enough_for_a_program(wisp, build):
    assert record(wisp, "prlimit", "--nofile=4", build(), "fire", 3)[:2] == ([0, 1, 2], "3\n")


def test_the_daemon_needs_64_descriptors_and_says_so(wisp, build):
    def limited(limit):
        return lambda *words, **more: wisp.run("prlimit", f"--nofile={limit}", WISP, *words, **more)

    for limit in (9, 63):
        line, = limited(limit)("record", "--", build(), status=1).stderr.splitlines()
        assert f"may open {limit} files, and needs 64" in line
    assert record(wisp, build(), "fire", 3, by=limited(64))[0] == [0, 1, 2]


def test_a_daemon_out_of_descriptors_refuses_clients_and_recovers(wisp):
    trace = begin(wisp)
    writer = Writer(wisp).do("fire 2")
    status = wisp.json("daemon", "status")
    room = len(os.listdir(f"/proc/{status['pid']}/fd")) + 2
    before = resource.prlimit(status["pid"], resource.RLIMIT_NOFILE)
    resource.prlimit(status["pid"], resource.RLIMIT_NOFILE, (room, before[1]))
    assert "nearly out of descriptors" in wisp("status").stderr
    with contextlib.ExitStack() as idlers:
        for _ in range(room):
            idlers.enter_context(socket.socket(socket.AF_UNIX)).connect(
                f"{status['folder']}/control")
        assert "Too many open files" in wisp.refuses("status")
    resource.prlimit(status["pid"], resource.RLIMIT_NOFILE, before)
    writer.do("fire 1")
    wisp("destroy")
    assert numbers(judge.events(trace)) == [0, 1, 2]


def misled_daemon(wisp, monotonic):
    """Starts the daemon under libfaketime. Returns a function that moves its clocks."""
    offset = wisp.home / "offset"

    def move(seconds):
        # libfaketime makes its monotonic clock from the wall clock.
        seconds += time.monotonic() - time.time() if monotonic else 0
        offset.with_suffix(".new").write_text(f"{seconds:+f}")
        offset.with_suffix(".new").replace(offset)

    move(-60)
    wisp.spawn(BUILD / "bin/wisp-consumerd", env={
        "LD_PRELOAD": str(next(Path("/usr/lib").glob("*/faketime/libfaketimeMT.so.1"))),
        "FAKETIME_TIMESTAMP_FILE": str(offset), "FAKETIME_NO_CACHE": "1",
        "FAKETIME_DONT_FAKE_MONOTONIC": str(int(not monotonic)), "NO_FAKE_STAT": "1"})
    wait_until(lambda: wisp("daemon", "status", status=None).returncode == 0, "the daemon is up")
    return move


def test_a_stepped_wall_clock_moves_no_event_and_costs_no_chunk(wisp):
    move = misled_daemon(wisp, monotonic=False)
    trace, writer = begin(wisp), Writer(wisp)
    wisp("enable-rotation", "--keep-age", "1h")
    chunks = []
    for seconds in (0, 86400, -86400, 0):
        move(seconds)
        writer.do("fire 2")
        chunks.append(Path(wisp.json("rotate")["chunk"]).name)
    wisp("destroy")
    assert chunks != sorted(chunks), "the daemon saw its clock go back"
    events = judge.events(trace)
    assert numbers(events) == list(range(8)) and events[-1]["time"] - events[0]["time"] < HOUR


@as_root
def test_an_hour_between_two_events_of_one_ring(wisp, build):
    """Without /proc, the library cannot tell that its time namespace is an hour ahead."""
    move = misled_daemon(wisp, monotonic=True)
    trace = begin(wisp, create=("--clock", "monotonic"))
    lodger = ("taskset", "-c", min(os.sched_getaffinity(0)), "env", f"LD_PRELOAD={LIBRARY}",
              build(), "fire", 2)
    move(60)
    wisp.run(*lodger)
    move(3660)
    wisp.run("unshare", "--mount", "--time", "--monotonic=3600", "--fork", "sh", "-c",
             'mount -t tmpfs none /proc && exec "$@"', "-", *lodger)
    wisp("destroy")
    times = [event["time"] for event in judge.events(trace)]
    assert [round((each - times[0]) / HOUR, 1) for each in times] == [0, 0, 1, 1]
    assert [event["time"] for event in wisp.events(trace)] == times
