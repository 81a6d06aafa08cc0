"""A trace says what was being recorded when, and which processes are wisp's own."""
import json
import os
from pathlib import Path

import bt2

import judge
from harness import WISP, run
from writers import WRITER, Writer, as_root, begin, daemon_pid, kill_daemon

EVERYTHING = {"events": "*"}


def environment(folder):
    """As babeltrace2 reads it, of the one sub-trace under `folder`."""
    metadata, = folder.rglob("metadata")
    message = next(iter(bt2.TraceCollectionMessageIterator(str(metadata.parent))))
    return message.stream.trace.environment


def periods(folder):
    found = json.loads(str(environment(folder)["coverage"]))
    assert [each["from"] for each in found] == sorted(each["from"] for each in found)
    return found


def rules(folder):
    return [each["rules"] for each in periods(folder)]


def test_rules_filters_and_a_pause_are_stored_with_their_times(wisp):
    trace = begin(wisp, event=("test:*", "--exclude", "test:other"))
    writer = Writer(wisp).do("fire 1")
    wisp("enable-event", "-u", "shop:*", "--filter", 'item == "t\\"ea"')
    writer.do("fire 1")
    wisp("stop")
    wisp("start")
    writer.do("fire 1")
    wisp("enable-event", "-u", "log:*", "--loglevel", "err")
    wisp("disable-event", "-u", "shop:*")
    writer.do("fire 1")
    wisp("destroy")
    test = {"events": "!test:other test:*"}
    shop = {"events": "shop:*", "filter": 'item == "t\\"ea"'}
    log = {"events": "log:*", "filter": "$loglevel >= 0 && $loglevel <= 3"}
    assert rules(trace) == [[test], [test, shop], [], [test, shop], [test, shop, log], [test, log]]
    starts = [each["from"] for each in periods(trace)]
    assert [sum(start <= message.default_clock_snapshot.value for start in starts) - 1
            for message in judge.messages(trace)] == [0, 1, 3, 5]
    assert wisp.summary(trace)["events"] == 4


def test_no_event_is_missing_from_a_period_that_claims_it(wisp):
    trace = begin(wisp, "--subbuf-size", "1M", "--num-subbuf", 16, event=("web:*",))
    writer = Writer(wisp)
    writer.send("\n".join(f"request {number}" for number in range(3000)))
    for _ in range(5):
        wisp("stop")
        wisp("start")
    for _ in range(3000):
        writer.wait()
    writer.do("request 3000")
    wisp("destroy")
    starts = [each["from"] for each in periods(trace)]
    seen = [(int(message.event.payload_field["micros"]),
             sum(start <= message.default_clock_snapshot.value for start in starts) - 1)
            for message in judge.messages(trace)]
    for (number, period), (following, next_period) in zip(seen, seen[1:]):
        assert following == number + 1 or period != next_period or period % 2


def test_the_last_stop_leaves_the_metadata_alone(wisp):
    trace = begin(wisp)
    Writer(wisp).do("fire 1")
    wisp("status")
    metadata, = trace.rglob("metadata")
    with metadata.open() as before:
        wisp("destroy")
        assert os.fstat(before.fileno()).st_nlink == 1
    assert rules(trace) == [[EVERYTHING]]


def test_a_tracker_is_stored_with_the_processes_that_it_matched(wisp):
    trace = begin(wisp)
    one, other = Writer(wisp).do("fire 1"), Writer(wisp).do("fire 1")
    wisp("track", "-u", f"--vpid={one.pid}")
    wisp("track", "-u", f"--vpid={other.pid}")
    wisp("track", "-u", "--vpid", "--all")
    wisp("track", "-u", f"--vuid={os.getuid()}")
    wisp("destroy")
    *by_pid, by_user = periods(trace)
    assert [(each.get("track"), sorted(each.get("processes", [])), each.get("children"))
            for each in by_pid] == [
        (None, [], None), ({"vpid": [one.pid]}, [one.pid], False),
        ({"vpid": [one.pid, other.pid]}, sorted([one.pid, other.pid]), False), (None, [], None)]
    assert by_user["children"] and {one.pid, other.pid} <= set(by_user["processes"])


def test_a_chunk_starts_with_the_period_that_goes_on(wisp):
    trace = begin(wisp, event=("web:*",))
    wisp("enable-event", "-u", "test:*")
    writer = Writer(wisp).do("fire 1")
    wisp("rotate")
    wisp("regenerate", "metadata")
    writer.do("fire 1")
    wisp("destroy")
    first, second = sorted(trace.glob("archives/*"), key=lambda chunk: chunk.name[-1])
    assert len(periods(first)) == 2 and periods(second) == periods(first)[1:]


def test_a_snapshot_has_the_past_and_the_oldest_periods_are_merged(wisp):
    trace = begin(wisp, create=("--snapshot",))
    Writer(wisp).do("fire 1")
    for _ in range(130):
        wisp("stop")
        wisp("start")
    wisp("snapshot", "record")
    found = rules(trace)
    assert (len(found), found[0], found[-2:]) == (256, [], [[], [EVERYTHING]])


def test_recovered_events_keep_their_coverage(wisp):
    trace = begin(wisp, event=("test:*", "--filter", "number > 0"))
    daemon = wisp.json("daemon", "status")
    writer = Writer(wisp).do("fire 2")
    kill_daemon(wisp)
    writer.do("fire 2")
    wisp("recover")
    recovered, = trace.glob("recovered-*")
    assert rules(recovered) == [[{"events": "test:*", "filter": "number > 0"}]]
    assert environment(recovered)["tracer_pids"] == str(daemon["pid"])
    assert not list(Path(daemon["folder"]).glob("coverage-*"))


@as_root
def test_a_probe_that_is_added_later_is_not_claimed_for_the_time_before(wisp, tmp):
    trace, copy = tmp / "trace", tmp / "writer"
    run("cp", WRITER, copy)
    wisp("create", "s", "-o", trace)
    wisp("enable-event", "-k", "first", f"--userspace-probe={copy}:main")
    wisp("start")
    wisp("enable-event", "-k", "second", f"--userspace-probe={copy}:fire")
    wisp("disable-event", "-k", "first")
    wisp.run(copy, 1)
    wisp("destroy")
    assert rules(trace / "probes") == [[{"events": "!second *"}], [EVERYTHING],
                                       [{"events": "second"}]]


def test_record_lists_wisps_own_processes(wisp, tmp):
    record = wisp.spawn(WISP, "record", "-u", "test:*", "-o", tmp / "trace", "--", WRITER)
    print("fire 1", file=record.stdin, flush=True)
    command = record.stdout.readline().strip()
    children = Path(f"/proc/{record.pid}/task/{record.pid}/children").read_text().split()
    own = {str(daemon_pid(wisp)), str(record.pid), *children} - {command}
    record.communicate()
    found = environment(tmp / "trace")
    assert set(str(found["tracer_pids"]).split(",")) == own and len(own) == 3
    assert found["tracer_pid_ns"] == os.stat("/proc/self/ns/pid").st_ino
