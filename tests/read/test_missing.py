"""Files that are gone or cut short are damage, however neatly they were cut."""
import os
import shutil
from pathlib import Path

import pytest

from audit import packets
from harness import run
from read.rings import EVER, Rings, holes
from writers import Writer, begin, kill_daemon

pytestmark = pytest.mark.unaudited("the traces are damaged on purpose")
SMALL = ("--subbuf-size", "4k", "--num-subbuf", 64)
ONE_CPU = {"preexec_fn": lambda: os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})}


def finished(wisp, how="destroy"):
    trace = begin(wisp, *SMALL, create=("--snapshot",) * (how == "snapshot"))
    Writer(wisp, **ONE_CPU).do("fire 1000")
    if how == "snapshot":
        wisp("snapshot", "record")
    elif how == "recover":
        kill_daemon(wisp)
        wisp("recover")
    else:
        wisp(how)
    assert len(wisp.events(trace)) == 1000
    return trace


def longest_stream(trace):
    return max(trace.rglob("channel0*"), key=lambda file: file.stat().st_size)


@pytest.mark.parametrize("how", ["destroy", "rotate", "snapshot", "recover"])
def test_a_stream_that_is_cut_at_a_packets_edge(wisp, how):
    trace = finished(wisp, how)
    stream = longest_stream(trace)
    size, last = stream.stat().st_size, packets(stream)[-1].offset
    for length in (last + 90, last, 0):
        os.truncate(stream, length)
        complaints = wisp("view", trace, status=1).stderr
        assert complaints.count("is damaged") == 1
        assert f"'{stream}' is damaged at offset {length}: the file was {size} bytes" in complaints
        (begin, end), = (hole[1:3] for hole in holes(trace) if hole[0] == "damage")
        assert (bool(begin), end) == (bool(length), EVER)


def test_a_stream_that_is_gone(wisp, tmp):
    trace = finished(wisp)
    stream = longest_stream(trace)
    stream.unlink()
    for command in (("view",), ("report", "summary"), ("export", "--format=ctf", "-o", tmp / "c")):
        assert f"'{stream}' is damaged at offset 0: the file is gone" in \
            wisp(*command, trace, status=1).stderr
    (stream.parent / ".streams").unlink()
    assert not wisp("view", trace).stderr


def test_metadata_that_is_gone(wisp, tmp):
    trace = finished(wisp)
    shutil.copytree(trace, tmp / "both/whole")
    metadata, = Path(shutil.copytree(trace, tmp / "both/other")).rglob("metadata")
    metadata.unlink()
    (tmp / "both/notes").write_text("not a stream")
    for folder, events in ((tmp / "both", 1000), (tmp / "both/other", 0)):
        done = wisp("view", folder, status=1)
        assert done.stdout.count("\n") == events and done.stderr.count("\n") == 1
        assert f"'{metadata}' is damaged at offset 0: the file is gone" in done.stderr


def test_files_that_a_limit_removed_are_not_missed(wisp):
    trace = begin(wisp, *SMALL, "--tracefile-size", "8k", "--tracefile-count", 2)
    Writer(wisp, **ONE_CPU).do("fire 5000")
    wisp("destroy")
    assert not wisp("view", trace).stderr and list(trace.rglob(".streams"))


@pytest.mark.parametrize("name", [".streams", ".clock", ".recording", ".incomplete", "channel_9"])
def test_a_fifo_is_not_waited_for(wisp, tmp, name):
    for host in ("alpha", "beta"):
        os.mkfifo(Rings(tmp / "t" / host, host=host).open(0, 10).path / name)
    assert wisp("view", tmp / "t").stdout.count("number=") == 2
    wisp("export", "--format=ctf", "-o", tmp / "copy", tmp / "t")


@pytest.mark.parametrize("harm", [
    pytest.param(lambda stream: stream.unlink(), id="gone"),
    pytest.param(lambda stream: os.truncate(stream, packets(stream)[-1].offset), id="cut"),
    pytest.param(lambda stream: os.truncate(stream, packets(stream)[-1].offset + 90), id="torn"),
    pytest.param(lambda file: file.write_bytes(b"junk" + file.read_bytes()[4:]), id="header")])
def test_a_copy_of_a_damaged_trace_does_not_pass_for_whole(wisp, tmp, harm):
    trace = finished(wisp)
    harm(longest_stream(trace))
    wisp("export", "--format=ctf", "-o", tmp / "copy", trace, status=1)
    assert "1 gap of unknown size" in wisp("view", tmp / "copy").stderr
    assert "discarded" in run("babeltrace2", tmp / "copy").stderr
