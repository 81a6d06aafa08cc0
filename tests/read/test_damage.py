"""A truncated or corrupt trace gives all that is readable, then the place of the damage."""
import json
import os
import random
import re
import subprocess

import pytest

from harness import WISP, run
from read.made import HEADER, by
from read.story import tell_everything

PACKETS, EACH = 4, 5


@pytest.fixture
def stream(made):
    for number in range(PACKETS * EACH):
        made(number, "note", 0, number=number + 100, text="some words")
        if number % EACH == EACH - 1:
            made.flush()
    return made.path / "channel_0"


def read(wisp, stream):
    done = wisp("view", "--json", stream.parent, status=None)
    numbers = [json.loads(line)["fields"]["number"] - 100 for line in done.stdout.splitlines()]
    places = re.findall(r"'(\S+)' is damaged at offset (\d+)", done.stderr)
    assert done.returncode == bool(places)
    return numbers, [(path, int(offset)) for path, offset in places]


def test_every_truncation_keeps_every_whole_event(wisp, stream):
    whole = stream.read_bytes()
    ends = [match.end() for match in re.finditer(b"some words\0", whole)]
    for size in range(len(whole) // 2, len(whole)):
        stream.write_bytes(whole[:size])
        numbers, places = read(wisp, stream)
        assert numbers == list(range(sum(end <= size for end in ends)))
        if size % (len(whole) // PACKETS):
            (path, offset), = places
            assert path == str(stream) and size - HEADER.size <= offset <= size


@pytest.mark.parametrize("where, kept", [(0, 0), (20, 0), (48, 0), (HEADER.size + 2, 0),
                                         (HEADER.size + 12 + 19, 1)])
def test_damage_costs_only_its_packet(wisp, stream, where, kept):
    damaged = bytearray(stream.read_bytes())
    start = len(damaged) // PACKETS
    damaged[start + where:start + where + 2] = b"\x77\x77"
    stream.write_bytes(damaged)
    numbers, ((_, offset), ) = read(wisp, stream)
    assert numbers == [*range(EACH + kept), *range(2 * EACH, PACKETS * EACH)]
    assert start <= offset <= start + where
    assert wisp.json("report", "summary", stream.parent, status=1)["damage"][0]["offset"] == offset


def test_cut_metadata_keeps_the_events_before_the_cut(wisp, made, stream):
    size = (made.path / "metadata").stat().st_size
    made(99, "later", 1, number=0)
    made.flush()
    os.truncate(made.path / "metadata", size + 30)
    numbers, places = read(wisp, stream)
    assert len(numbers) == PACKETS * EACH and places[0] == (str(made.path / "metadata"), size)


def test_a_file_that_shrinks_under_the_reader(wisp, made):
    for number in range(30000):
        made(number, "note", 0, by(1), number=number)
    viewer = wisp.spawn(WISP, "view", made.flush(), stderr=subprocess.PIPE)
    viewer.stdout.readline()
    os.truncate(made.path / "channel_0", 0)
    _, errors = viewer.communicate()
    assert viewer.returncode == 1 and "channel_0' is damaged" in errors


@pytest.mark.parametrize("text", [
    "struct {" * 100000,
    "typealias struct { } := t0;" + "".join(
        f"typealias struct {{ t{n} a; t{n} b; t{n} c; }} := t{n + 1};" for n in range(60)),
    'event { name = "x"; id = 4000000000; };',
    'event { name = "x"; id = 9; fields := struct { u64 a[4000000000][4000000000]; u32 b%s; }; };'
    % ("[1]" * 50),
], ids=["deep", "doubling", "id", "arrays"])
def test_metadata_past_the_limits_is_refused_quickly(wisp, made, stream, text):
    made.declare(text)
    numbers, places = read(wisp, stream)
    assert len(numbers) == PACKETS * EACH and places[0][0].endswith("metadata")


def test_random_corruption_never_crashes_or_hangs(made, tmp):
    files = {path: path.read_bytes() for path in sorted(tell_everything(made).iterdir())}
    chance = random.Random(7)
    commands = [("view", ), ("report", "summary", "-o", tmp / "page.html"),
                ("export", "--format", "perfetto"), ("export", "--format", "csv"),
                ("report", "latency", "--from", "*", "--to", "sched*"),
                ("report", "agg", "--by", "stack,ptr", "--of", "size", "--histogram")]
    for _ in range(int(os.environ.get("WISP_CORRUPTIONS", 60))):
        path, content = chance.choice(list(files.items()))
        damaged = bytearray(content)
        for _ in range(chance.choice([1, 3, 20])):
            damaged[chance.randrange(len(damaged))] = chance.choice([0, 255, chance.randrange(256)])
        path.write_bytes(damaged)
        for command in commands:
            done = run(WISP, *command, made.path, status=None)
            assert done.returncode in (0, 1), (command, done.stderr)
            assert all(line.startswith("wisp: ") for line in done.stderr.splitlines()), done.stderr
        path.write_bytes(content)


def test_a_recording_that_was_cut_off_is_a_gap_not_damage(wisp, stream):
    (stream.parent / ".recording").touch()
    os.truncate(stream, stream.stat().st_size - 1)
    summary = wisp.summary(stream.parent)
    assert (summary["events"], summary["gaps"], summary["damaged"]) == (PACKETS * EACH - 1, 1, 0)
    assert "'wisp recover'" in wisp("view", stream.parent).stderr
