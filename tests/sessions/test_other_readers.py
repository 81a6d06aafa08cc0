"""babeltrace2 and Trace Compass get all of a trace. tests/audit.py checks each one left here."""
import mmap
import os
import re
import struct
from pathlib import Path

import pytest

import audit
import judge
from harness import run
from writers import (PRELOAD, WRITER, Writer, as_root, begin, frozen_daemon, kill_daemon, numbers,
                     take_back_release)

ONE_CPU = ("taskset", "-c", min(os.sched_getaffinity(0)), WRITER)


def records_file(trace):
    return max(trace.rglob("channel0_*"), key=lambda file: file.stat().st_size)


def gaps_for_babeltrace(trace):
    return len(re.findall(r"discarded \d+ packet", run("babeltrace2", trace).stderr))


def lose_one_alone(wisp, events):
    """As a writer counts a loss, in the ring that has had so many events: see struct wisp_ring."""
    file, = Path(wisp.json("daemon", "status")["folder"]).glob("ring-*-0")
    with file.open("r+b") as opened, mmap.mmap(opened.fileno(), 0) as rings:
        lost, = (page + 40 for page in range(0, len(rings), 4096)
                 if struct.unpack_from("Q", rings, page) == (events,))
        struct.pack_into("Q", rings, lost, struct.unpack_from("Q", rings, lost)[0] + 1)
    return wisp.json("status")["lost"]


@as_root
def test_a_channel_with_stacks_and_no_events_opens(wisp, tmp):
    wisp("record", "--for", "memory", "-o", tmp / "trace", "--", WRITER, 10)
    assert judge.count(tmp / "trace") == len(wisp.events(tmp / "trace")) > 0
    wisp("create", "idle", "-o", tmp / "idle")
    wisp("enable-event", "-k", "sched_process_exec", "--filter", "pid < 0")
    wisp("add-context", "-k", "-t", "callstack-user")
    wisp("start")
    wisp("destroy")
    assert judge.count(tmp / "idle") == len(wisp.events(tmp / "idle"))


@pytest.mark.parametrize("files", [(), ("--tracefile-size", "8k")], ids=["whole", "split"])
def test_losses_between_events_hide_none_from_trace_compass(wisp, files):
    trace = begin(wisp, "--subbuf-size", "4k", "--num-subbuf", 8, *files)
    writer = Writer(wisp, command=ONE_CPU)
    for round in range(1, 4):
        writer.do("fire 500")
        wisp("status")
        assert lose_one_alone(wisp, 500 * round) == round
    writer.do("fire 500")
    status = wisp.json("destroy")
    summary = wisp.summary(trace)
    assert judge.tally(trace) == (summary["events"], summary["lost"]) == (status["events"], 3)
    assert numbers(wisp.events(trace, "--event", "test:count")) == list(range(2000))


def test_direct_writes_need_no_empty_packet(wisp):
    trace = begin(wisp, "--subbuf-size", "256k", "--num-subbuf", 16, "--blocking-timeout", "inf")
    wisp.run(*ONE_CPU, 300_000, env={**PRELOAD, "WISP_ALLOW_BLOCKING": "1"})
    wisp("destroy")
    _, *rest = audit.packets(records_file(trace))
    if all(packet.size == packet.content for packet in rest):
        pytest.skip("this file system takes no direct writes")
    assert all(packet.content > audit.HEADER.size for packet in rest)
    assert judge.tally(trace) == (300_000, 0)


def test_a_count_stored_alone_just_before_a_kill_is_not_recovered_again(wisp):
    trace = begin(wisp, "--subbuf-size", "4k", "--num-subbuf", 2)
    writer, daemon = Writer(wisp, command=ONE_CPU), wisp.json("daemon", "status")
    writer.do("fire 7")
    wisp("status")
    stored = sum(each.content - audit.HEADER.size for each in audit.packets(records_file(trace)))
    assert lose_one_alone(wisp, 7) == 1
    kill_daemon(wisp)
    take_back_release(daemon, 7, stored)
    wisp("recover")
    summary = wisp.summary(trace)
    assert (summary["events"], summary["lost"]) == (7, 1)


def test_babeltrace_sees_the_gap_of_a_trace_that_is_marked_incomplete(wisp, tmp):
    trace = begin(wisp)
    Writer(wisp).do("fire 10")
    wisp("status")
    kill_daemon(wisp)
    wisp("export", "--format=ctf", trace, "-o", tmp / "copy")
    assert (tmp / "copy/.incomplete").exists()
    assert gaps_for_babeltrace(tmp / "copy") == wisp.summary(tmp / "copy")["gaps"] == 1
    assert judge.count(tmp / "copy") == 10


@pytest.mark.unaudited("a record is overwritten in the ring")
def test_export_turns_a_packet_with_a_spoiled_record_into_a_gap(wisp, tmp):
    trace = begin(wisp, "--switch-timer", "1h")
    writer, daemon = Writer(wisp, command=ONE_CPU), wisp.json("daemon", "status")
    writer.do("fire 10")
    wisp("status")
    with frozen_daemon(wisp):
        writer.do("order 1 2 spoiled").do("order 1 2 spoiled")
        with open(next(file.path for file in os.scandir(daemon["folder"])
                       if re.fullmatch("ring-.*-0", file.name)), "r+b") as rings:
            rings.seek(rings.read().index(b"spoiled\0") + len("spoiled"))
            rings.write(b"!")
    wisp("status")
    writer.do("fire 10")
    wisp("destroy")
    assert "is damaged" in wisp.refuses("export", "--format=ctf", trace, "-o", tmp / "copy")
    assert numbers(judge.events(tmp / "copy")) == list(range(20))
    assert gaps_for_babeltrace(tmp / "copy") == wisp.summary(tmp / "copy")["gaps"] == 1
