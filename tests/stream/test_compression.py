"""Compressed traces on disk."""
import os
import random
import re
import signal
from pathlib import Path

import judge
import pytest
from harness import LIBRARY, program, run

from . import wire
from .network import assert_whole

COUNT = 60000


def streams(trace):
    return [file for file in trace.rglob("*_*") if file.is_file()]


def size(trace):
    return sum(file.stat().st_size for file in streams(trace))


@pytest.fixture
def twins(wisp, tmp):
    """The same run, recorded plain and compressed."""
    for name, options in (("plain", ()), ("packed", ("--compress",))):
        wisp("create", name, "-o", tmp / name, *options)
        wisp("enable-event", "-u", "load:*")
        wisp("add-context", "-u", "-t", "procname", "-t", "vtid")
        wisp("start")
    wisp.run(program("stream_load"), input=str(COUNT), env={"LD_PRELOAD": str(LIBRARY)})
    wisp("destroy", "--all")
    return tmp / "plain", tmp / "packed"


def contents(events):
    return [(event["context"], event["fields"]) for event in events]


def test_wisp_reads_it_directly_and_export_unpacks_it(wisp, twins, tmp):
    plain, packed = twins
    assert size(packed) < size(plain) / 4
    events = wisp.events(packed)
    assert contents(events) == contents(wisp.events(plain))
    middle = events[COUNT // 2]["time"]
    assert wisp.events(packed, "--begin", middle) == [e for e in events if e["time"] >= middle]
    wisp("export", "--format", "ctf", packed, "-o", tmp / "unpacked")
    assert_whole(tmp / "unpacked", COUNT)
    assert wisp("view", tmp / "unpacked").stdout == wisp("view", packed).stdout
    assert "is not empty" in wisp.refuses("export", "--format", "ctf", packed, "-o", plain)


def test_exporting_a_plain_trace_copies_it_exactly(wisp, twins, tmp):
    wisp("export", "--format", "ctf", twins[0], "-o", tmp / "copy")
    run("diff", "-r", twins[0], tmp / "copy")


def a_large_packet(stream):
    """Its offsets. Each starts with the same magic number and UUID, and it is not the last."""
    starts = [found.start() for found in re.finditer(re.escape(stream[:20]), stream)]
    return max(map(range, starts[1:], starts[2:]), key=len)


@pytest.mark.unaudited("it damages a packet")
@pytest.mark.parametrize("twin", [0, 1], ids=["plain", "compressed"])
def test_an_export_goes_on_past_a_damaged_header(wisp, twins, tmp, twin):
    file = max(streams(twins[twin]), key=lambda file: file.stat().st_size)
    whole = file.read_bytes()
    at = a_large_packet(whole).start
    file.write_bytes(whole[:at] + b"damaged!" + whole[at + 8:])
    seen = wisp("view", twins[twin], status=1).stdout
    assert COUNT - 7000 < seen.count("\n") < COUNT
    wisp("export", "--format", "ctf", twins[twin], "-o", tmp / "rest", status=1)
    assert wisp("view", tmp / "rest").stdout == seen
    assert judge.count(tmp / "rest") == seen.count("\n")


@pytest.mark.unaudited("it damages a packet")
def test_damage_costs_one_packet_and_is_reported(wisp, twins, tmp):
    packed = twins[1]
    file = max(streams(packed), key=lambda file: file.stat().st_size)
    whole, chance = file.read_bytes(), random.Random(2)
    damaged = bytearray(whole)
    middle = a_large_packet(whole).start + len(a_large_packet(whole)) // 2
    damaged[middle:middle + 8] = b"damaged!"
    file.write_bytes(damaged)
    done = wisp("view", packed, status=1)
    assert f"'{file}' is damaged at offset" in done.stderr
    assert COUNT - 7000 < done.stdout.count("\n") < COUNT
    wisp("export", "--format", "ctf", packed, "-o", tmp / "rest", status=1)
    assert wisp("view", tmp / "rest").stdout == done.stdout

    for _ in range(30):
        damaged = bytearray(whole[:chance.randrange(len(whole) // 2, 2 * len(whole))])
        damaged[chance.randrange(400)] = chance.randrange(256)
        file.write_bytes(damaged)
        assert wisp("report", "summary", packed, status=None).returncode in (0, 1)


def test_compression_backs_off_while_a_ring_is_over_half_full(wisp, tmp):
    wisp("create", "-o", tmp / "trace", "--compress")
    wisp("enable-channel", "-u", "rings", "--subbuf-size", "64k", "--num-subbuf", "16")
    wisp("enable-event", "-u", "-c", "rings", "load:*")
    wisp("start")
    load = wisp.spawn("taskset", "-c", min(os.sched_getaffinity(0)), program("stream_load"),
                      env={"LD_PRELOAD": str(LIBRARY)})
    daemon = wisp.json("daemon", "status")["pid"]
    print(1, file=load.stdin, flush=True)
    load.stdout.readline()
    os.kill(daemon, signal.SIGSTOP)
    try:
        load.communicate("43000")
    finally:
        os.kill(daemon, signal.SIGCONT)
    wisp("destroy")

    stored, packed = max(map(Path.read_bytes, streams(tmp / "trace")), key=len), []
    while stored:
        content_bits, packet_bits = wire.HEADER.unpack_from(stored)[6:8]
        if content_bits > 8 * 60000:
            packed.append(packet_bits < content_bits)
        stored = stored[packet_bits // 8:]
    assert not packed[0] and all(packed[9:]) and len(packed) > 12
    assert wisp.summary(tmp / "trace")["by_event"] == {"load:item": 43001}
