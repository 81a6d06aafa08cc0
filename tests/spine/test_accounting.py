"""Recorded + reported lost = emitted, whatever happens to the writers."""
import os
import random
import resource
import signal
from collections import defaultdict

import pytest

import judge
from harness import BUILD, ROOT, program, run, wait_until
from writers import (NO_RSEQ, PRELOAD, TINY, WRITER, Writer, begin, both_paths, daemon_pid, freeze,
                     numbers)

THREADS = min(4 * os.cpu_count(), 64)


def accounts(wisp, trace):
    summary = wisp.summary(trace)
    assert (summary["events"], summary["lost"]) == judge.tally(trace)
    assert summary["gaps"] == 0
    return summary["events"], summary["lost"]


@both_paths
@pytest.mark.parametrize("mode, clock", [("--discard", "cycles"), ("--discard", "monotonic"),
                                         ("--overwrite", "cycles")])
def test_tiny_rings_account_for_every_event(wisp, path, mode, clock):
    for round in range(3):
        trace = begin(wisp, *TINY, mode, name=f"s{round}",
                      create=("--clock", clock) * (clock == "monotonic"))
        wisp.run(WRITER, 50_000, THREADS, env={**PRELOAD, **path})
        status = wisp.json("destroy")
        recorded, lost = accounts(wisp, trace)
        assert recorded + lost == 50_000 * THREADS and recorded and lost
        assert (status["events"], status["lost"]) == (recorded, lost)


@both_paths
def test_each_threads_events_come_out_in_order_and_intact(wisp, path):
    trace = begin(wisp, "--subbuf-size", "4k", "--num-subbuf", 1024)
    wisp.run(WRITER, 10_000, 8, env={**PRELOAD, **path})
    wisp("destroy")
    by_writer = defaultdict(list)
    for event in wisp.events(trace):
        by_writer[event["fields"]["writer"]].append(event["fields"]["number"])
    assert by_writer == {writer: list(range(10_000)) for writer in range(8)}


@both_paths
def test_killed_and_stopped_writers_cost_a_healthy_one_nothing(wisp, tmp, path):
    """The victims flood a ring that blocks, so that a loss can only come from a jam."""
    path = {**path, "WISP_ALLOW_BLOCKING": "1"}
    trace = begin(wisp, "--subbuf-size", "64k", "--num-subbuf", 4, "--blocking-timeout", "inf")
    chance = random.Random(1)
    healthy, frozen = Writer(wisp, path), Writer(wisp, path).do("flood")
    frozen.stop()
    for number in range(200):
        victim = Writer(wisp, path).do("flood")
        healthy.send(f"order {number} 1 tea")
        sum(range(chance.randrange(10_000)))
        victim.process.kill()
        healthy.wait()
    assert wisp.json("destroy")["lost"] == 0
    orders = wisp.events(trace, "--event", "shop:order")
    assert [event["fields"]["id"] for event in orders] == list(range(200))
    assert wisp.summary(trace)["gaps"] == 0


def test_the_daemon_frees_the_claims_of_dead_writers(wisp):
    cpu = {0}
    begin(wisp, *TINY, create=("--snapshot",), event=("test:count,shop:order",))
    for _ in range(8):
        victims = [Writer(wisp, NO_RSEQ, preexec_fn=lambda: os.sched_setaffinity(0, cpu))
                   for _ in range(4)]
        for victim in victims:
            victim.do("flood").process.kill()
            victim.process.wait()
    folder = wisp.json("daemon", "status")["folder"]
    rings, = (name for name in os.listdir(folder) if name.endswith("-1"))

    def claims():
        with open(f"{folder}/{rings}", "rb") as file:
            data = os.pread(file.fileno(), 512 * 4096, 93 << 16)
        assert any(data[:8]), "the controls are where core/shm.h puts them"
        return [at for at in range(48, len(data), 4096) if any(data[at:at + 8])]

    wait_until(lambda: not claims(), "no ring is claimed")


@pytest.mark.parametrize("contexts", [None, "vpid,vtid"])
@pytest.mark.parametrize("mode", ["--discard", "--overwrite"])
def test_a_sequence_is_aborted_after_every_instruction(wisp, contexts, mode):
    trace = begin(wisp, "--subbuf-size", "4k", "--num-subbuf", 1024, mode, contexts=contexts)
    done = wisp.run(program("habits"), "aborts",
                    env={"LD_PRELOAD": str(BUILD / "tests/libwisp-inject.so")})
    wisp("destroy")
    fired, traps = map(int, done.stdout.split())
    assert traps > 20 * 300, "the long sequence has over 300 steps"
    events = wisp.events(trace)
    inside = [event for event in events if event["fields"].get("text") == "in the handler"]
    outside = [event for event in events if event["fields"].get("text") != "in the handler"]
    assert (numbers(outside), numbers(inside)) == (list(range(fired)), list(range(traps)))
    assert {event["fields"].get("text", event["fields"].get("pid")) for event in outside} == \
        {7, "x" * 300}
    assert judge.count(trace) == fired + traps


@both_paths
def test_a_frozen_daemon_costs_events_and_never_a_wait(wisp, path):
    trace = begin(wisp, *TINY)
    daemon = daemon_pid(wisp)
    freeze(daemon)
    try:
        wisp.run(WRITER, 100_000, env={**PRELOAD, **path})
    finally:
        os.kill(daemon, signal.SIGCONT)
    wisp("destroy")
    recorded, lost = accounts(wisp, trace)
    assert recorded + lost == 100_000 and lost > 90_000


def test_a_record_larger_than_a_sub_buffer_is_counted_and_explained(wisp):
    trace = begin(wisp, *TINY)
    wisp.run(program("habits"), "stack", env=PRELOAD)
    assert "raise --subbuf-size" in wisp("destroy").stderr
    assert accounts(wisp, trace) == (0, 1)


@pytest.mark.parametrize("fields, lost", [
    ("(text, größe), (u8, n)", 3), ("(bytes, d), (u8, _d_length)", 3),
    ("(u8, _d_cut), (text, d)", 3), ("(str, d), (u8, _d_length), (u8, _d_cut)", 0)])
def test_an_event_whose_names_no_trace_can_hold_is_counted_and_harms_no_other(wisp, tmp, fields,
                                                                              lost):
    run("gcc", f"-I{ROOT}/include", f"-DFIELDS={fields}", "-o", tmp / "misnamed",
        ROOT / "tests/spine/sources/misnamed.c")
    trace = begin(wisp)
    wisp.run(tmp / "misnamed", env=PRELOAD)
    wisp("destroy")
    assert numbers(wisp.events(trace, "--event", "names:good")) == [0, 1, 2]
    assert accounts(wisp, trace) == (6 - lost, lost)


def test_a_program_out_of_descriptors_counts_what_it_cannot_record(wisp):
    trace = begin(wisp)
    wisp.run(program("habits"), "no-descriptors", env=PRELOAD)
    assert "Too many open files" in wisp("destroy").stderr
    recorded, lost = accounts(wisp, trace)
    assert recorded + lost == 2000 and recorded > 400


def test_a_program_that_cannot_even_read_the_rules_is_reported(wisp):
    writer = Writer(wisp).do("fire 1")
    resource.prlimit(writer.pid, resource.RLIMIT_NOFILE, (3, 100))
    trace = begin(wisp)
    writer.do("fire 10")
    resource.prlimit(writer.pid, resource.RLIMIT_NOFILE, (100, 100))
    writer.do("fire 5")
    assert "could not read the rules" in wisp("destroy").stderr
    assert judge.count(trace) == 5


def test_a_session_that_stays_gets_each_event_once_while_others_come_and_go(wisp):
    trace = begin(wisp, "--blocking-timeout", "inf", name="stays")
    writer = Writer(wisp, {"WISP_ALLOW_BLOCKING": "1"})
    for round in range(10):
        writer.send("fire 100000 3")
        begin(wisp, *TINY, name=f"passing{round}")
        writer.wait().send("fire 100000 3")
        wisp("add-context", "-u", "-s", "stays", "-t", ["vpid", "ip", "procname"][round % 3])
        wisp("destroy")
        writer.wait()
    assert wisp.json("destroy", "stays")["lost"] == 0
    assert wisp.summary(trace)["events"] == 6_000_000
