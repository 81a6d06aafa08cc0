"""Each report's arithmetic, on traces made to the nanosecond."""
import math
import random
import re

import pytest

from read import story as stories
from read.made import EPOCH, MS, Hex, MadeTrace, by, row
from read.story import ASLEEP, NAMES, RUNNABLE, Story

STATES = ["running_ns", "runnable_ns", "disk_ns", "lock_ns", "sleep_ns"]


@pytest.fixture
def story(made):
    return Story(made)


def milliseconds(found, *keys):
    return [found[key] and found[key] / MS for key in keys]


def test_states(ask, story):
    trace = stories.tell_scheduling(story)
    threads = ask("states", trace)["threads"]
    assert milliseconds(row(threads, tid=10), "lifetime_ns", *STATES) == [50, 12, 9, 0, 4, 25]
    assert milliseconds(row(threads, tid=20), "lifetime_ns", *STATES) == [42, 17, 5, 20, 0, 0]
    part, = ask("states", trace, "--begin=20ms", "--end=30ms", "--pid=10")["threads"]
    assert milliseconds(part, "lifetime_ns", *STATES) == [10, 0, 2, 0, 0, 8]


def test_pid_keeps_a_process_that_has_had_no_event_of_its_own(ask, story):
    story.wake(0, 10, 20)
    story.switch(4, 10, ASLEEP, 20)
    thread, = ask("states", story.end(5), "--pid=20")["threads"]
    assert milliseconds(thread, *STATES) == [1, 4, 0, None, 0]


def test_threads_outside_a_followed_family_are_left_out(ask, tmp):
    story = Story(MadeTrace(tmp / "t", env="followed_pid = 10;"))
    story(0, 10, "sched_process_fork", child_tid=30)
    story.wake(0, 10, 30)
    story.wake(1, 10, 20)
    story.switch(2, 10, ASLEEP, 20)
    story.switch(9, 20, ASLEEP, 30)
    threads = ask("states", story.end(10))["threads"]
    assert sorted(thread["tid"] for thread in threads) == [10, 30]


def test_a_second_thread_that_calls_exec_goes_on_under_the_main_ones_id(ask, story):
    story.wake(0, 0, 10, cpu=1)
    story.switch(0, 0, RUNNABLE, 10, cpu=1)
    story.switch(0, 0, RUNNABLE, 20)
    story(1, 20, "syscall_entry_execve")
    story(2, 10, "sched_process_exit", 1, tid=10)
    story.switch(3, 10, stories.DEAD, 0, cpu=1)
    story(5, 10, "sched_process_exec", filename="/bin/client", tid=10, old_tid=20)
    story(6, 10, "syscall_exit_execve", ret=0)
    story.switch(8, 10, ASLEEP, 0)
    states = ask("states", story.end(50))
    assert [(each["tid"], *milliseconds(each, "running_ns", "sleep_ns"))
            for each in states["threads"]] == [(10, 8, 42), (10, 3, 0)]
    assert states["missing_switches"] == 0
    assert row(ask("syscalls", story.made.path)["calls"], name="execve", total_ns=5 * MS)


def test_a_wakeup_that_comes_before_the_sleep(ask, story):
    story.switch(0, 0, RUNNABLE, 10)
    story.wake(1, 20, 10, cpu=1)
    story.switch(2, 10, ASLEEP, 0)
    story.switch(9, 0, RUNNABLE, 10)
    thread = row(ask("states", story.end(10))["threads"], tid=10)
    assert milliseconds(thread, *STATES) == [3, 7, 0, None, 0]


def test_runq(ask, story):
    answer = ask("runq", stories.tell_scheduling(story))
    assert (answer["latency"]["count"], answer["latency"]["total_ns"]) == (4, 14 * MS)
    assert row(answer["threads"], tid=20)["preemptions"] == 1
    assert row(answer["worst"], duration_ns=7 * MS, tid=10, time=EPOCH + 28 * MS, behind="server")


def test_offcpu_and_wakeup(wisp, story):
    trace = stories.tell_scheduling(story)
    assert wisp("report", "offcpu", "--folded", trace).stdout.splitlines() == [
        "client;futex_wait 4000", "client;vfs_read;pipe_read 25000", "server 20000"]
    assert wisp("report", "offcpu", "--folded", "--state=disk", trace).stdout == "server 20000\n"
    assert wisp("report", "wakeup", "--folded", trace).stdout.splitlines() == [
        "client;futex_wait;--;server 4000",
        "client;vfs_read;pipe_read;--;pipe_write;server;--;[disk] 25000", "server;--;[disk] 20000"]


def test_a_chain_of_wakers_leads_out_of_the_chosen_process(ask, story):
    chains = ask("wakeup", stories.tell_scheduling(story), "--pid=10")["chains"]
    assert [each["chain"] for each in chains] == [
        ["client", "server", "[disk]"], ["client", "server"]]


def test_oncpu_counts_recursion_once(ask, story):
    functions = ask("oncpu", stories.tell_samples(story))["functions"]
    assert [(f["name"], f["self"], f["total"]) for f in functions] == [
        ("pipe_read", 3, 3), ("vfs_read", 1, 4)]


def test_latency_says_what_happened_meanwhile(ask, story):
    worst, = ask("latency", stories.tell_scheduling(story), "--from=shop:order", "--to=shop:ship",
                 "--by=id=order")["worst"]
    assert milliseconds(worst, "duration_ns", *STATES) == [36, 4, 7, 0, 0, 25]
    assert worst["key"] == "1"
    assert worst["meanwhile"] == ["25.0 ms sleep in read, woken by server", "7.0 ms runnable"]


def test_latency_shows_a_wait_that_outlasts_the_pair(ask, story):
    story.wake(0, 0, 10)
    story.switch(0, 0, RUNNABLE, 10)
    story(1, 10, "shop:order", id=1)
    story.switch(3, 10, ASLEEP, 20)
    story(9, 20, "tick")
    story(24, 20, "shop:ship", id=1)
    worst, = ask("latency", story.end(30), "--from=shop:order", "--to=shop:ship",
                 "--by=id")["worst"]
    assert worst["meanwhile"] == ["21.0 ms sleep"]


def test_latency_in_a_span(ask, story):
    question = ["latency", stories.tell_scheduling(story), "--from=shop:order", "--to=shop:ship"]
    worst, = ask(*question, "--begin=1ms")["worst"]
    assert milliseconds(worst, "duration_ns", *STATES) == [36, 4, 7, 0, 0, 25]
    cut = ask(*question, "--end=20ms")
    assert (cut["worst"], cut["unfinished"]) == ([worst], 0)
    assert (cut["latency"]["count"], cut["latency"]["total_ns"]) == (0, 19 * MS)


def test_latency_percentiles_are_within_a_percent(ask, made):
    chance = random.Random(1)
    lengths = [int(chance.lognormvariate(12, 2)) for _ in range(2000)]
    ends = [(100 * key + length * end, end, key) for key, length in enumerate(lengths)
            for end in (0, 1)]
    for time, end, key in sorted(ends):
        made(time, "end" if end else "start", 0, by(1 + end), key=key)
    answer = ask("latency", made.flush(), "--from=start", "--to=end", "--by=key")
    lengths.sort()
    for name, share in [("p50", 0.5), ("p90", 0.9), ("p99", 0.99), ("p999", 0.999)]:
        exact = lengths[math.ceil(share * len(lengths)) - 1]
        assert answer["latency"][f"{name}_ns"] == pytest.approx(exact, rel=0.01)
    assert [case["duration_ns"] for case in answer["worst"]] == lengths[:-11:-1]
    for bucket in answer["latency"]["buckets"]:
        assert bucket["count"] == sum(bucket["from"] <= n < bucket["below"] for n in lengths)
    by_thread = ask("latency", made.path, "--from=start", "--to=end")
    assert (by_thread["unfinished"], by_thread["unmatched"]) == (2000, 2000)


def test_files_are_followed_through_dup_fork_and_exec(ask, story):
    trace = stories.tell_files(story)
    assert [(o["path"], o["fd"], o["error"]) for o in ask("open", trace)["opens"]] == [
        ("/data", 3, None), ("/data/log", 4, None), (NAMES[30], None, "ENOENT")]
    assert [(o["operation"], o["path"]) for o in ask("fileslow", trace, "--all")["operations"]] == [
        ("fsync", "/data/log"), ("write", "(descriptor 4)")]
    failed, started = ask("exec", trace, "--failed")["execs"]
    assert (failed["error"], started["ppid"]) == ("ENOENT", 10)
    assert started["arguments"] == ["server", "a\nb", ""]
    cache = ask("cache", trace)
    assert (cache["hits"], cache["misses"]) == (6, 4)
    opens = row(ask("syscalls", trace)["calls"], name="openat")
    assert (opens["calls"], opens["errors"], opens["total_ns"]) == (3, 1, 3 * MS)


def test_cache_remembers_read_ahead_from_before_the_span(ask, story):
    cache = ask("cache", stories.tell_files(story), "--begin=73ms")
    assert (cache["hits"], cache["misses"]) == (6, 3)


def test_close_range_can_mark_descriptors_for_exec_to_close(ask, story):
    story.enable(*stories.FILE_EVENTS)
    story.call(0, 1, 10, "openat", 3, dfd=-100, filename="/data", flags=0)
    story.call(1, 2, 10, "close_range", 0, fd=3, max_fd=9, flags=4)
    story.call(2, 20, 10, "read", 1, fd=3)
    story(20, 10, "sched_process_exec", filename="/bin/client", tid=10, old_tid=10)
    story.call(21, 40, 10, "read", 1, fd=3)
    assert [each["path"] for each in ask("fileslow", story.end(50), "--all")["operations"]] == [
        "/data", "(descriptor 3)"]


def test_bio_charges_who_asked_not_who_issued(ask, story):
    assert row(ask("bio", stories.tell_disk(story))["requests"], process="client", disk="8:0",
               bytes=4096, queued_ns=2 * MS, duration_ns=7 * MS, error="EIO")


def test_locks(ask, story):
    lock, = ask("locks", stories.tell_locks(story))["locks"]
    assert milliseconds(lock, "wait_ns", "hold_ns", "max_hold_ns") == [7, 11, 8]
    assert (lock["acquisitions"], lock["contended"], lock["holder"]) == (3, 1, "client")


@pytest.mark.parametrize("span, expected", [
    (["--begin=2ms", "--end=5ms"], [(0, 0, 3 * MS, 3 * MS, "client")]),
    (["--begin=7ms", "--end=31ms"], [(2, 1, 2 * MS, 3 * MS, "client")]),
    (["--begin=12ms", "--end=20ms"], []), (["--pid=99"], [])])
def test_locks_in_a_span(ask, story, span, expected):
    assert [(lock["acquisitions"], lock["contended"], lock["wait_ns"], lock["hold_ns"],
             lock["holder"])
            for lock in ask("locks", stories.tell_locks(story), *span)["locks"]] == expected


def test_calltime_and_memory(wisp, ask, story):
    trace = stories.tell_script(story)
    assert {f["name"]: (f["calls"], f["resumes"], *milliseconds(f, "inclusive_ns", "exclusive_ns"))
            for f in ask("calltime", trace)["functions"]} == {
        "main": (1, 0, 20, 12), "fib": (2, 0, 6, 6), "gen": (1, 1, 2, 2)}
    assert "3.0 ms      <- fib\n" in wisp("report", "calltime", "--flow", trace).stdout
    assert {f["name"]: (f["allocated_bytes"], f["mapped_bytes"], f["unfreed_bytes"])
            for f in ask("memory", trace)["functions"]} == {
        "fib": (400, 3 * 4096, 300 + 2 * 4096), "main": (10, 0, 0)}


@pytest.mark.parametrize("span, expected", [
    (["--end=4ms"], {"main": (1, 4, 1), "fib": (2, 3, 3)}),
    (["--begin=3ms", "--end=10ms"], {"main": (0, 7, 2), "fib": (0, 4, 4), "gen": (1, 1, 1)}),
    (["--begin=14ms"], {"main": (0, 6, 6)})])
def test_calltime_is_cut_to_the_span(ask, story, span, expected):
    assert {f["name"]: (f["calls"], *milliseconds(f, "inclusive_ns", "exclusive_ns"))
            for f in ask("calltime", stories.tell_script(story), *span)["functions"]} == expected


def test_calltimes_flame_graph_has_the_calls_that_never_returned(wisp, story):
    assert wisp("report", "calltime", "--folded", stories.tell_script(story)).stdout == (
        "main 12000\nmain;fib 3000\nmain;fib;fib 3000\nmain;gen 2000\n")


def test_a_summary_of_a_span_knows_who_was_running_when_it_began(ask, story):
    story.switch(0, 0, RUNNABLE, 10)
    story(8, 10, "tick")
    story.switch(10, 10, ASLEEP, 0)
    busiest = ask("summary", story.end(20), "--begin=4ms")["threads"][0]
    assert (busiest["name"], busiest["running_ns"]) == ("client", 6 * MS)


def test_fileslow_leaves_out_opens_of_devices(ask, story):
    story.call(0, 20, 10, "openat", 3, dfd=-100, filename="/dev/tty", flags=0)
    story.call(20, 40, 10, "openat", 4, dfd=-100, filename="/data", flags=0)
    story.call(40, 41, 10, "read", 0, fd=4)
    assert [each["path"] for each in ask("fileslow", story.end(50))["operations"]] == ["/data"]


def test_a_page_with_a_filter_has_no_report_that_it_would_falsify(wisp, made, tmp):
    wisp("report", "summary", stories.tell_everything(made), "--filter=ret < 0", "-o",
         tmp / "page.html")
    assert re.findall(r'<section id="(\w+)"', (tmp / "page.html").read_text()) == [
        "timeline", "summary"]


def test_calltime_of_any_pair_survives_a_skipped_return(ask, made):
    for time, event, step in [(0, "in", "outer"), (1, "in", "thrower"), (4, "out", "outer")]:
        made(time, f"job:{event}", 0, by(1), step=step)
    functions = ask("calltime", made.flush(), "--entry=job:in", "--return=job:out",
                    "--name=step")["functions"]
    assert [(f["name"], f["inclusive_ns"], f["exclusive_ns"]) for f in functions] == [
        ("thrower", 3, 3), ("outer", 4, 1)]


def test_agg_agrees_with_python(ask, made):
    chance, groups = random.Random(2), {}
    for time in range(2000):
        key = (chance.choice("abc"), chance.randrange(-2, 2), chance.randrange(2))
        groups.setdefault(key, []).append(value := chance.randrange(-2**50, 2**53))
        made(time, "sale", key[2], by(1), item=key[0], count=key[1], price=value, at=Hex(1))
    answer = ask("agg", made.flush(), "--by=item,count,cpu", "--of=price", "--histogram")
    assert [((g["item"], g["by_count"], g["cpu"]), g["count"], g["sum"], g["min"], g["max"])
            for g in answer["groups"]] == sorted(
        ((key, len(v), sum(v), min(v), max(v)) for key, v in groups.items()), key=lambda g: -g[2])
    assert [h["count"] for h in answer["histograms"]] == [g["count"] for g in answer["groups"]]
    assert ask("agg", made.path, "--filter", 'item == "a"')["groups"] == [
        {"event": "sale", "count": sum(len(v) for key, v in groups.items() if key[0] == "a")}]


def test_the_example_of_agg_in_the_help_names_its_groups(wisp, ask, made):
    example = next(line for line in wisp("report", "--help").stdout.splitlines()
                   if "wisp report agg" in line)
    for pid in (10, 11):
        made(pid, "libc:malloc", 0, {"vpid": pid, "vtid": pid}, size=pid, ptr=Hex(16))
    groups = ask("agg", made.flush(), *example.split()[4:])["groups"]
    assert [(group["pid"], group["sum"]) for group in groups] == [(11, 11), (10, 10)]


def test_rows_that_tie_come_in_the_same_order_every_time(ask, made):
    names = [f"job{number}" for number in range(30)]
    for number, name in enumerate(names):
        made(2 * number, "job:begin", 0, by(1), job=name)
        made(2 * number + 1, "job:end", 0, by(1), job=name)
    answer = ask("calltime", made.flush(), "--entry=job:begin", "--return=job:end", "--name=job")
    assert [function["name"] for function in answer["functions"]] == names


def test_agg_keeps_keys_apart_whose_type_differs_between_events(ask, made):
    for time, key in enumerate([17, "abc", "def", 1.5]):
        made(time, f"job:with_{type(key).__name__}", id=key)
    assert {g["id"] for g in ask("agg", made.flush(), "--by=id")["groups"]} == {
        "17", "abc", "def", "1.5"}
    assert ask("agg", made.path, "--by=id", "--event=*_int")["groups"] == [{"id": 17, "count": 1}]


@pytest.mark.parametrize("options", [
    ["--event=a:one,a:two"], ["--event=a:one", "--event=a:two"], ["--event=!a:three"],
    ["--event=a:{one,three},a:two,!*ee"]])
def test_agg_and_view_choose_events_alike(wisp, ask, made, options):
    for time, name in enumerate(["a:one", "a:two", "a:three"]):
        made(time, name)
    assert {g["event"] for g in ask("agg", made.flush(), *options)["groups"]} == {
        event["name"] for event in wisp.events(made.path, *options)} == {"a:one", "a:two"}


def test_a_watch_that_cannot_start_leaves_its_output_as_it_was(wisp, tmp):
    for name in ("kept.svg", "kept.txt", "kept.json"):
        (tmp / name).write_text("earlier")
        wisp("watch", "memory", "-o", tmp / name, "--", tmp / "no such program", status=127)
        assert (tmp / name).read_text() == "earlier"


def test_every_report_says_what_it_lacks(wisp, ask, made):
    made(0, "hello")
    names = [report["name"] for report in ask()["reports"]]
    assert set(names) >= set("summary exec open syscalls fileslow bio cache tcp runq states oncpu "
                             "offcpu wakeup calltime latency agg memory locks".split())
    for name in set(names) - {"summary", "agg", "latency"}:
        assert f"'wisp record --for {name} " in wisp.refuses("report", name, made.flush())


@pytest.mark.parametrize("options, words", [
    ("runqq", "did you mean 'runq'"),
    ("runq --threshold 1s", "'--threshold' is not an option of 'runq'"),
    ("runq --folded", "no stacks to fold"),
    ("runq --filter tid==1", "takes no --filter"),
    ("runq --top many", "'many' is not a whole number"),
    ("states -o x.svg", "no picture"),
    ("oncpu -o x.png", "name a .svg"),
    ("offcpu --state bored", "'bored' is not a state"),
    ("fileslow --threshold long", "'long' is not a duration"),
    ("latency", "needs two events"),
    ("latency --from shop:order --to shop:ship --by id", "'id' is not a field of shop:ship"),
    ("agg --of sise", "did you mean 'size'"),
    ("agg --histogram", "--of"),
    ("agg --by cpu,cpu,cpu,cpu,cpu,cpu,cpu,cpu,tid", "'tid' is one key too many"),
])
def test_bad_questions_get_one_line(wisp, made, tmp, options, words):
    assert words in wisp.refuses("report", *options.split(), stories.tell_everything(made), cwd=tmp)
    assert not list(tmp.glob("x.*"))


def test_a_missing_switch_is_counted_and_makes_no_false_wait(ask, story):
    story.wake(0, 20, 10)
    story.call(8, 9, 10, "read", 0)
    story.switch(10, 10, ASLEEP, 0)
    states = ask("states", story.end(10))
    assert states["missing_switches"] == 1 and row(states["threads"], running_ns=2 * MS)
    assert ask("runq", story.made.path)["latency"]["count"] == 0
    story.switch(20, 0, RUNNABLE, 30)
    story.switch(90, 0, RUNNABLE, 10)
    assert row(ask("states", story.end(90))["threads"], tid=30, running_ns=0, unknown_ns=70 * MS)


def test_user_frames_are_named_by_the_mapping_of_their_time(wisp, made):
    def sample(time, *frames):
        made(time, "profile:sample", 0, by(7, callstack_user=[Hex(frame) for frame in frames]))

    for time, file in [(0, 1), (10, 2)]:
        made(time, "symbols:mapping", 0, by(7), start=Hex(0x5000), size=0x1000, offset=0x100,
             file=file, path=f"/gone/lib{file}.so", build_id="")
        made(time, "symbols:function", file=file, offset=0x100, size=0x10, name=f"work{file}")
        sample(time + 1, 0x5000, 0x5010, 0x5800, 0x5900, 0x9001, 2**64 - 1)
    assert wisp("report", "oncpu", "--folded", made.flush()).stdout.splitlines() == [
        f"worker;[cut];0x9000;[lib{file}.so];work{file};work{file} 1" for file in (1, 2)]


def test_tcp_bears_with_a_connection_from_before_the_trace(ask, made):
    socket = {"skaddr": Hex(8), "sport": 80, "dport": 5000}
    made(1, "tcp_retransmit_skb", **socket)
    made(2, "inet_sock_set_state", **socket, oldstate=1, newstate=7)
    assert [(each["event"], each["pid"], each["duration_ns"], each["retransmits"])
            for each in ask("tcp", made.flush())["connections"]] == [
        ("retransmit", None, None, 1), ("close", None, None, 1)]


def test_a_thread_is_reported_for_just_as_long_as_it_is_in_the_followed_cgroup(ask, tmp):
    story = Story(MadeTrace(tmp / "t", env='followed_cgroup = "/box"; followed_cgroup_id = 2;'))

    def move(time, path, number):
        story(time, 0, "cgroup_attach_task", 1, dst_root=0, dst_id=number, pid=20, dst_path=path)

    story.enable("sched_waking")
    story(0, 0, "lttng_statedump_cgroup_thread", 1, id=2, tid=10)
    story.switch(1, 20, RUNNABLE, 10)
    move(10, "/box/inner", 3)
    story.switch(12, 10, RUNNABLE, 20)
    story.switch(15, 20, RUNNABLE, 10)
    story.switch(17, 10, ASLEEP, 20)
    story(18, 0, "cgroup_attach_task", 1, dst_root=4, dst_id=9, pid=20, dst_path="/version-1")
    move(20, "/boxes", 4)
    trace = story.end(40)
    assert milliseconds(row(ask("states", trace)["threads"], tid=20), "running_ns",
                        "runnable_ns") == [6, 2]
    assert {found["cgroup"]: found["total_ns"] / MS for found in ask("runq", trace)["cgroups"]} == {
        "/box": 3, "/box/inner": 2}


def test_a_sleep_is_divided_among_the_cgroups_that_it_was_slept_in(ask, story):
    story(0, 0, "lttng_statedump_cgroup", 1, id=2, path="/a")
    story(0, 0, "lttng_statedump_cgroup_thread", 1, id=2, tid=10)
    story.switch(1, 10, ASLEEP, 0)
    story(16, 0, "cgroup_attach_task", 1, dst_root=0, dst_id=3, pid=10, dst_path="/b")
    story.wake(21, 0, 10)
    answer = ask("states", story.end(21))
    assert {found["cgroup"]: found["sleep_ns"] / MS for found in answer["cgroups"]} == {
        "/a": 15, "/b": 5}
    assert row(answer["threads"], tid=10)["sleep_ns"] == 20 * MS


def test_a_cgroup_goes_by_its_path_whenever_the_trace_gives_that(ask, made):
    for time, number in enumerate([5, 6, 7, 7]):
        made(time, "tick", 0, by(10, cgroup=number))
    made(4, "lttng_statedump_cgroup", id=5, path="/service")
    made(5, "cgroup_mkdir", root=0, id=8, path="/service")
    made(6, "tick", 0, by(10, cgroup=8))
    groups = ask("agg", made.flush(), "--event=tick", "--by=cgroup")["groups"]
    assert {found["cgroup"]: found["count"] for found in groups} == {"/service": 2, "6": 1, "7": 2}
