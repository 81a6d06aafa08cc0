"""Reports on real recordings of programs."""
import os
import re
from pathlib import Path

import pytest

from harness import LIBRARY, WISP, program, run
from read.made import MS, babeltrace_events, flattened, row

WORKLOAD = program("known_answers")
SCRIPTS = Path(__file__).parent / "scripts"
TOP_LEVELS = ("<module>", "{main}")
needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="uprobes and sampling need root")


@pytest.fixture
def record(wisp, ask, tmp):
    """Records for a report, and gives the command's output and the report."""
    def record(report, *command):
        done = wisp("record", "--for", report, "-o", tmp / "trace", "--", *command)
        answer = ask(report, tmp / "trace")
        assert not answer["warnings"]
        return done.stdout, answer
    return record


def test_view_reads_a_recording_as_babeltrace_does(wisp, tmp):
    wisp("record", "--with", "malloc", "-o", tmp / "trace", "--", WORKLOAD, "allocations")
    ours = [flattened(event) for event in wisp.events(tmp / "trace")]
    assert len(ours) >= 150 and ours == list(babeltrace_events(tmp / "trace"))
    assert wisp("view").stdout == wisp("view", tmp / "trace").stdout


def test_memory_by_stack(record):
    _, answer = record("memory", WORKLOAD, "allocations")

    def total(function, key):
        return sum(each[key] for each in answer["stacks"] if function in (each["stack"] or []))

    assert total("leak", "allocated_bytes") == total("leak", "unfreed_bytes") == 30 * 1000
    assert [total("churn", f"{kind}_bytes") for kind in ("allocated", "mapped", "unfreed")] == [
        30 * 5000, 30 * 65536, 0]


def test_locks_name_the_holder(record):
    address, answer = record("locks", WORKLOAD, "hog")
    lock = row(answer["locks"], lock=int(address, 16), acquisitions=2, contended=1,
               holder="known_answers")
    assert lock["max_hold_ns"] >= 100 * MS and lock["wait_ns"] >= 100 * MS
    assert answer["worst"][0]["name"] == "waiter"


def test_calltime_in_c(record):
    functions = record("calltime", WORKLOAD, "calls")[1]["functions"]
    assert {each["name"]: each["calls"] for each in functions} == {
        "main": 1, "calls": 1, "fibonacci": 109, "land": 1, "jump": 1, "nap": 1}
    assert row(functions, name="main")["inclusive_ns"] == sum(f["exclusive_ns"] for f in functions)


@needs_root
@pytest.mark.parametrize("command, more", [
    (["/usr/bin/python3", "-S", SCRIPTS / "shop.py"], {"reserve": 4, "shelves": 1}),
    (["php", SCRIPTS / "shop.php"], {"Store::reserve": 4}),
], ids=["python", "php"])
def test_calltime_in_scripts(record, command, more):
    functions = [each for each in record("calltime", *command)[1]["functions"]
                 if each["file"] == str(command[-1]) and each["name"] not in TOP_LEVELS]
    assert {each["name"]: each["calls"] for each in functions} == {
        "main": 1, "ackermann": 27, "rest": 4, "relay": 4, "refuse": 4, **more}
    assert row(functions, name="rest")["inclusive_ns"] >= 120 * MS
    assert row(functions, name="main")["inclusive_ns"] == sum(f["exclusive_ns"] for f in functions)


@needs_root
def test_calltime_by_php_request(record, ask, tmp):
    requests = record("calltime", "php", SCRIPTS / "shop.php")[1]["requests"]
    assert row(requests, uri=str(SCRIPTS / "shop.php"), count=1, calls=45)["total_ns"] >= 120 * MS
    assert not ask("calltime", tmp / "trace", "--request=/other*")["functions"]


@needs_root
def test_memory_by_python_function(record):
    _, answer = record("memory", "/usr/bin/python3", "-S", SCRIPTS / "shop.py")
    assert row(answer["functions"], name="reserve")["mapped_bytes"] == 4 * (5 << 20)


@needs_root
@pytest.mark.alone
def test_oncpu_agrees_with_perf(record, tmp):
    functions = record("oncpu", WORKLOAD, "profile")[1]["functions"]
    assert row(functions, name="heavy")["total_share"] == pytest.approx(0.75, abs=0.15)
    assert row(functions, name="light")["total_share"] == pytest.approx(0.25, abs=0.15)
    run("perf", "record", "-N", "-e", "cpu-clock", "-F", "499", "-o", tmp / "perf", WORKLOAD,
        "profile")
    share, name = re.search(r"([\d.]+)%\s+\[.\] (\w+)", run(
        "perf", "report", "--stdio", "--sort=symbol", "-i", tmp / "perf").stdout).groups()
    assert functions[0]["name"] == name
    assert functions[0]["self_share"] == pytest.approx(float(share) / 100, abs=0.15)


def test_follow_shows_a_live_session_and_ends_with_it(wisp, tmp):
    wisp("create", "shop", "--live", "-o", tmp / "trace")
    wisp("enable-event", "-u", "job:*")
    wisp("start")
    viewer = wisp.spawn(WISP, "view", "--follow", "shop")
    for then in ("rotate", "clear", "stop"):
        wisp.run(WORKLOAD, "jobs", env={"LD_PRELOAD": str(LIBRARY)})
        assert all(" job:" in viewer.stdout.readline() for _ in range(80))
        wisp(then)
    assert wisp("view", "-e", "babeltrace2 --no-delta", "shop").stdout.count(" job:") == 160
    wisp("destroy")
    assert viewer.stdout.read() == "" and viewer.wait() == 0
