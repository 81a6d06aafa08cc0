"""Counters in sessions, beside other events."""
import json
import subprocess

import pytest

from harness import WISP, run, wait_until


def counters(wisp, trace, group):
    return [event for event in wisp.events(trace) if event["name"] == f"counters:{group}"]


def samples_so_far(wisp, trace, group="sample"):
    wisp("status")  # which flushes
    return wisp.summary(trace)["by_event"].get(f"counters:{group}", 0)


def test_record_takes_counters_until_the_command_ends(wisp, tmp):
    wisp("record", "-o", tmp / "trace", "--counters=100ms", "--", "sh", "-c",
         f"date +%s%N >{tmp}/times; sleep 0.35; date +%s%N >>{tmp}/times")
    begin, end = map(int, (tmp / "times").read_text().split())
    samples = counters(wisp, tmp / "trace", "sample")
    covered = sum(sample["fields"]["interval_seconds"] for sample in samples)
    margin = 25e6  # a last interval under 20 ms is not sampled
    assert samples[-1]["time"] - covered * 1e9 - margin < begin < end < samples[-1]["time"] + margin
    assert run("babeltrace2", tmp / "trace").stdout.count(" counters:sample: ") == len(samples)
    replayed = wisp("monitor", "--read", tmp / "trace", "--json").stdout.splitlines()
    assert [json.loads(line)["time"] for line in replayed] == [each["time"] for each in samples]


def test_the_shortest_command_still_gets_a_sample(wisp, tmp):
    wisp("record", "-o", tmp / "trace", "--counters", "true")
    assert counters(wisp, tmp / "trace", "memory")[0]["fields"]["size_bytes"] > 0


def test_a_trace_of_counters_alone_lists_its_streams_and_is_never_overwritten(wisp, tmp):
    wisp("record", "-o", tmp / "trace", "--counters", "true")
    assert (tmp / "trace/counters/.streams").exists()
    assert "already has a trace" in wisp("create", "again", "-o", tmp / "trace", status=1).stderr


def test_counters_reach_the_html_page_and_perfetto(wisp, tmp):
    wisp("record", "-o", tmp / "trace", "--counters=100ms", "--", "sleep", "0.3")
    wisp("report", "summary", tmp / "trace", "-o", tmp / "page.html")
    wisp("export", "--format", "perfetto", tmp / "trace", "-o", tmp / "perfetto")
    for output in ("page.html", "perfetto"):
        assert b"busy_percent" in (tmp / output).read_bytes()


def test_a_running_session_gains_and_loses_groups(wisp, tmp):
    wisp("create", "machine", "-o", tmp / "trace")
    wisp("enable-event", "--counters=100ms,memory")
    wisp("start")
    wait_until(lambda: samples_so_far(wisp, tmp / "trace", "memory"), "memory is sampled")
    wisp("enable-event", "--counters=s*p")
    wait_until(lambda: samples_so_far(wisp, tmp / "trace", "swap"), "swap is sampled")
    wisp("disable-event", "--counters")
    before = samples_so_far(wisp, tmp / "trace")
    wisp("destroy")
    found = wisp.summary(tmp / "trace")["by_event"]
    assert set(found) == {"counters:sample", "counters:memory", "counters:swap"}
    assert found["counters:sample"] == found["counters:memory"] == before


def test_a_filter_keeps_the_rows_that_match(wisp, plant, tmp):
    child = plant("chosen one", "leak", 20)
    wisp("create", "machine", "-o", tmp / "trace")
    wisp("enable-event", "--counters=100ms", "--filter", 'comm == "chosen*" && files >= 19.5')
    wisp("start")
    wait_until(lambda: samples_so_far(wisp, tmp / "trace", "process"), "the process is sampled")
    wisp("destroy")
    assert {(event["name"], event["fields"]["pid"]) for event in wisp.events(tmp / "trace")} \
        == {("counters:process", child.pid)}


def test_a_filter_that_nothing_passed_is_named(wisp, tmp):
    wisp("create", "machine", "-o", tmp / "trace")
    wisp("enable-event", "--counters=cpu", "--filter", "busy > 200")
    wisp("start")
    done = wisp("stop")
    assert "no counter has passed the filter 'busy > 200'" in done.stderr


@pytest.mark.parametrize("options, words", [
    (["--counters=50ms"], "'50ms' is out of range"), (["--counters=disks"], "did you mean 'disk'"),
    (["--counters=cpu", "--filter", "busy_percnt > 1"], "did you mean 'busy_percent'")])
def test_a_bad_rule_is_refused_at_once(wisp, tmp, options, words):
    wisp("create", "machine", "-o", tmp / "trace")
    assert words in wisp.refuses("enable-event", *options)


@pytest.fixture
def flight(wisp, tmp):
    """A flight recorder with a sample in it. Call it to wait for a snapshot's events."""
    def snapshot():
        done = wisp("view", "--json", tmp / "flight", status=None)
        return done.returncode == 0 and "counters:memory" in done.stdout

    wisp("create", "flight", "--snapshot", "-o", tmp / "flight")
    wisp("enable-event", "--counters=100ms,memory")
    wisp("start")
    return lambda: wait_until(snapshot, "a snapshot holds counters")


def test_the_monitors_threshold_takes_a_snapshot(wisp, fake, flight, tmp):
    monitor = wisp.spawn(WISP, "monitor", "--root", fake.root, "-i", "100ms", "--json", "--when",
                         "memory.used>95", "--snapshot", "flight", stderr=subprocess.PIPE)
    for _ in range(3):
        monitor.stdout.readline()
    assert not list(tmp.glob("flight/*/counters"))
    fake.write({"proc/meminfo": "MemTotal: 1000 kB\nMemAvailable: 10 kB\n"})
    assert "memory.used>95 fired: 99%" in monitor.stderr.readline()
    flight()


def test_the_monitors_threshold_fires_a_trigger(wisp, flight):
    wisp("add-trigger", "--name", "full", "--condition", "manual",
         "--action", "snapshot-session", "flight")
    assert "no trigger 'ful'" in wisp.refuses("monitor", "--when", "cpu.busy>0", "--trigger", "ful")
    wisp.spawn(WISP, "monitor", "-i", "100ms", "--when", "memory.used>0", "--hold", "300ms",
               "--trigger", "full")
    flight()


def test_a_trigger_on_counters_needs_no_monitor(wisp, flight):
    wisp("add-trigger", "--condition", "event-rule-matches", "--type=counters",
         "--name", "100ms,memory", "--filter", "used_percent > 0",
         "--action", "snapshot-session", "flight", "--rate-policy", "once-after:3")
    flight()
