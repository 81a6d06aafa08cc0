"""What CTF 1.8 allows and wisp never writes is read as it says, or refused with the cause."""
import struct

import pytest

from harness import run
from read.made import MadeTrace

START = """/* CTF 1.8 */
typealias integer { size = 8; } := byte;
trace { major = 1; minor = 8; byte_order = le; };
env { width = 2; };
"""
STREAM = "stream { event.header := struct { byte id; }; };"


def write(folder, text, stream):
    (folder / "metadata").write_text(START + text)
    (folder / "stream").write_bytes(stream)
    return folder


def event(fields, more=""):
    return 'event { name = "e"; %s fields := struct { %s }; };' % (more, fields)


@pytest.mark.parametrize("text, stream, fields", [
    pytest.param(
        STREAM + event("struct { typealias integer { size = 16; } := byte; byte a; } s; byte b;"),
        b"\0\1\1\2", {"s": {"a": 257}, "b": 2}, id="an alias ends with its structure"),
    pytest.param(
        "stream { typealias integer { size = 16; } := byte; event.header := struct { byte id; }; };"
        + event("byte a;"), b"\0\0\1", {"a": 1}, id="an alias ends with its block"),
    pytest.param(
        "typedef byte one, two[2];" + STREAM + event("one a; two b;"),
        b"\0\1\2\3", {"a": 1, "b": [2, 3]}, id="a typedef names several"),
    pytest.param(
        STREAM + event("struct { byte n; struct { byte n; } inner; byte all[n]; } s;"),
        b"\0\1\2\3", {"s": {"n": 1, "inner": {"n": 2}, "all": [3]}}, id="a length is in scope"),
    pytest.param(
        STREAM + event("byte n; struct { byte n; byte all[event.fields.n]; } s;"),
        b"\0\1\2\3", {"n": 1, "s": {"n": 2, "all": [3]}}, id="a path to the payload"),
    pytest.param(
        STREAM + event("byte n; byte all[event.context.n];", "context := struct { byte n; };"),
        b"\0\1\2\3", {"n": 2, "all": [3]}, id="a path to the context"),
    pytest.param(STREAM + event("byte all[env.width];"), b"\0\1\2", {"all": [1, 2]},
                 id="a path to the environment"),
    pytest.param(STREAM.replace("{", "{ id = 4;", 1) + event("byte a;"), b"\0\1", {"a": 1},
                 id="the only stream needs no naming"),
])
def test_names_mean_what_they_should(wisp, tmp, text, stream, fields):
    assert [each["fields"] for each in wisp.events(write(tmp, text, stream))] == [fields]


def test_the_time_is_what_is_mapped_to_a_clock(wisp, tmp):
    write(tmp, """clock { name = slow; freq = 10; offset_s = 5; };
        clock { name = unused; freq = 1; };
        stream { event.header := struct { byte id;
                 integer { size = 8; map = clock.slow.value; } ticks; }; };""" + event("byte a;"),
          b"\0\3\1")
    assert "[5.300000000]" in run("babeltrace2", "--clock-seconds", tmp).stdout
    assert [each["time"] for each in wisp.events(tmp)] == [5_300_000_000]


@pytest.mark.parametrize("text, cause", [
    (STREAM + event("byte id; byte all[stream.event.header.id];"), "'stream.event.header.id'"),
    (STREAM + event("byte n; struct { byte n; } s; byte all[s.n];"), "from 's.n'"),
    (STREAM + event("integer { size = 1; } flags[3]; integer { size = 5; } rest;"), "whole byte"),
    ("stream { };" + event("integer { size = 4; } half;"), "whole byte"),
    ("clock { name = c; freq = 1e9; };" + STREAM + event("byte a;"), "'1e9' is not a whole number"),
    (STREAM + event("floating_point { exp_dig = 6; mant_dig = 26; } a;"), "exponent of 6"),
    ("stream { packet.context := struct { byte compression_scheme; }; };" + event("byte a;"),
     "compressed"),
    ("""clock { name = a; }; clock { name = b; }; stream {
        packet.context := struct { integer { size = 8; map = clock.a.value; } timestamp_begin; };
        event.header := struct { integer { size = 8; map = clock.b.value; } timestamp; }; };""",
     "one is the limit"),
])
def test_what_cannot_be_read_is_not_guessed(wisp, tmp, text, cause):
    done = wisp("view", write(tmp, text, b"\1" * 8), status=1)
    assert cause in done.stderr and not done.stdout


@pytest.mark.parametrize("wrapped", [False, True])
def test_ctf_2_is_named(wisp, tmp, wrapped):
    text = b'\x1e{"type": "preamble", "version": 2}\n'
    head = struct.pack("<I20xII3xBB3xI", 0x75d11d57, *2 * [8 * (44 + len(text))], 2, 0, 8 * 44)
    (tmp / "metadata").write_bytes(head * wrapped + text)
    assert "it is CTF 2" in wisp.refuses("view", tmp)


def test_a_stream_of_another_trace_is_not_read_by_this_metadata(wisp, made, tmp):
    other = MadeTrace(tmp / "other")
    made(1, "own", 0, number=1)
    other(2, "foreign", 1, number=2)
    (other.flush() / "channel_1").rename(made.flush() / "channel_1")
    done = wisp("view", made.path, status=1)
    assert len(done.stdout.splitlines()) == 1 and "uuid is that of another trace" in done.stderr
