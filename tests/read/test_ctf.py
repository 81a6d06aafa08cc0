"""What CTF 1.8 allows and wisp never writes is read as it says, or refused with the cause."""
import json
import struct

import pytest

from harness import run
from read.made import MadeTrace
from read.rings import Rings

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
    pytest.param(event("byte a;", "id = 7;"), b"\1", {"a": 1}, id="nor declaring"),
    pytest.param(event("byte a;") + "stream { id = 4; };", b"\1", {"a": 1}, id="nor to come first"),
    pytest.param(
        event("enum : integer { size = +8; signed = true; } { a = - 2 ... (-1), b = 'x', "
              "c = L'\\n', \"\\u00e9\\x41\" } all[(+4)];") + "// the end", b"\xfex\n\x0b",
        {"all": [{"value": value, "label": label}
                 for value, label in ((-2, "a"), (120, "b"), (10, "c"), (11, "\xe9A"))]},
        id="signs and characters"),
    pytest.param(
        "struct a { byte x; } struct b { struct a y; }; struct c;"
        + event("struct d { byte z; }; struct b one; struct d align(32) two;"),
        b"\1...\2", {"one": {"y": {"x": 1}}, "two": {"z": 2}}, id="tags alone"),
    pytest.param(
        "typealias integer { size = 16; } := struct page *, void * const *;"
        "byte typedef small; typealias byte [2] := pair;"
        + event("struct page *p; void **(q[1]); const small ((r)), (s[1])[2]; pair t;"),
        b"\1\1\2\0\3\4\5\6\7", {"p": 257, "q": [2], "r": 3, "s": [[4, 5]], "t": [6, 7]},
        id="declarators as in C"),
    pytest.param(event("byte a:3, b:6; byte :1; byte c:1; byte :0; byte d:2, :6;"),
                 b"\5\xa1\2", {"a": 5, "b": 33, "c": 1, "d": 2}, id="bit fields as in C"),
    pytest.param(
        event("integer { size = 1; } flags[3]; struct { integer { size = 2; } n; } s; "
              "integer { size = 3; signed = true; } rest[s.n]; string word;"),
        (0b001_111_10_101).to_bytes(2, "little") + b"hi\0",
        {"flags": [1, 0, 1], "s": {"n": 2}, "rest": [-1, 1], "word": "hi"}, id="nested bits"),
    pytest.param(
        "stream { packet.context := struct { byte n; byte skipped[n]; };"
        "event.header := struct { byte id; byte m; byte skipped[stream.packet.context.n]; }; };"
        + event("byte n, m; byte a[stream.packet.context.n], b[stream . event->header.m];"),
        b"\1.\0\2.\7\7\3\4\5", {"n": 7, "m": 7, "a": [3], "b": [4, 5]},
        id="paths to the packet and the header"),
    pytest.param(
        event("byte n; typedef byte row[n]; struct { byte n; row all; } s;"),
        b"\1\2\3", {"n": 1, "s": {"n": 2, "all": [3]}}, id="a length is bound where it is named"),
    pytest.param(
        event("byte n;" + "".join(f"struct {{ byte a{i}; }} s{i};" for i in range(40))
              + "byte last[s0.a0];"), b"\0" + b"\1" * 41,
        {"n": 0, **{f"s{i}": {f"a{i}": 1} for i in range(40)}, "last": [1]}, id="a far length"),
    pytest.param(
        event("enum : byte { other = 1, _a = 1, a } t; variant <t> { string a; byte _a; } v; "
              "byte _size, size; byte all[_size];"), b"\1\5\1\2\3",
        {"t": {"value": 1, "label": "other"}, "v": 5, "_size": 1, "size": 2, "all": [3]},
        id="underscores that tell names apart"),
    pytest.param(event("byte a; struct { } none[3];"), b"\1", {"a": 1, "none": [{}, {}, {}]},
                 id="elements of no size"),
    pytest.param(
        event("integer { size = 72; } a; integer { size = 128; byte_order = be; } b;"),
        b"\1" + bytes(7) + b"\2" + (2**100 + 5).to_bytes(16, "big"),
        {"a": hex(2**65 + 1), "b": hex(2**100 + 5)}, id="wide integers"),
    pytest.param(
        event("floating_point { exp_dig = 5; mant_dig = 11; } half[3];"
              "floating_point { exp_dig = 15; mant_dig = 113; } quad;"),
        struct.pack("<3e", -1.5, 2**-24, float("inf")) + (0x40004 << 108).to_bytes(16, "little"),
        {"half": [-1.5, 2**-24, "inf"], "quad": 2.5}, id="floats of other sizes"),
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


def test_each_stream_has_its_own_clock(wisp, tmp):
    (tmp / "metadata").write_text(START.replace(
        "le;", "le; packet.header := struct { byte stream_id; };") + "".join(
        f"""clock {{ name = c{id}; freq = {frequency}; offset_s = {id}; }};
        stream {{ id = {id}; event.header := struct {{
                  integer {{ size = 8; map = clock.c{id}.value; }} timestamp; }}; }};"""
        + event("", f"stream_id = {id};") for id, frequency in enumerate((1, 10))))
    (tmp / "slow").write_bytes(b"\0\1\2")
    (tmp / "quick").write_bytes(b"\1\5")
    assert [each["time"] // 10**8 for each in wisp.events(tmp)] == [10, 15, 20]


def test_a_field_can_move_the_clock_on(wisp, tmp):
    write(tmp, """clock { name = c; }; typealias integer { size = 8; map = clock.c.value; } := tick;
        stream { event.header := struct { tick timestamp; }; };""" + event("tick done;"),
          bytes([10, 200, 20, 30]))
    assert [each["time"] for each in wisp.events(tmp)] == [10, 276]


@pytest.mark.parametrize("text, bits, values", [
    (event("integer { size = 3; } a;"), (0b011_010_001_000_111, 2), [7, 0, 1, 2, 3]),
    ("stream { packet.context := struct { integer { size = 6; } content_size, packet_size; };"
     "event.header := struct { integer { size = 1; } id; }; };"
     + event("integer { size = 2; } a;") + event("integer { size = 4; } a;", "id = 1;"),
     (0b1111111_11_0_1001_1_01_0_100000_010111, 4), [1, 9, 3]),
], ids=["bare", "with headers"])
def test_events_need_not_start_at_a_whole_byte(wisp, tmp, text, bits, values):
    write(tmp, text, bits[0].to_bytes(bits[1], "little"))
    assert [each["fields"]["a"] for each in wisp.events(tmp)] == values


@pytest.mark.unaudited("its times are wrong on purpose")
@pytest.mark.parametrize("producer, times", [("other", [10, 21, 25, 40]), ("wisp", [10])])
def test_only_other_tracers_events_may_lie_just_outside_their_packets(wisp, tmp, producer, times):
    stream = Rings(tmp / "t", producer=producer).packet(0, 10, 21, begin=5).packet(
        0, 25, 40, begin=30).path / "channel_0"
    with open(stream, "r+b") as file:
        file.seek(40)
        file.write(struct.pack("<Q", 20))
    done = wisp("view", "--json", tmp / "t", status=int(producer == "wisp"))
    assert [json.loads(line)["time"] for line in done.stdout.splitlines()] == times


@pytest.mark.parametrize("text, cause", [
    ("clock { name = c; freq = 1e9; };" + STREAM + event("byte a;"), "'1e9' is not a whole number"),
    (STREAM + event("floating_point { exp_dig = 64; mant_dig = 64; } a;"), "exponent of 64"),
    (STREAM + event("byte a:9;"), "does not fit"),
    (STREAM + event("byte *a;"), "'byte *' is not declared"),
    (STREAM + event("byte a[-1];"), "not a length"),
    (event("byte a[nowhere];"), "past the end"),
    (event("byte n; struct { } a[1000000000];"), "past the end"),
    (event(""), "past the end"),
    ("stream { packet.context := struct { byte compression_scheme; }; };" + event("byte a;"),
     "compressed"),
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


def test_what_is_older_than_ctf_1_8_is_not_called_ctf_2(wisp, tmp):
    text = b"trace { major = 0; minor = 1; };"
    (tmp / "metadata").write_bytes(
        struct.pack("<I20xII3x", 0x75d11d57, *2 * [8 * (35 + len(text))]) + text)
    assert "older than CTF 1.8" in wisp.refuses("view", tmp)


def test_a_stream_of_another_trace_is_not_read_by_this_metadata(wisp, made, tmp):
    other = MadeTrace(tmp / "other")
    made(1, "own", 0, number=1)
    other(2, "foreign", 1, number=2)
    (other.flush() / "channel_1").rename(made.flush() / "channel_1")
    done = wisp("view", made.path, status=1)
    assert len(done.stdout.splitlines()) == 1 and "uuid is that of another trace" in done.stderr
