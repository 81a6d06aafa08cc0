"""`wisp view` reads what babeltrace2 reads, and picks events by time, name and filter."""
import json
import os
import random
import re
import select
import signal
import struct

import pytest

from harness import WISP, run, wait_until
from lttng import Lttng
from read.made import (EPOCH, HEADER, MS, Hex, MadeTrace, babeltrace_events, by, flattened,
                       write_long_trace)


def test_lttng_trace_reads_as_in_babeltrace(wisp, ask, tmp):
    with Lttng(tmp / "lttng") as lttng:
        lttng("create", "peer", "-o", tmp / "trace")
        lttng("enable-channel", "-u", "small", "--subbuf-size=64k", "--num-subbuf=64",
              "--tracefile-size=128k")
        lttng("enable-event", "-u", "-a", "-c", "small")
        lttng("add-context", "-u", "-t", "vpid", "-t", "vtid", "-t", "procname")
        lttng("start")
        for _ in range(2):
            lttng.run("env", "LD_PRELOAD=liblttng-ust-libc-wrapper.so.1", "LC_ALL=C", "bash", "-c",
                      "for i in {1..200}; do x+=$i; done")
            lttng("rotate")
        lttng("destroy")
    ours = [flattened(event) for event in wisp.events(tmp / "trace")]
    assert len(ours) > 5000
    assert sorted(ours, key=str) == sorted(babeltrace_events(tmp / "trace"), key=str)
    assert [event[0] for event in ours] == sorted(event[0] for event in ours)
    sizes = [dict(fields)["size"] * dict(fields).get("nmemb", 1) for _, name, _, fields in ours
             if name.endswith(("alloc", "align"))]
    assert ask("memory", tmp / "trace")["allocated_bytes"] == sum(sizes)


@pytest.mark.parametrize("frequency", [10**9, 2_599_998_123, 24_000_000])
def test_many_streams_merge_as_in_babeltrace(wisp, tmp, frequency):
    chance, made, time = random.Random(frequency), MadeTrace(tmp / "t", frequency=frequency), 10**13
    for number in range(3000):
        time += chance.choice([10, 1000, 2**24 - 1, 2**24, 2**33])
        made(time, chance.choice(["a:x", "a:y"]), chance.randrange(9), by(7), number=number,
             word="w" * chance.randrange(1, 40), signed=chance.randrange(-2**63, 2**63)
             >> chance.randrange(64), address=Hex(chance.getrandbits(chance.randrange(1, 65))))
        if chance.random() < 0.02:
            made.flush()
    expected = list(babeltrace_events(made.flush()))
    assert [flattened(event) for event in wisp.events(made.path)] == expected
    for line, (_, name, cpu, fields) in zip(wisp("view", made.path).stdout.splitlines(), expected):
        number, word, signed, address = (value for _, value in fields[3:])
        assert line.endswith(f' cpu{cpu} {name} [tid=7 pid=7 procname="worker"] number={number} '
                             f'word="{word}" signed={signed} address={address:#x}')


def test_the_compact_header_of_lttng_modules(wisp, made):
    """Five bits of id and 27 of time, which wraps."""
    metadata = made.path / "metadata"
    metadata.write_text(
        metadata.read_text().replace("size = 24; align = 8", "size = 27; align = 1")
        .replace("enum : u16", "enum : integer { size = 5; align = 1; }")
        .replace("65534, extended = 65535", "30, extended = 31").replace("u16 id", "u32 id")
        + "".join(f'event {{ name = "e{n}"; id = {n}; stream_id = 0; fields := struct {{ u16 x; }};'
                  " };" for n in (30, 40)))
    body = (struct.pack("<IH", 30 | 9 << 5, 1) + struct.pack("<IH", 30 | 3 << 5, 2) +
            struct.pack("<BIQH", 31, 40, 2**40, 3))
    bits = 8 * (HEADER.size + len(body))
    (made.path / "stream").write_bytes(
        HEADER.pack(0xc1fc1fc1, made.uuid.bytes, 0, 0, 0, 2**40, bits, bits, 0, 0, 0) + body)
    events = [flattened(event) for event in wisp.events(made.path)]
    assert events == list(babeltrace_events(made.path)) and events[1][0] == EPOCH + 2**27 + 3


def test_bit_fields_variants_and_alignment(wisp, tmp):
    (tmp / "metadata").write_text("""/* CTF 1.8 */
        typealias integer { size = 8; align = 8; } := unsigned char;
        typedef integer { size = 32; align = 32; signed = true; } word;
        trace { major = 1; minor = 8; byte_order = be; };
        clock { name = c; freq = 1000000000; };
        stream { event.header := struct { unsigned char id;
                   integer { size = 16; align = 16; map = clock.c.value; } timestamp; }; };
        event { name = "odd"; id = 3; fields := struct {
            integer { size = 3; } three; integer { size = 5; signed = true; } five;
            enum : unsigned char { none, pair, "far away" = 7 ... 9 } tag;
            word aligned;
            variant <tag> { struct { } none;
                            struct { unsigned char n; string words[n]; } pair; } choice;
            floating_point { exp_dig = 8; mant_dig = 24; align = 8; byte_order = le; } real;
            unsigned char grid[2][2];
        }; };""")
    (tmp / "stream").write_bytes(b"\3\0\0\x09" + b"\xbe\1\0\0" + struct.pack(">i", -5) +
                                 b"\2a\0bc\0" + struct.pack("<f", 0.1) + b"\1\2\3\4")
    judged = run("babeltrace2", tmp).stdout
    assert "three = 5, five = -2" in judged and "aligned = -5" in judged and '"bc"' in judged
    event, = wisp.events(tmp)
    assert event["time"] == 9 and event["fields"] == {
        "three": 5, "five": -2, "tag": {"value": 1, "label": "pair"}, "aligned": -5,
        "choice": {"n": 2, "words": ["a", "bc"]}, "real": 0.1, "grid": [[1, 2], [3, 4]]}
    assert 'tag=pair(1) aligned=-5 choice={n=2 words=["a","bc"]}' in wisp("view", tmp).stdout


@pytest.fixture
def ticks(made):
    """An event each 100 ms for 10 s, a packet each second."""
    for number in range(101):
        made(number * 100 * MS, "clock:tock" if number % 2 else "clock:tick", number % 3, by(5),
             number=number, word=f"w{number}", pair=[number, -number])
        if number % 10 == 0:
            made.flush()
    return made.path


@pytest.mark.parametrize("options, numbers", [
    ("--begin 9.75s", range(98, 101)),
    ("--begin 200ms --end 0.4", range(2, 5)),
    ("--begin -100ms", range(99, 101)),
    (f"--begin {EPOCH + 5000 * MS} --end 1700000005.1", range(50, 52)),
    ("--begin 22:13:21.5 --end 2023-11-14T22:13:21.7", range(15, 18)),
    ("--begin 10ms --end 20ms", []),
    ("--event clock:to* --end 0.5s", [1, 3, 5]),
    ("--event !*tock --end 0.5s", [0, 2, 4]),
    ('--filter word=="w9*"&&number>97', [98, 99]),
    ("--filter pair[1]==-7||$ctx.tid!=5", [7]),
    ("--filter $ctx.cpu_id==2&&number<6", [2, 5]),
])
def test_options_pick_events(wisp, ticks, options, numbers):
    wisp.env["TZ"] = "UTC"
    assert [e["fields"]["number"] for e in wisp.events(ticks, *options.split())] == list(numbers)


@pytest.mark.parametrize("options, words", [
    ("--begin soon", "'soon' is not a time"),
    ("--begin 2s --end 1s", "--end '1s' is before --begin '2s'"),
    ("--filter numbr>1", "did you mean 'number'"),
    ("--event clock:tack", "did you mean 'clock:t"),
    ("--margin 5ms", "come with --follow"),
])
def test_bad_options_get_one_line(wisp, ticks, options, words):
    assert words in wisp.refuses("view", ticks, *options.split())


def test_what_is_no_trace_is_refused(wisp, ticks, tmp):
    assert "No such file" in wisp.refuses("view", tmp / "missing")
    assert "holds no trace" in wisp.refuses("view", tmp / "home")
    assert "name the folder" in wisp.refuses("view", ticks / "metadata")


def test_a_full_disk_is_an_error(ticks):
    done = run("sh", "-c", '"$0" view "$1" >/dev/full', WISP, ticks, status=1)
    assert "No space left" in done.stderr


def test_any_bytes_stay_text(wisp, made):
    made(1, r"evil\033[2J", text=b'\x1b[31m\xff"\\\n\xc2\x9b\xc3\xa9\x7f')
    assert wisp("view", made.flush()).stdout.endswith(
        r' evil\x1b[2J text="\x1b[31m\xff\"\\\n\xc2\x9bé\x7f"' + "\n")
    assert wisp.events(made.path)[0]["fields"]["text"] == '\x1b[31m\ufffd"\\\n\x9bé\x7f'
    assert "\x1b" not in wisp("report", "summary", made.path).stdout


def test_hosts_are_named_when_there_are_several(wisp, tmp):
    for time, host in enumerate(["north", "south"]):
        made = MadeTrace(tmp / "all" / host, host)
        made(time, "hello")
        made.flush()
    assert [event["host"] for event in wisp.events(tmp / "all")] == ["north", "south"]


def test_losses_and_gaps_are_counted_across_files(wisp, ask, made):
    for time, lost in enumerate([0, 5, 5, 12]):
        made.lost[0] = lost
        made.sequence[0] += time == 2
        made(time, "syscall_entry_read")
        made(time, "syscall_exit_read")
        made.flush(f"_{time // 2}")
    summary = wisp.summary(made.path)
    assert (summary["events"], summary["lost"], summary["gaps"]) == (8, 12, 1)
    assert "12 events were lost" in wisp("view", made.path).stderr
    assert "12 events were lost" in wisp("report", "syscalls", made.path).stderr
    assert "1 gap" in ask("syscalls", made.path)["warnings"][0]


def test_a_count_of_losses_that_steps_back_is_not_counted_twice(wisp, made):
    for time, lost in enumerate([0, 50, 10, 20, 60]):
        made.lost[0] = lost
        made(time, "tick")
        made.flush()
    assert wisp.summary(made.path)["lost"] == 60


def test_follow_keeps_order_passes_idle_cpus_and_marks_the_late(wisp, tmp):
    viewer = wisp.spawn(WISP, "view", "--follow", "--json", "--margin=2s", tmp / "live")
    made = MadeTrace(tmp / "live" / "kernel")

    def next_event():
        event = json.loads(viewer.stdout.readline())
        return event["name"], event.get("late", False)

    made(20, "second", 0)
    made.flush()
    made(10, "first", 1)
    made.flush()
    assert [next_event(), next_event()] == [("first", False), ("second", False)]
    made(15, "straggler", 1)
    made(30, "third", 0)
    whole = made.packet(0)
    made.flush()
    with open(made.path / "channel_0", "ab", buffering=0) as stream:
        stream.write(whole[:-3])
        assert next_event() == ("straggler", True)
        stream.write(whole[-3:])
    viewer.send_signal(signal.SIGINT)
    assert next_event() == ("third", False)
    assert wait_until(lambda: viewer.poll() is not None, "it ends") and viewer.returncode == 0


@pytest.mark.parametrize("host", ["a", "a-much-longer-name"])
def test_follow_outlasts_a_preamble_that_is_written_anew(wisp, tmp, host):
    made = MadeTrace(tmp / "live")
    made(10, "before")
    viewer = wisp.spawn(WISP, "view", "--follow", "--json", "--margin=1ms", made.flush())
    assert json.loads(viewer.stdout.readline())["name"] == "before"
    metadata = made.path / "metadata"
    (tmp / "anew").write_text(metadata.read_text().replace('"alpha"', f'"{host}"'))
    (tmp / "anew").replace(metadata)
    made(20, "after")
    made.flush()
    assert json.loads(viewer.stdout.readline())["name"] == "after"


def test_ten_times_the_trace_takes_the_same_memory(tmp):
    def peak(trace, *command):
        return int(run("sh", "-c", 'env time -f %M "$@" >/dev/null', "sh", WISP, *command,
                       trace).stderr)

    short, long = (write_long_trace(MadeTrace(tmp / str(size)), size) for size in (20, 200))
    for command in (["view"], ["report", "syscalls"], ["export", "--format=csv"]):
        assert peak(long, *command) < 1.25 * peak(short, *command)


def test_long_work_shows_progress_on_a_terminal(wisp, made):
    terminal, other_end = os.openpty()
    viewer = wisp.spawn(WISP, "view", write_long_trace(made, 50), stderr=other_end)
    while not select.select([terminal], [], [], 0.05)[0]:
        assert viewer.stdout.read(200_000), "it ended with no bar"
    assert re.match(rb"\rreading \[#* +\] +\d+% of ", os.read(terminal, 100))
    os.close(terminal)
    os.close(other_end)
