"""What a session records, and how that changes while it runs."""
import os
import shutil
import tempfile

import judge
from harness import ROOT, run, wait_until
from writers import PRELOAD, TINY, WRITER, Writer, begin, numbers


def names(wisp, trace):
    return [event["name"] for event in wisp.events(trace)]


def test_wildcards_exclusions_and_levels(wisp):
    rules = {"all": ("--all", "-x", "test:*,*:debug"), "some": ("l*:*r*,shop:order",),
             "severe": ("-a", "--loglevel", "TRACE_INFO"),
             "only": ("-a", "--loglevel-only", "info")}
    traces = {name: begin(wisp, name=name, event=rule) for name, rule in rules.items()}
    Writer(wisp).do("levels").do("fire 1").do("order 1 1 tea")
    wisp("destroy", "--all")
    assert {name: names(wisp, trace) for name, trace in traces.items()} == {
        "all": ["log:error", "log:info", "shop:order"], "some": ["log:error", "shop:order"],
        "severe": ["log:error", "log:info"], "only": ["log:info"]}


def test_everything_can_change_while_it_runs(wisp):
    writer = Writer(wisp)
    trace = begin(wisp, event=("test:count",))
    steps = [("disable-event", "-u", "test:count"), ("enable-event", "-u", "test:count"),
             ("disable-channel", "-u", "channel0"), ("enable-channel", "-u", "channel0"),
             ("stop",), ("start",), ("untrack", "-u", "--all", "--pid"),
             ("track", "-u", "--pid", writer.pid), ("track", "-u", "--uid=12345"),
             ("track", "-u", f"--uid={os.getuid()}"), ("track", "-u", "--vgid=12345"),
             ("track", "-u", "--all", "--gid"), ("untrack", "-u", f"--vpid={writer.pid}"),
             ("track", "-u", "--all", "--vpid")]
    for step in steps:
        writer.do("fire 1")
        wisp(*step)
    writer.do("fire 1")
    wisp("add-context", "-u", "-t", "procname", "-t", "vpid", "-t", "vuid", "-t", "net_ns")
    writer.do("fire 1")
    wisp("destroy")
    events = judge.events(trace)
    assert numbers(events) == [0, 2, 4, 6, 8, 10, 12, 14, 15]
    assert [event["context"] for event in events[-2:]] == [{}, {
        "vpid": writer.pid, "procname": "writer", "vuid": os.getuid(),
        "net_ns": os.stat("/proc/self/ns/net").st_ino}]


def test_channels_of_one_session_each_get_the_event(wisp):
    trace = begin(wisp, event=("test:count",))
    wisp("enable-event", "-u", "-c", "other", "test:*", "-f", "number > 1")
    wisp.run(WRITER, 3, env=PRELOAD)
    assert [channel["events"] for channel in wisp.json("destroy")["channels"]] == [3, 1]
    assert numbers(wisp.events(trace)) == [0, 1, 2, 2]


def test_a_blocking_channel_loses_nothing_but_only_for_programs_that_agree(wisp):
    for name, agrees in (("willing", {"LTTNG_UST_ALLOW_BLOCKING": "1"}), ("unwilling", {})):
        trace = begin(wisp, *TINY, "--blocking-timeout", "inf", name=name)
        wisp.run(WRITER, 50_000, 4, env={**PRELOAD, **agrees})
        wisp("destroy")
        recorded, lost = judge.tally(trace)
        assert recorded + lost == 200_000 and bool(lost) == (not agrees)


def test_trace_files_are_cut_and_the_oldest_deleted(wisp):
    trace = begin(wisp, *TINY, "--blocking-timeout", "inf", "-C", "16k", "-W", 3)
    wisp.run("taskset", "-c", min(os.sched_getaffinity(0)), WRITER, 20_000,
             env={**PRELOAD, "WISP_ALLOW_BLOCKING": "1"})
    wisp("destroy")
    sizes = [file.stat().st_size for file in trace.rglob("channel0_*") if file.stat().st_size > 200]
    assert len(sizes) == 3 and max(sizes) <= 16384
    kept = numbers(judge.events(trace))
    assert kept == list(range(kept[0], 20_000))


def test_babeltrace_joins_a_streams_files_whatever_their_order(wisp):
    trace = begin(wisp, *TINY, "-C", "8k", "--switch-timer", 200)
    wisp.run(WRITER, 100_000, 2, env=PRELOAD)
    wisp("destroy")
    with tempfile.TemporaryDirectory(dir="/dev/shm") as other:  # tmpfs lists in another order
        for copy in (trace, shutil.copytree(trace, f"{other}/trace")):
            assert sum(judge.tally(copy)) == 200_000


def test_a_switch_timer_gets_events_to_disk_unasked(wisp):
    trace = begin(wisp, "--switch-timer", "10ms", "--read-timer", 5000)
    Writer(wisp).do("fire 3")
    wait_until(lambda: len(wisp.events(trace)) == 3, "the events are in the trace")


def test_misspelt_rules_are_named_with_a_suggestion(wisp):
    writer = Writer(wisp).do("fire 0")
    wisp("create", "s")
    assert "did you mean 'shop:order'" in wisp("enable-event", "-u", "shop:odrer").stderr
    assert "did you mean 'qty'" in wisp("enable-event", "-u", "shop:*", "-f", "qtty > 1").stderr
    assert wisp("enable-event", "-u", "web:done,test:count").stderr == ""
    wisp("start")
    writer.do("fire 1").do("order 1 2 tea").process.stdin.close()
    writer.process.wait()
    for command in ("status", "stop"):
        odrer, qtty, *others = wisp(command).stderr.splitlines()
        assert "'shop:odrer' matches no known event (did you mean 'shop:order'?)" in odrer
        assert "'qtty'" in qtty and "did you mean 'qty'" in qtty
        assert len(others) == 1 and "'web:done'" in others[0]


def test_record_names_a_rule_that_never_matched(wisp):
    said = wisp("record", "-u", "tset:*", "-u", "web:done", "-u", "test:count", "--",
                WRITER, 1).stderr
    assert "'tset:*' matches no known event (did you mean 'test:*'?)" in said
    assert "'web:done' never matched" in said and "'test:count'" not in said


def test_list_shows_a_running_programs_events(wisp):
    writer = Writer(wisp).do("fire 0")
    process, = wisp.json("list", "-u")["processes"]
    order = next(event for event in process["events"] if event["name"] == "shop:order")
    assert (process["pid"], order["fields"][2]) == (writer.pid, {"name": "item", "type": "str"})


def test_ten_thousand_event_types(wisp, tmp):
    source = tmp / "many.c"
    source.write_text("""
        #include <stdlib.h>
        #include <string.h>
        #include <wisp/probe.h>
        WISP_EVENT(many, e00000, (u32, number));
        int main(void) {
            size_t size = sizeof(wisp_description_many__e00000);
            for (uint64_t i = 0; i < 10000; i++) {
                char *description = memcpy(malloc(size), &wisp_description_many__e00000, size);
                struct wisp_event event = WISP_EVENT_INIT(event, description);
                uint64_t arguments[2] = { i };
                sprintf(description + 8, "many:e%05lu", i);
                if (wisp_wanted_(&event, &wisp_semaphore_many__e00000, 0))
                    wisp_emit_(&event, arguments);
            }
        }""")
    run("gcc", "-O2", f"-I{ROOT}/include", "-o", tmp / "many", source)
    wisp("record", "-u", "many:*", "-o", tmp / "trace", tmp / "many")
    assert [(event["name"], event["fields"]["number"]) for event in wisp.events(tmp / "trace")] == \
        [(f"many:e{number:05}", number) for number in range(10_000)]
    assert judge.count(tmp / "trace") == 10_000


def test_a_thousand_processes_and_fifty_sessions(wisp):
    traces = [begin(wisp, "--subbuf-size", "16k", name=f"s{number}", contexts="vpid")
              for number in range(50)]
    # All are alive at once: each waits for the end of the same pipe.
    shell = wisp.spawn("sh", "-c", "exec 3<&0; for i in $(seq 1000); do "
                       f"{{ echo fire 1; read x <&3; }} | LD_PRELOAD=$0 {WRITER} & done; wait",
                       PRELOAD["LD_PRELOAD"])
    pids = {int(shell.stdout.readline()) for _ in range(1000)}
    shell.communicate()
    ended = wisp.json("destroy", "--all")["sessions"]
    assert [session["events"] for session in ended] == [1000] * 50
    assert {event["context"]["vpid"] for event in wisp.events(traces[-1])} == pids


def test_mistakes_and_limits_are_one_line(wisp):
    assert "no current session" in wisp.refuses("start")
    wisp("create", "demo")
    for arguments, cause in [
        (("create", "demo"), "exists"), (("start", "deno"), "did you mean 'demo'"),
        (("start",), "enable-event"), (("enable-event", "x"), "--kernel (-k) or"),
        (("enable-event", "-j", "x"), "--jul"), (("create", "../up"), "cannot have '/'"),
        (("create", "x", "-C", "tcp://a"), "--ctrl-url"), (("create", "x" * 300), "200 bytes"),
        (("enable-event", "-u", "x", "--loglevel", "WARNIGN"), "did you mean 'WARNING'"),
        (("enable-channel", "-u", "c", "--subbuf-size", "2G"), "limit of 1 GiB"),
        (("enable-channel", "-u", "c", "--subbuf-size", "1G", "--num-subbuf", 1024), "half the"),
        (("enable-channel", "-u", "c", "--num-subbuf", 5000), "limit of 1024"),
        (("enable-channel", "-u", "c", "--overwrite", "--blocking-timeout", 5), "that discard"),
        (("add-context", "-u", "-t", "vtdi"), "did you mean 'vtid'"),
        (("track", "-u", "--uid=no-such-user"), "no-such-user"),
        (("disable-event", "-u", "x"), "no user channel"), (("snapshot", "record"), "--snapshot"),
        (("rotate",), "start it first"),
    ]:
        assert cause in wisp.refuses(*arguments), arguments
    assert wisp.json("status")["channels"] == []
    for number in range(64):
        wisp("enable-channel", "-u", f"c{number}")
    assert "limit of 64 channels" in wisp.refuses("enable-channel", "-u", "one-more")


def test_each_tracked_id_goes_to_the_option_before_it(wisp):
    wisp("create", "demo")
    wisp("track", "-u", "--uid", 1000, "--pid", "12,13", "--pid=14", "-p", 15, "--gid", 7)
    assert {each["attribute"]: each["ids"] for each in wisp.json("status")["trackers"]} == {
        "vpid": [12, 13, 14, 15], "vuid": [1000], "vgid": [7]}
    assert "either a list or --all" in wisp.refuses("track", "-u", "--pid", "--uid", 1000)
