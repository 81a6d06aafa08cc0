"""Through perf on this machine's own kernel: what a trace says that it does not know."""
import os
import time

import bt2
import pytest

from harness import WISP
from kernel.tracing import CALLS, fields
from sessions.test_coverage import rules
from spine.test_loss_times import MONOTONIC, lies_in, stated_losses
from writers import as_root, frozen_daemon

pytestmark = as_root
PERF = {"WISP_KERNEL": "perf"}

# For each line, so many calls, each with its own number. It prints the times between them.
SEEKER = """
import os, sys, time
os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
file, number = os.open("/dev/null", os.O_RDONLY), 0
for line in sys.stdin:
    times = [time.monotonic_ns()]
    for number in range(number + 1, number + 1 + int(line)):
        os.lseek(file, number << 32, 0)
        times.append(time.monotonic_ns())
    print(*times, flush=True)
"""


def ask(process, line):
    print(line, file=process.stdin, flush=True)
    return process.stdout.readline()


def gaps(trace):
    return [(message.beginning_default_clock_snapshot.value,
             message.end_default_clock_snapshot.value)
            for message in bt2.TraceCollectionMessageIterator(str(trace))
            if isinstance(message, bt2._DiscardedPacketsMessageConst)]


def test_a_full_ring_loses_events_when_it_was_full(wisp, tmp):
    record = wisp.spawn(WISP, "record", "-o", tmp / "trace", *MONOTONIC, "--subbuf-size", "64k",
                        "--num-subbuf", 4, "-k", "syscall_entry_lseek", "--", "/usr/bin/python3",
                        "-c", SEEKER, env=PERF)
    calls = []

    def seek(count):
        times = list(map(int, ask(record, count).split()))
        calls.extend(zip(times, times[1:]))
        return calls[-count:]

    clear = seek(10)
    for _ in range(2):
        wisp("status", wisp.json("list")["sessions"][0]["name"])
        with frozen_daemon(wisp):
            clear += seek(5000)[:100]
        wisp("status", wisp.json("list")["sessions"][0]["name"])
        clear += seek(10)
    record.communicate()
    kept = {call["offset"] >> 32 for call in fields(wisp.events(tmp / "trace"),
                                                    "syscall_entry_lseek")}
    missing = [call for number, call in enumerate(calls, 1) if number not in kept]
    losses = list(stated_losses(tmp / "trace"))
    assert len(missing) == sum(count for count, *_ in losses) > 0
    assert not [call for call in missing if not lies_in(call, losses)][:5]
    assert not [call for call in clear if lies_in(call, losses)][:5]


@pytest.mark.parametrize("forks", [False, True])
def test_a_full_rings_gap_concerns_events_only_if_it_hid_a_fork(wisp, tmp, forks):
    script = f"""
import os, sys, threading
os.sched_setaffinity(0, {{max(os.sched_getaffinity(0))}})
print(input(), flush=True)
input()
name = os.open("/proc/self/comm", os.O_WRONLY)
for _ in range(40000):
    os.write(name, b"renamed")
if {forks}:
    threading.Thread(target=threading.Event().wait, daemon=True).start()
print(flush=True)
input()
"""
    record = wisp.spawn(WISP, "record", "-o", tmp / "trace", "--subbuf-size", "64k", "--num-subbuf",
                        4, "--syscall=getppid", "-k", "sched_switch", "--", "/usr/bin/python3",
                        "-c", script, env=PERF)
    ask(record, "")
    with frozen_daemon(wisp):
        ask(record, "")
    wisp("status", wisp.json("list")["sessions"][0]["name"])
    record.communicate("\n")
    declared = [len(message.stream.cls)
                for message in bt2.TraceCollectionMessageIterator(str(tmp / "trace"))
                if isinstance(message, bt2._DiscardedPacketsMessageConst)]
    assert declared and any(declared) == forks


def test_a_program_that_perf_lets_go_of_leaves_a_gap_until_it_ends(wisp, tmp):
    if os.statvfs(tmp).f_flag & os.ST_NOSUID:
        pytest.skip("this file system ignores set-user-id bits")
    wisp.run("install", "-o", 65533, "-m", 4755, "/usr/bin/sed", tmp / "privileged")
    record = wisp.spawn(WISP, "record", "-o", tmp / "trace", *MONOTONIC, "--syscall=read", "--",
                        "sh", "-c",
                        f"read a; echo; read a; {tmp}/privileged -u 2q; read a; echo", env=PERF)
    ask(record, "")
    before = time.monotonic_ns()
    ask(record, "\n")
    during = time.monotonic_ns()
    ask(record, "")
    ask(record, "")
    after = time.monotonic_ns()
    record.communicate()
    (begin, end), = gaps(tmp / "trace")
    assert before < begin < during < end < after


def test_an_exec_from_a_second_thread_is_no_withheld_switch(wisp, tmp):
    script = ("import os, threading; "
              "threading.Thread(target=os.execv, args=('/bin/true', ['true'])).start(); "
              "threading.Event().wait()")
    # Some kernels do withhold one now and then.
    assert any("withheld" not in wisp("record", "-o", tmp / str(attempt), "-k", "sched_switch",
                                      "--", "/usr/bin/python3", "-c", script, env=PERF).stderr
               for attempt in range(10))


@pytest.mark.parametrize("reports, times", [(["offcpu", "syscalls"], 1), (["locks"], 0),
                                            (["locks", "syscalls"], 1)])
def test_the_way_in_is_named_once_if_kernel_events_were_asked_for(wisp, tmp, reports, times):
    done = wisp("record", "-o", tmp / "trace", *(f"--for={name}" for name in reports), "--", "true")
    assert done.stderr.count("kernel events come through") == times


def test_coverage_has_the_names_as_recorded_and_the_filters_that_apply(wisp, tmp):
    wisp("create", "s", "-o", tmp / "trace", env=PERF)
    wisp("enable-event", "-k", "irq:softirq_raise")
    wisp("start")
    wisp("enable-event", "-k", "sched_process_ex*", "--filter", "old_tid == 1")
    wisp("disable-event", "-k", "irq:softirq_raise")
    wisp("destroy")
    whole, filtered = "lttng_statedump_*", {"events": "sched_process_exec",
                                            "filter": "(old_tid == 1)"}
    first, *between, last = rules(tmp / "trace/kernel")
    assert first == [{"events": "!sched_process_exec *"}]
    assert [*first, filtered] in between
    assert last == [{"events": whole}, filtered]


def test_without_bpf_a_threads_own_ids_are_known_only_while_it_lives(wisp, tmp):
    wisp.run(CALLS, "without-bpf", WISP, "daemon", "start", env=PERF)
    record = wisp.spawn(WISP, "record", "-o", tmp / "trace", "-k", "sched_process_exec", "--",
                        "unshare", "-pf", "sh", "-c",
                        "read a; echo; read a; stat -Lc %i /proc/self/ns/pid; read a; echo; read a")
    ask(record, "")
    with frozen_daemon(wisp):
        space = int(ask(record, ""))
        ask(record, "")
    wisp("status", wisp.json("list")["sessions"][0]["name"])
    record.communicate()
    assert [(event["vtid"], event["vpid"], event["pid_ns"])
            for event in fields(wisp.events(tmp / "trace"), "sched_process_exec")][1:] == [
        (1, 1, space), (0, 0, 0)]
