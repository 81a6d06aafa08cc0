"""What a report may say, where the trace does not show everything or a span cuts it."""
import html
import json
import re
import shlex

import pytest

from read.made import EPOCH, MS, Hex, MadeTrace, WispTrace, by, row
from read.story import ASLEEP, FILE_EVENTS, RUNNABLE, Story, tell_scheduling

EVERYTHING = [{"events": "*"}]


def covered(tmp, *periods, domain="kernel"):
    return Story(WispTrace(tmp / domain, domain=domain, coverage=[
        {"from": time * MS, "rules": rules, **more} for time, rules, more in periods]))


def times(thread, *states):
    return [thread[f"{state}_ns"] / MS for state in states]


def test_a_loss_is_unknown_time_and_no_wait(ask, tmp):
    story = Story(WispTrace(tmp / "t"))
    story.switch(0, 0, RUNNABLE, 30, cpu=1)
    story.wake(0, 0, 10)
    story.switch(1, 0, RUNNABLE, 10)
    story.switch(2, 10, RUNNABLE, 20)
    story.made.lose(0, 900)
    story(279, 20, "tick")
    story.switch(280, 20, ASLEEP, 10)
    story.switch(290, 30, ASLEEP, 0, cpu=1)
    trace = story.end(300)
    assert ask("runq", trace)["latency"]["max_ns"] == MS
    loss, = ask("summary", trace)["losses"]
    assert (loss["begin"], loss["end"]) == (EPOCH + 2 * MS, EPOCH + 279 * MS)
    threads = ask("states", trace)["threads"]
    assert times(row(threads, tid=10), "running", "runnable", "unknown") == [21, 1, 278]
    assert times(row(threads, tid=20), "running", "unknown") == [1, 277]
    assert times(row(threads, tid=30), "running", "unknown") == [290, 0], "its CPU lost nothing"
    after = ask("states", trace, "--begin=281ms")
    assert (after["lost"], after["gaps"], after["warnings"]) == (0, 0, [])


def test_filtered_switches_show_no_state(ask, tmp):
    story = covered(tmp, (0, [{"events": "sched_switch", "filter": "prev_tid != 7"},
                              {"events": "!sched_switch *"}], {}))
    story.wake(0, 0, 10)
    story.switch(1, 0, RUNNABLE, 10)
    story.switch(5, 10, ASLEEP, 20)
    answer = ask("states", story.end(9))
    assert answer["threads"] and all(thread["unknown_ns"] == thread["lifetime_ns"]
                                     for thread in answer["threads"])
    assert "sched_switch was recorded only where prev_tid != 7." in answer["findings"]


def test_a_thread_that_is_no_longer_tracked_is_unknown(ask, tmp):
    story = covered(tmp, *((time, EVERYTHING, {"track": {"pid": [pid]}, "processes": [pid]})
                           for time, pid in [(0, 10), (10, 20)]))
    story.wake(1, 30, 10)
    story.switch(2, 30, RUNNABLE, 10)
    story.switch(12, 10, ASLEEP, 20)
    threads = ask("states", story.end(20))["threads"]
    assert {thread["tid"]: times(thread, "running", "unknown") for thread in threads} == {
        10: [8, 10], 20: [8, 0]}


@pytest.mark.parametrize("rules, unfreed", [
    ([{"events": "libc:*"}], 100), ([{"events": "libc:malloc"}], None),
    ([{"events": "libc:*", "filter": "size > 9"}], None)])
def test_nothing_is_never_freed_unless_frees_were_recorded(ask, tmp, rules, unfreed):
    story = covered(tmp, (0, rules, {}), domain="ust")
    story(1, 10, "libc:malloc", size=100, ptr=Hex(16))
    answer = ask("memory", story.end(2))
    assert answer["unfreed_bytes"] == unfreed and answer["unknown_bytes"] == 100 - (unfreed or 0)


def test_a_waker_is_unknown_where_it_may_be_an_interrupt(ask, made):
    story = Story(made)
    story.switch(0, 10, ASLEEP, 20)
    story(5, 20, "sched_waking", tid=10)
    assert [pair["waker"] for pair in ask("wakeup", story.end(9))["pairs"]] == ["[unknown]"]


def test_each_host_has_its_own_end_and_its_own_kernel_locks(ask, tmp):
    for host, end in [("alpha", 10), ("beta", 90)]:
        story = Story(MadeTrace(tmp / host, host))
        story.wake(0, 0, 10)
        story.switch(0, 0, RUNNABLE, 10)
        story(1, 10, "contention_begin", lock_addr=Hex(8), flags=1)
        story(2, 10, "contention_end", lock_addr=Hex(8))
        story(3, 0, "lttng_statedump_kernel_symbol", addr=Hex(8), size=4, name=f"{host}_lock")
        story.end(end)
    assert [each["running_ns"] / MS for each in ask("states", tmp)["threads"]] == [90, 10]
    assert {lock["symbol"]: lock["wait_ns"] for lock in ask("locks", tmp)["locks"]} == {
        "alpha_lock": MS, "beta_lock": MS}


def test_jobs_that_end_first_in_first_out_have_their_own_times(ask, made):
    for time, event, job in [(0, "in", 1), (1, "in", 2), (2, "in", 3), (10, "out", 1),
                             (21, "out", 2), (32, "out", 3)]:
        made(time, event, 0, by(1), id=job)
    functions = ask("calltime", made.flush(), "--entry=in", "--return=out",
                    "--name=id")["functions"]
    assert {each["name"]: (each["calls"], each["inclusive_ns"]) for each in functions} == {
        "1": (1, 10), "2": (1, 20), "3": (1, 30)}
    assert sum(each["exclusive_ns"] for each in functions) == 32


def test_returns_that_the_kernel_kept_from_1_0_0_cost_no_later_call(ask, tmp):
    made = WispTrace(tmp / "t")
    for time, event in enumerate(["uprobe:down"] * 100 + ["uretprobe:down"] * 64):
        made(time, event, 0, by(1))
    made(9000, "tick", 0, by(1))
    answer = ask("calltime", made.flush())
    assert row(answer["functions"], calls=100, inclusive_ns=163) and answer["cut_short"] == 36


@pytest.mark.parametrize("runtime", ["python", "php"])
def test_a_generator_on_one_line_is_one_call(ask, made, runtime):
    for time, resumed in enumerate([0, 1, 1, 0, 1]):
        place = dict(func="gen", file="a", line=3)
        made(2 * time, f"{runtime}:function__entry", 0, by(1), **place, resumed=resumed)
        made(2 * time + 1, f"{runtime}:function__return", 0, by(1), **place)
    assert row(ask("calltime", made.flush())["functions"], calls=2, resumes=3, inclusive_ns=5)


def test_a_histogram_has_negative_values(wisp, ask, made):
    for time, value in enumerate([-100, -5, -4, 0, 3]):
        made(time, "sale", price=value)
    question = ["agg", made.flush(), "--of=price", "--histogram"]
    histogram, = ask(*question)["histograms"]
    assert [histogram[key] for key in ("count", "total", "min", "p50", "max")] == [
        5, -106, -100, -4, 3]
    assert [(each["from"], each["below"], each["count"]) for each in histogram["buckets"]
            if each["count"]] == [(-127, -63, 1), (-7, -3, 2), (0, 1, 1), (2, 4, 1)]
    assert "min -100, mean -21" in wisp("report", *question).stdout


def test_a_wait_is_blamed_on_a_long_hold_that_many_short_ones_followed(ask, made):
    def event(time, tid, name, lock, **fields):
        made(time, f"pthread:mutex_{name}", 0, by(tid, f"t{tid}", 1), lock=lock, **fields)

    event(0, 2, "lock", 8, waited_ns=0, caller=2)
    event(900 * MS, 2, "unlock", 8)
    for time in range(900 * MS, 900 * MS + 600_000, 2):
        event(time, 3, "lock", 8, waited_ns=0, caller=3)
        event(time + 1, 3, "unlock", 8)
    event(901 * MS, 4, "lock", 8, waited_ns=900 * MS)
    answer = ask("locks", made.flush())
    assert answer["locks"][0]["holder"] == answer["worst"][0]["holder"] == "t2"
    assert answer["holders"][0]["caused_ns"] == 899 * MS


def test_a_release_that_is_dated_just_after_the_next_taking_ends_its_own_hold(ask, made):
    for time, tid, event in [(0, 1, "lock"), (10, 2, "lock"), (11, 1, "unlock"), (90, 2, "unlock")]:
        made(time, f"pthread:mutex_{event}", 0, by(tid, pid=1), lock=8, waited_ns=0)
    assert row(ask("locks", made.flush())["locks"], hold_ns=90, max_hold_ns=80)


def test_no_holder_is_named_for_a_wait_that_it_does_not_explain(ask, made):
    """Another process has it for the rest."""
    for time, tid, event, waited in [(1, 1, "lock", 0), (3, 1, "unlock", 0),
                                     (400, 2, "lock", 398), (401, 2, "unlock", 0)]:
        made(time * MS, f"pthread:mutex_{event}", 0, by(tid, pid=1), lock=8, waited_ns=waited * MS)
    answer = ask("locks", made.flush())
    assert row(answer["locks"], holder=None, unblamed_ns=397 * MS)
    assert row(answer["worst"], holder=None)


def test_a_hold_that_began_in_a_hole_is_blamed_from_there(ask, tmp):
    made = WispTrace(tmp / "t")
    made(0, "tick", 0, by(3, pid=1))
    made.lose()
    for time, tid, event, waited in [(2, 3, "tick", 0), (99, 1, "pthread:mutex_unlock", 0),
                                     (100, 2, "pthread:mutex_lock", 97)]:
        made(time, event, 0, by(tid, pid=1), lock=8, waited_ns=waited)
    assert row(ask("locks", made.flush())["holders"], holder_tid=1, caused_ns=96)


def test_a_wait_for_a_cpu_that_has_not_ended_is_the_longest(ask, made):
    story = Story(made)
    story.switch(0, 0, RUNNABLE, 20)
    story.wake(0, 20, 10)
    answer = ask("runq", story.end(5000))
    assert row(answer["worst"], tid=10, duration_ns=5000 * MS, cpu=None)
    assert "at least 5.0 s" in answer["findings"][0]


def test_a_thread_that_is_woken_twice_has_run_in_between(ask, made):
    story = Story(made)
    story.wake(0, 20, 10)
    story.wake(90, 20, 10)
    story.switch(91, 20, ASLEEP, 10)
    assert ask("runq", story.end(92))["latency"]["max_ns"] == MS


@pytest.mark.parametrize("last", [30, 0])
def test_a_thread_never_seen_to_leave_may_have_run_where_switches_are_missing(ask, made, last):
    """The kernel withholds each switch away from some threads, here 30 and the idle task."""
    story = Story(made)
    story.switch(0, 10, RUNNABLE, 20)
    story.wake(1, 20, 30)
    story.switch(2, 20, ASLEEP, 0)
    story.switch(50, 20, ASLEEP, 10)
    story.switch(90, 10, ASLEEP, last)
    assert [(wait["tid"], wait["duration_ns"])
            for wait in ask("runq", story.end(91))["worst"]] == [(10, 50 * MS)]


def test_a_chain_goes_on_by_the_wait_that_took_the_time(ask, made):
    story = Story(made)
    story.switch(0, 10, ASLEEP, 20)
    for sleeps, wakes, waker in [(1, 60, 30), (61, 62, 0)]:
        story.switch(sleeps, 20, ASLEEP, waker)
        story.wake(wakes, waker, 20)
        story.switch(wakes, waker, RUNNABLE, 20)
    story.wake(63, 20, 10)
    assert ask("wakeup", story.end(70), "--pid=10")["chains"][0]["chain"][2].startswith("<b>")


def test_an_id_that_comes_back_in_another_process_after_a_hole_is_another_life(ask, tmp):
    made = WispTrace(tmp / "t")
    made.number_of("sched_process_exit", {}, {})
    for time, name, pid in [(0, "sshd", 50), (10, "gzip", 100)]:
        made(time, "syscall_entry_read", 0, by(100, name, pid))
        made(time + 1, "mm_filemap_add_to_page_cache", 0, by(100, name, pid))
        made.lose()
        made(time + 9, "tick", 0, by(100, "gzip", 100))
    threads = ask("summary", made.flush())["threads"]
    assert {(each["pid"], each["name"]): each["events"] for each in threads} == {
        (50, "sshd"): 2, (100, "gzip"): 4}


@pytest.mark.parametrize("enabled, path", [(FILE_EVENTS, "/old"), ([], "(descriptor 3)")])
def test_a_read_is_of_the_file_that_its_descriptor_had_at_the_entry(ask, made, enabled, path):
    Story(made).enable(*enabled)
    for time, tid, event, fields in [
        (0, 1, "entry_openat", {"filename": "/old"}), (1, 1, "exit_openat", {"ret": 3}),
        (2, 1, "entry_read", {"fd": 3}), (3, 2, "entry_close", {"fd": 3}),
        (4, 2, "entry_openat", {"filename": "/new"}), (5, 2, "exit_openat", {"ret": 3}),
        (50, 1, "exit_read", {"ret": 1}),
    ]:
        made((1 + time) * MS, f"syscall_{event}", 0, by(tid, pid=1), **fields)
    assert row(ask("fileslow", made.flush())["operations"], path=path)


def test_an_entry_and_an_exit_with_different_filters_are_not_paired(ask, tmp):
    story = covered(tmp, (0, [{"events": "syscall_entry_read", "filter": "fd == 3"},
                              {"events": "syscall_exit_read", "filter": "ret < 0"}], {}))
    story.call(1, 900, 10, "read", -2, fd=3)
    answer = ask("syscalls", story.end(901))
    assert (answer["calls"], answer["left_out"]) == ([], 1)


def test_calls_that_do_not_say_whose_they_are_are_left_out_with_the_remedy(ask, made):
    made(1, "syscall_entry_read")
    made(2, "syscall_exit_read", ret=0)
    answer = ask("syscalls", made.flush())
    assert answer["left_out"] == 1 and "wisp add-context -k -t tid" in answer["findings"][-1]


def test_a_tracker_may_hide_a_requests_completion(ask, tmp):
    story = covered(tmp, (0, EVERYTHING, {"track": {"pid": [10]}, "processes": [10]}))
    story(1, 10, "block_rq_issue", dev=1, sector=8, nr_sector=8)
    story(5000, 10, "block_rq_complete", dev=1, sector=8, nr_sector=8)
    answer = ask("bio", story.end(5001))
    assert not answer["requests"] and "only in tracked threads" in answer["findings"][-1]


def test_a_call_that_never_returns_does_not_last_through_other_programs(ask, made):
    for time, pid, event in [(0, 1, "entry"), (5, 1, "entry"), (7, 1, "return"),
                             (9000, 2, "return")]:
        made(time, f"function:{event}", 0, by(pid), addr=Hex(8 if time else 16))
    assert row(ask("calltime", made.flush())["functions"], name="0x10", inclusive_ns=7)


def test_a_report_with_nothing_to_say_says_so(wisp, made):
    assert wisp("report", "states", tell_scheduling(Story(made)), "--pid=99").stdout == (
        "The trace has nothing for this report that the options pick.\n")


def test_two_listeners_on_one_port_leave_an_accept_without_an_owner(ask, made):
    for time, (tid, old, new) in enumerate([(1, 7, 10), (9, 3, 1), (2, 7, 10), (9, 3, 1)]):
        made(time, "inet_sock_set_state", 0, by(tid), skaddr=time, sport=80, oldstate=old,
             newstate=new)
    assert [each["pid"] for each in ask("tcp", made.flush())["connections"]] == [1, None]


def test_each_part_of_a_split_request_is_its_askers(ask, made):
    story = Story(made)
    story(0, 10, "block_bio_queue", dev=1, sector=0, nr_sector=16)
    for time, sector in [(1, 0), (3, 8), (5, 64)]:
        story(time, 20, "block_rq_issue", dev=1, sector=sector, nr_sector=8)
        story(time + 1, 20, "block_rq_complete", dev=1, sector=sector, nr_sector=8)
    assert [each["pid"] for each in ask("bio", story.end(9))["requests"]] == [10, 10, None]


@pytest.mark.parametrize("command", [["view"], ["report", "states"], ["export", "--format=csv"]])
@pytest.mark.parametrize("option", ["--begin=51ms", f"--end={EPOCH - 1}"])
def test_a_span_outside_the_trace_is_an_error(wisp, made, command, option):
    assert "which lasts 50.0 ms" in wisp.refuses(*command, tell_scheduling(Story(made)), option)


@pytest.fixture
def slow_opens(tmp):
    """The slowest come last, after more than a page shows."""
    story = Story(MadeTrace(tmp / "it's a trace"))
    for number in range(1000):
        story.call(100 * number, 100 * number + 11 + number / 20, 10, "openat", 3, dfd=-100,
                   filename=f"/data/{number}", flags=0)
    story.call(10**5, 10**5 + 1, 10, "read", 0, fd=3)
    return story.made.flush()


def test_a_page_keeps_the_worst_rows_and_its_command_gives_the_rest(wisp, tmp, slow_opens):
    wisp("report", "fileslow", slow_opens, "--threshold=5ms", "--begin=10s", "-o", tmp / "p.html")
    section = re.search('id="fileslow">(.*?)</section>', (tmp / "p.html").read_text(), re.S)[1]
    assert re.findall(r"/data/(\d+)", section) == [str(number) for number in range(800, 1000)]
    command = html.unescape(re.search("<code>wisp (.*?)</code>", section)[1])
    assert wisp(*shlex.split(command)).stdout.count("/data/") == 900


def test_the_command_that_latency_suggests_works_as_printed(wisp, ask, slow_opens):
    finding = ask("latency", slow_opens, "--from=*entry_openat", "--to=*exit_openat")["findings"][1]
    assert "/data/999" in wisp(*shlex.split(finding.split(": wisp ")[1])).stdout


def test_all_parts_of_a_page_tell_the_time_of_day(wisp, made, tmp):
    wisp("report", "runq", tell_scheduling(Story(made)), "--begin=20ms", "-o", tmp / "p.html",
         env={"TZ": "UTC"})
    page = (tmp / "p.html").read_text()
    data = json.loads(re.search('id="timeline-data"[^>]*>(.*?)</script>', page, re.S)[1])
    assert data["clock"] == EPOCH % (86400 * 10**9) + 20 * MS and data["span"] == 30 * MS
    assert '"middle">22:13:20.020000</text>' in page and "<td>22:13:20.028000" in page
    calls = row(data["tracks"], name="client 10", kind="call")["slices"]
    assert calls[:2] == [0, 16 * MS], "the read that was in progress"


def test_an_export_of_a_span_has_what_was_in_progress_at_its_edges(wisp, made):
    story = Story(made)
    story(0, 10, "function:entry", addr=Hex(8))
    story.call(1, 8, 10, "read", 0)
    story(9, 10, "function:return", addr=Hex(8))
    events = json.loads(wisp("export", "--format=perfetto", made.flush(), "--begin=3ms",
                             "--end=5ms").stdout)["traceEvents"]
    assert [(each["ph"], each["ts"]) for each in events if each["ph"] in "BE"] == [
        ("B", 3000), ("B", 3000), ("E", 5000), ("E", 5000)]
