"""Exports hold the same events as `view`, and other programs read them."""
import csv
import json
import re
import shutil
from collections import Counter

import pytest

from harness import BUILD, ROOT, run
from read.made import by, row
from read.story import NAMES, Story, tell_everything, tell_files, tell_scheduling


def test_json_lines_are_what_view_prints(wisp, made, tmp):
    wisp("export", tell_everything(made), "-o", tmp / "all.jsonl")
    assert (tmp / "all.jsonl").read_text() == wisp("view", "--json", made.path).stdout


def test_csv_has_every_field_and_no_formula(wisp, made, tmp):
    texts = ["=1+1", "+x", " -x", "@x", "\tx", 'a,"b"\nc', "plain"]
    for time, text in enumerate(texts):
        made(time, "note", 0, by(4), name=text, amount=-time, parts=[1, 2])
    made(9, "=other", 1, ratio=0.25)
    wisp("export", "--format", "csv", made.flush(), "-o", tmp / "out")
    with open(tmp / "out", newline="") as table:
        *notes, other = csv.DictReader(table)
    assert [note["field_name"] for note in notes] == ["'" + t for t in texts[:5]] + texts[5:]
    assert row(notes, amount="-6", context_tid="4", parts="[1,2]", ratio="", name="note")
    assert (other["name"], other["ratio"], other["cpu"]) == ("'=other", "0.25", "1")


def test_perfetto_has_slices_that_nest_tracks_and_counters(wisp, made):
    records = json.loads(wisp("export", "-f", "perfetto", tell_everything(made)).stdout)
    records = records["traceEvents"]
    names = {(r["pid"], r["tid"]): r["args"]["name"] for r in records if r["name"] == "thread_name"}
    assert {"CPU 0", "client", "client state", NAMES[30]} <= set(names.values())
    depths = Counter()
    for record in records:
        track = record["pid"], record["tid"]
        depths[track] += {"B": 1, "E": -1}.get(record["ph"], 0)
        assert depths[track] >= 0 and track in names
    assert sum(depths.values()) == 1, "only the script's main is unfinished"
    assert row(records, ph="X", name="disk", ts=505_000, dur=20_000)["args"]["woken_by"] == "disk"
    assert row(records, ph="B", name="fsync")["args"]["fd"] == 9
    assert [r["args"]["value"] for r in records if r["ph"] == "C"] == [0, 25, 50, 75]


def test_perfetto_has_the_exits_that_a_filter_picks(wisp, made):
    records = json.loads(wisp("export", "-f", "perfetto", "--filter=ret < 0",
                              tell_files(Story(made))).stdout)["traceEvents"]
    assert [r["name"] for r in records if r["ph"] == "i"] == [
        "syscall_exit_openat", "syscall_exit_execve"]


def test_unknown_formats_are_refused(wisp, made):
    assert "did you mean 'perfetto'" in wisp.refuses("export", "--format", "perfeto", made.path)
    assert "--format is missing" in wisp.refuses("export", made.path)


@pytest.fixture(scope="module")
def duckdb():
    own = BUILD / "duckdb/bin/duckdb"
    if not shutil.which("duckdb") and not own.exists():
        if not shutil.which("micromamba"):
            pytest.skip("neither duckdb nor micromamba, which would install it, is on PATH")
        run("micromamba", "create", "-y", "-q", "-p", BUILD / "duckdb", "--override-channels",
            "-c", "conda-forge", "duckdb-cli", timeout=900)
    return shutil.which("duckdb") or own


def test_the_duckdb_recipe_in_the_manual(wisp, ask, made, tmp, duckdb):
    recipe, = re.findall(r"```sql\n(.*?)```", (ROOT / "doc/export.md").read_text(), re.DOTALL)
    wisp("export", tell_scheduling(Story(made)), "-o", tmp / "events.jsonl")
    found = json.loads(run(duckdb, "-json", "-c", recipe, cwd=tmp).stdout)
    assert [(r["call"], r["calls"], int(r["total_ns"])) for r in found] == [
        (r["name"], r["calls"], r["total_ns"]) for r in ask("syscalls", made.path)["calls"]]
    wisp("export", made.path, "-o", tmp / "events.csv")
    assert run(duckdb, "-csv", "-noheader", "-c", "SELECT sum(next_tid) FROM 'events.csv'",
               cwd=tmp).stdout == "90\n"
