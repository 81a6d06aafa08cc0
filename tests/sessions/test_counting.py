"""Counting a program's probes at the source, judged by what the test itself sent."""
import random
from collections import Counter, defaultdict

import pytest

import judge
from harness import WISP, program, wait_until
from writers import (PRELOAD, WRITER, Writer, as_root, both_paths, frozen_daemon, kill_daemon)

JOBS = (program("known_answers"), "jobs")
MS = 1_000_000


def count(wisp, *options, create=(), channel=()):
    trace = wisp.home / "trace"
    wisp("create", "s", "-o", trace, *create)
    if channel:
        wisp("enable-channel", "-u", "counts", *channel)
    wisp("enable-event", "-u", "--count", *options)
    wisp("start")
    return trace


def groups(wisp, trace, *options):
    return wisp.json("report", "agg", trace, *options)["groups"]


def hits(wisp, trace):
    return sum(group["count"] for group in groups(wisp, trace))


@both_paths
def test_figures_equal_those_of_the_values_sent(wisp, path):
    trace = count(wisp, "shop:order", "--by", "item", "--of", "qty", "--histogram")
    chance, sent, writer = random.Random(1), defaultdict(list), Writer(wisp, path)
    for number in range(3000):
        item = "x" * chance.choice([1, 7, 8, 9, 127])
        sent[item].append(chance.getrandbits(chance.randint(1, 32)))
        writer.do(f"order {number} {sent[item][-1]} {item}")
        if number % 1000 == 0:
            wisp("rotate")
    wisp("destroy")
    answer = wisp.json("report", "agg", trace, "--by", "item", "--of", "qty", "--histogram")
    assert {group["item"]: (group["count"], group["sum"], group["min"], group["max"])
            for group in answer["groups"]} == {
        item: (len(values), sum(values), min(values), max(values)) for item, values in sent.items()}
    for group, histogram in zip(answer["groups"], answer["histograms"]):
        assert {bar["from"]: bar["count"] for bar in histogram["buckets"] if bar["count"]} == \
            Counter(1 << value.bit_length() >> 1 for value in sent[group["item"]])


@both_paths
def test_threads_that_share_cpus_are_counted_exactly_in_a_few_rows(wisp, path):
    trace = count(wisp, "test:count", "--by", "writer", "--of", "number")
    wisp.run(WRITER, 300_000, 6, env={**PRELOAD, **path})
    wisp("destroy")
    assert [(group["count"], group["sum"])
            for group in groups(wisp, trace, "--by", "writer", "--of", "number")] == \
        [(300_000, sum(range(300_000)))] * 6
    assert judge.count(trace) < 5000


def test_a_full_map_counts_what_it_could_not_hold(wisp):
    trace = count(wisp, "test:count", "--by", "number", channel=("--subbuf-size", "4k"))
    writer = Writer(wisp).do("fire 1")
    with frozen_daemon(wisp):
        writer.do("fire 50000")
    writer.do("fire 1")
    lost = wisp.json("destroy")["lost"]
    assert lost > 0 and hits(wisp, trace) + lost == 50_002
    assert wisp.summary(trace)["lost"] == lost


def test_a_filter_picks_what_is_counted_and_other_channels_still_record(wisp):
    trace = count(wisp, "test:count", "--filter", "number < 30")
    wisp("enable-event", "-u", "test:count", "--filter", "number < 5")
    wisp.run(WRITER, 100, env=PRELOAD)
    wisp("disable-event", "-u", "--count", "test:count")
    wisp.run(WRITER, 100, env=PRELOAD)
    wisp("destroy")
    assert groups(wisp, trace, "--event", "count:test:count") == [
        {"event": "test:count", "count": 30}]
    assert groups(wisp, trace) == [{"event": "test:count", "count": 10}]


def test_two_rules_for_one_event_do_not_double_a_report(wisp):
    trace = count(wisp, "test:count", "--by", "writer")
    wisp("enable-event", "-u", "test:count", "--count", "--by", "procname")
    wisp.run(WRITER, 100, 2, env=PRELOAD)
    wisp("destroy")
    assert hits(wisp, trace) == 200
    assert groups(wisp, trace, "--by", "procname") == [{"procname": "writer", "count": 200}]
    assert "not with all of these" in wisp.refuses("report", "agg", trace, "--by", "number")


def test_a_flight_recorders_snapshot_has_the_counts(wisp):
    trace = count(wisp, "test:count", create=("--snapshot",))
    wisp.run(WRITER, 1000, env=PRELOAD)
    wisp("snapshot", "record")
    assert hits(wisp, trace) == 1000


@pytest.mark.parametrize("pairing", [(), ("--pair", "id")])
def test_one_probe_is_timed_against_another(wisp, tmp, pairing):
    wisp("record", "-o", tmp / "trace", "-u", "job:end", "--count", "--from", "job:begin", *pairing,
         "--", *JOBS)
    times, = groups(wisp, tmp / "trace", "--of", "duration")
    assert times["count"] == 40 and times["min"] < 300 * MS <= times["max"] <= times["sum"]


def test_a_saved_session_counts_as_before(wisp, tmp):
    trace = count(wisp, "job:end", "--from", "job:begin", "--by", "id", "--histogram")
    before = wisp.json("status")["channels"][0]["rules"]
    wisp("save", "s", "-o", tmp / "saved")
    wisp("destroy")
    wisp("load", "-i", tmp / "saved", "--override-url", f"file://{trace}-again")
    assert wisp.json("status", "s")["channels"][0]["rules"] == before


def test_recovery_keeps_the_rows_and_takes_no_cell_for_an_event(wisp):
    trace = count(wisp, "test:count")
    writer = Writer(wisp).do("fire 10")
    wait_until(lambda: wisp.json("status")["events"], "a row is stored")
    with frozen_daemon(wisp) as daemon:
        writer.do("fire 10")
        kill_daemon(wisp, daemon)
    wisp("recover")
    assert {event["name"] for event in wisp.events(trace)} == {"count:test:count"}
    assert hits(wisp, trace) == 10 and wisp.summary(trace)["gaps"]


@pytest.mark.parametrize("options, words", [
    (("--by", "item"), "go with --count"),
    (("--count", "--histogram"), "name its field with --of"),
    (("--count", "--by", "item,item"), "twice"),
    (("--count", "--by", ",".join("abcdefghi")), "at most 8"),
    (("--count", "--from", "sched_switch"), "cannot be timed against"),
    (("--count", "-c", "channel0"), "records its events"),
])
def test_a_count_that_makes_no_sense_is_refused(wisp, options, words):
    wisp("create", "s", "--no-output")
    wisp("enable-event", "-u", "web:done")
    assert words in wisp.refuses("enable-event", "-u", "shop:order", *options)


def test_a_key_that_the_event_lacks_is_reported(wisp, tmp):
    done = wisp("record", "-o", tmp / "trace", "-u", "test:count", "--count", "--by", "nunber",
                "--", WRITER, 3)
    assert "counts nothing" in done.stderr and "nunber" in done.stderr


@as_root
def test_a_function_is_counted_and_timed_through_uprobes(wisp, tmp):
    wisp("record", "-o", tmp / "trace", "-e", "uprobe:libc.so.6:getppid", "--count", "--by",
         "procname", "--of", "duration", "--", "/usr/bin/python3", "-c",
         "import os\nfor _ in range(500): os.getppid()")
    times, = groups(wisp, tmp / "trace", "--by", "procname", "--of", "duration")
    assert (times["procname"], times["count"]) == ("python3", 500) and times["min"] > 0


@pytest.mark.parametrize("way", ["--count", "--events"])
def test_watch_gives_the_same_answers_from_counts_as_from_events(wisp, way):
    answer = wisp.json("watch", "agg", way, "--event", "test:count", "--by", "writer", "--of",
                       "number", "--filter", "number >= 10", "--", WRITER, 100, 2)
    assert sorted((group["writer"], group["count"], group["sum"]) for group in answer["groups"]) \
        == [(writer, 90, sum(range(10, 100))) for writer in range(2)]
    answer = wisp.json("watch", "latency", way, "--from", "job:begin", "--to", "job:end", "--by",
                       "id", "--", *JOBS)
    assert (answer["latency"]["count"], answer["unfinished"], answer["unmatched"]) == (40, 0, 0)
    assert answer["worst"][0]["duration_ns"] >= 300 * MS


def test_watch_says_when_it_cannot_count(wisp):
    assert "needs each event" in wisp.refuses("watch", "agg", "--count", "--by", "stack", "--",
                                              WISP, "version")


@pytest.mark.parametrize("options, count", [
    (("-u", "test:count"), 100),
    (("-u", "test:count,test:*,*:count"), 100),
    (("-u", "test:count", "--filter", "number < 10"), 10),
    (("--filter", "number < 10"), 10),
    (("--filter", "vpid > 0"), 100),
])
def test_watch_counts_each_hit_once_and_filters_all(wisp, options, count):
    assert wisp.json("watch", "agg", *options, "--", WRITER, 100)["groups"] == [
        {"event": "test:count", "count": count}]


def test_watch_takes_no_pair_twice_beside_a_helper(wisp):
    answer = wisp.json("watch", "latency", "--with", "locks", "--from", "job:begin", "--to",
                       "job:end", "--", *JOBS)
    assert answer["latency"]["count"] == 40


def test_two_rules_time_the_same_pair(wisp):
    trace = count(wisp, "job:end", "--from", "job:begin", "--by", "id")
    wisp("enable-event", "-u", "job:end", "--count", "--from", "job:begin", "--by", "procname")
    wisp.run(*JOBS, env=PRELOAD)
    wisp("destroy")
    for key in "id", "procname":
        assert sum(group["count"] for group in groups(wisp, trace, "--by", key)) == 40
