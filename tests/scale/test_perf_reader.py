"""The perf reader with a thread for each group of CPUs, and the memory that it takes."""
import os
import re
import shutil
from pathlib import Path

import pytest

from machines import start_daemon_on, threads
from probes.tracing import Attached, release, start_gated
from writers import as_root, daemon_pid, frozen_daemon

pytestmark = [as_root, pytest.mark.skipif(not {0, 1} <= os.sched_getaffinity(0),
                                          reason="it takes CPUs 0 and 1")]
MIB = 1 << 20
CHILDREN = 40

# Each child starts on one CPU, and runs its program on the other or wherever exec puts it.
HOPPER = f"""
import os
true = os.open("/bin/true", os.O_RDONLY)
print("ready", flush=True)
input()
for number in range({CHILDREN}):
    os.sched_setaffinity(0, {{number % 2}})
    if not os.fork():
        os.sched_setaffinity(0, {{1 - number % 2}} if number % 4 < 2 else {{0, 1}})
        os.execve(true, ["true"], {{}})
    os.wait()
print("done", flush=True)
input()
"""


def test_groups_that_read_apart_agree_on_processes_calls_and_names(wisp):
    start_daemon_on(wisp, [[0], range(1, os.cpu_count())])
    hopper = start_gated(wisp, "/usr/bin/python3", "-c", HOPPER)
    attached = Attached(wisp, hopper.pid, "--syscall=execveat,exit_group", "-t", "procname",
                        "-t", "pid", "-t", "callstack-user")
    assert {"wisp-perf/0", "wisp-perf/1"} <= {name for name, _ in threads(wisp)}
    with frozen_daemon(wisp):
        release(hopper)
        assert hopper.stdout.readline() == "done\n"
    got = attached.stop()

    assert got.lost == 0 and got.values("syscall_exit_execveat", "ret") == [0] * CHILDREN
    for name, procname, function in [("syscall_entry_execveat", "python3", "execve"),
                                     ("syscall_entry_exit_group", None, "exit")]:
        events = got.events(name)
        assert len(events) == CHILDREN and {event["cpu"] for event in events} == {0, 1}
        for event in events:
            assert (event["context"]["procname"] == "python3") == bool(procname)
            assert function in got.names(event)[0].lower() and "[cut]" not in got.names(event)


def test_a_profile_marks_a_gap_where_an_exec_may_have_been_lost(wisp):
    child = start_gated(wisp, "/usr/bin/python3", "-c", """
import os
print("ready", flush=True)
input()
name = os.open("/proc/self/comm", os.O_WRONLY)
os.sched_setaffinity(0, {0})
for _ in range(40000):
    os.write(name, b"filler")
os.execv("/bin/sh", ["sh", "-c", "echo done; read line"])
""")
    attached = Attached(wisp, child.pid, "--profile")
    with frozen_daemon(wisp):
        release(child)
        assert child.stdout.readline() == "done\n"
    got = attached.stop()
    assert any(loss["events"] is None for loss in wisp.summary(got.trace)["losses"])


def mappings(wisp):
    """(name, size, resident) for each of the daemon's."""
    text = Path(f"/proc/{daemon_pid(wisp)}/smaps").read_text()
    return [(name, int(size) << 10, int(resident) << 10) for name, size, resident in re.findall(
        r"^\w+-\w+ (?:\S+ +){4}(.*)\nSize: +(\d+)[\s\S]*?^Rss: +(\d+)",
        text, re.M)]


def busy_with_stacks(wisp, tmp, *options):
    """A recording of three sources' stacks, after each of its rings has been round."""
    python = shutil.copy(os.path.realpath("/usr/bin/python3"), tmp / "python3")
    script = """
import os, time
print("ready", flush=True)
input()
for number in range(20000):
    os.sched_setaffinity(0, {number // 100 % 2})
    time.sleep(0)
    os.getppid()
print("done", flush=True)
input()
"""
    child = start_gated(wisp, python, "-c", script)
    attached = Attached(wisp, child.pid, *options, "--profile=999", "--syscall=getppid", "--stacks",
                        "-e", f"uprobe:{python}:PyLong_FromLong")
    release(child)
    assert child.stdout.readline() == "done\n"
    return attached


def kernel_rings(wisp):
    return sum(size for name, size, _ in mappings(wisp) if re.search("perf_event|bpf-map", name))


def test_stacks_keep_the_daemon_under_100_mib_for_two_cpus(wisp, tmp):
    attached = busy_with_stacks(wisp, tmp)
    rest = sum(resident for name, _, resident in mappings(wisp)
               if not re.search("perf_event|bpf-map", name))
    taken = kernel_rings(wisp) * 2 // os.cpu_count() + rest
    attached.recorder.kill()
    assert 32 * MIB < taken < 100 * MIB


def test_the_memory_budget_covers_the_kernels_rings(wisp, tmp):
    budget = 8 * MIB * os.cpu_count()
    attached = busy_with_stacks(wisp, tmp, "--memory", budget)
    stated = wisp.json("status", wisp.json("list")["sessions"][0]["name"])["ring_bytes"]
    rings = kernel_rings(wisp)
    attached.recorder.kill()
    assert 0 < rings < stated <= budget


def test_a_source_that_no_longer_fits_the_memory_is_refused(wisp, tmp):
    wisp("create", "s", "-o", tmp / "trace", "--memory", 3 * MIB * os.cpu_count())
    wisp("enable-event", "-k", "sched_switch")
    wisp("start")
    assert "is too little" in wisp.refuses("enable-event", "-k", "--profile")
    assert wisp.json("status")["ring_bytes"] <= 3 * MIB * os.cpu_count()
