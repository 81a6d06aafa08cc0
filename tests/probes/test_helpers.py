"""The preloaded helpers, and counters as contexts."""
import errno
import os

import pytest

from harness import BUILD, run
from .tracing import as_root, record

INSTRUMENTED = ("-finstrument-functions", "-Wl,-z,now,--build-id")


def test_each_way_to_take_a_lock_is_recorded(wisp, compiled):
    got = record(wisp, "--with", "locks", "--", compiled("locker.c"))
    mutex, rwlock, condition = map(int, got.output.split())
    ours = [event for event in got.all if event["fields"].get("lock") in (mutex, rwlock)]
    assert [(event["name"].removeprefix("pthread:"), event["fields"].get("status"))
            for event in ours] == [
        ("mutex_lock", 0), ("rwlock_rdlock", 0), ("mutex_lock", errno.EBUSY),
        ("mutex_lock", errno.ETIMEDOUT), ("rwlock_rdlock", 0), ("rwlock_unlock", None),
        ("rwlock_wrlock", errno.ETIMEDOUT), ("mutex_unlock", None),
        ("cond_wait", errno.ETIMEDOUT), ("mutex_unlock", None), ("rwlock_unlock", None)]
    assert [bool(event["fields"]["waited_ns"]) for event in ours[:4]] == [False] * 3 + [True]
    assert got.values("pthread:cond_wait", "cond") == [condition]


@pytest.mark.parametrize("compiler", ["gcc", "musl-gcc"])
def test_the_locks_of_c11_are_recorded_once(wisp, compiled, compiler):
    got = record(wisp, "--with", "locks", "--", compiled("c11_locker.c", compiler=compiler))
    assert [(event["name"].removeprefix("pthread:"), event["fields"].get("status"))
            for event in got.all if "lock" in event["fields"]] == [
        ("mutex_lock", 0), ("mutex_lock", errno.EBUSY), ("mutex_lock", errno.ETIMEDOUT),
        ("mutex_unlock", None), ("cond_wait", errno.ETIMEDOUT), ("mutex_unlock", None)]


def test_a_robust_mutex_that_is_beyond_recovery_says_so_each_time(wisp, compiled):
    got = record(wisp, "--with", "locks", "--", compiled("robust.c"))
    assert [(fields["status"], bool(fields["waited_ns"]))
            for fields in got.fields("pthread:mutex_lock")] == [
        (0, False), (errno.ETIMEDOUT, True), (errno.EOWNERDEAD, False),
        (errno.ENOTRECOVERABLE, False), (errno.ENOTRECOVERABLE, False)]


def test_conditions_still_wake_their_waiters(wisp):
    got = record(wisp, "--with", "locks", "--", "/usr/bin/python3", "-c",
                 "import threading; other = threading.Thread(target=print, args=['woken']);"
                 "other.start(); other.join()")
    assert got.output == "woken\n" and got.events("pthread:mutex_lock")


@pytest.mark.skipif(os.uname().machine != "x86_64", reason="others have one version of each")
def test_conditions_reach_the_current_version_of_their_functions(wisp, compiled):
    got = record(wisp, "--with", "locks", "--", compiled("waiter.c"))
    assert got.output == "woken\n" and got.values("pthread:cond_wait", "status") == [0, 0]


@pytest.mark.parametrize("compiler", ["gcc", "musl-gcc"])
@pytest.mark.parametrize("helpers", ["malloc", "locks", "malloc,locks,functions"])
def test_the_dynamic_linkers_last_error_stays_the_programs(wisp, compiled, helpers, compiler):
    program = compiled("loader.c", compiler=compiler)
    assert record(wisp, "--with", helpers, "--", program).output == "done\n"


@pytest.mark.parametrize("helper, event", [("malloc", "libc:memalign"),
                                           ("locks", "pthread:rwlock_rdlock")])
def test_a_plug_ins_constructor_can_wait_for_a_thread(wisp, compiled, helper, event):
    got = record(wisp, "--with", helper, "--", compiled("loader.c"),
                 compiled("loader.c", "-DPLUG_IN", "-shared", "-fPIC"))
    assert got.output == "done\n" and got.events(event)


@pytest.mark.parametrize("helper, event", [("malloc", "libc:memalign"),
                                           ("locks", "pthread:rwlock_rdlock")])
def test_so_can_one_that_is_loaded_before_the_helper_has_started(wisp, compiled, helper, event):
    program = compiled("opener.c", "-Wl,--no-as-needed",
                       compiled("opener.c", "-DLIBRARY", "-shared", "-fPIC"))
    plug_in = compiled("loader.c", "-DPLUG_IN", "-shared", "-fPIC")
    got = record(wisp, "--with", helper, "--", program, env={"PLUG_IN": str(plug_in)})
    assert got.events(event)


def test_instrumented_functions_are_named_in_a_child_too(wisp, compiled):
    got = record(wisp, "--with", "functions", "--",
                 compiled("ticker.c", "-finstrument-functions"), 1, "fork")
    calls = {row["name"]: row["calls"]
             for row in wisp.json("report", "calltime", got.trace)["functions"]}
    assert calls["tick"] == 2 and len(got.events("function:mapping")) == 2


@pytest.mark.parametrize("place", ["program", "library", "musl"])
def test_a_child_names_its_functions_while_the_linker_is_locked(wisp, compiled, place):
    if place == "program":
        program = file = compiled("cramped.c", *INSTRUMENTED)
    elif place == "musl":  # which has no hooks of its own to link with
        program = file = compiled("cramped.c", *INSTRUMENTED, "-Wl,--allow-shlib-undefined",
                                  BUILD / "lib/wisp/with-functions.so", compiler="musl-gcc")
    else:
        file = compiled("cramped.c", *INSTRUMENTED, "-DCALLEE", "-shared", "-fPIC")
        program = compiled("cramped.c", "-DCALLER", file)
    got = record(wisp, "--with", "functions", "--", program, "fork")
    mapping, = got.fields("function:mapping")
    assert mapping["path"] == str(file.resolve())
    assert f"Build ID: {mapping['build_id']}\n" in run("readelf", "-n", file).stdout
    assert [row["name"] for row in wisp.json("report", "calltime", got.trace)["functions"]] == \
        ["first_call"]


def test_the_first_instrumented_call_fits_a_small_signal_stack(wisp, compiled):
    got = record(wisp, "--with", "functions", "--", compiled("cramped.c", *INSTRUMENTED), "signal")
    assert int(got.output) <= 4096 + 512 and got.events("function:mapping")


def test_a_threads_counters_grow_with_what_it_does(wisp):
    got = record(wisp, "--with", "malloc", "-t",
                 "perf:thread:page-fault,perf:thread:task-clock,perf:thread:context-switches",
                 "--", "/usr/bin/python3", "-Sc",
                 "import time; b'x' * 777777; time.sleep(0.01); b'x' * 888888")
    first, second = (event["context"] for event in got.events("libc:malloc")
                     if event["fields"]["size"] // 100 in (7778, 8889))
    assert second["perf_thread_page_fault"] - first["perf_thread_page_fault"] >= 777777 // 4096 - 40
    assert second["perf_thread_task_clock"] > first["perf_thread_task_clock"]
    assert second["perf_thread_context_switches"] > first["perf_thread_context_switches"]


@as_root
@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="migrating takes two CPUs")
def test_a_mapped_counter_follows_threads_and_forks_and_is_unmapped(wisp):
    got = record(wisp, "--with", "malloc", "-t", "perf:thread:cpu-migrations", "--",
                 "/usr/bin/python3", "-Sc", """if True:
        import os, threading, time
        cpus = sorted(os.sched_getaffinity(0))[:2]
        def wander():
            b'x' * 777777
            for cpu in cpus * 10:
                os.sched_setaffinity(0, {cpu})
            time.sleep(0.01)
            b'x' * 888888
        def mappings():
            return open('/proc/self/maps').read().count('perf_event')
        thread = threading.Thread(target=wander)
        thread.start()
        while len(os.listdir('/proc/self/task')) > 1:
            time.sleep(0.01)
        assert mappings() == 1 and len(os.listdir('/proc/self/fd')) == 4
        if not os.fork():
            wander()
            os._exit(0)
        assert os.wait()[1] == 0""")
    counts = [event["context"]["perf_thread_cpu_migrations"] for event in got.events("libc:malloc")
              if event["fields"]["size"] // 100 in (7778, 8889)]
    assert len(counts) == 4 and counts[1] - counts[0] >= 19 and counts[3] - counts[2] >= 19


@as_root
def test_a_cpus_counters_are_on_the_kernels_events(wisp):
    got = record(wisp, "--syscall=getppid", "-k", "sched_process_exit", "-t",
                 "perf:cpu:page-fault,perf:cpu:cpu-clock", "--", "taskset", "-c",
                 min(os.sched_getaffinity(0)), "/usr/bin/python3", "-Sc",
                 "import os; os.getppid(); [bytes(99) + b'x' for _ in range(30000)]; os.getppid()")
    first, second = got.events("syscall_entry_getppid")
    grown = {name: second["context"][f"perf_cpu_{name}"] - first["context"][f"perf_cpu_{name}"]
             for name in ("page_fault", "cpu_clock")}
    assert grown["page_fault"] >= 30000 * 100 // 4096
    assert grown["cpu_clock"] == pytest.approx(second["time"] - first["time"], rel=0.5)
    assert len(got.events("sched_process_exit")) == 1


@as_root
def test_a_cpus_counters_are_on_uprobes(wisp, compiled):
    program = compiled("spinner.c")
    got = record(wisp, "-e", f"uprobe:{program}:touch", "-e", f"uretprobe:{program}:touch",
                 "-t", "perf:cpu:cs,perf:cpu:page-fault", "--stacks", "--", "taskset", "-c",
                 min(os.sched_getaffinity(0)), program, "touch")
    (entry,), (leaving,) = got.events("uprobe:touch"), got.events("uretprobe:touch")
    assert leaving["context"]["perf_cpu_page_fault"] >= \
        entry["context"]["perf_cpu_page_fault"] + 1000
    assert got.names(leaving)[:2] == ["touch", "main"] and got.names(leaving)[-1] == "_start"


@as_root
@pytest.mark.parametrize("events, context", [("-u*", "perf:thread:cpu-cycles"),
                                             ("-ksched_switch", "perf:cpu:cache-misses")])
def test_a_missing_hardware_counter_is_refused_plainly(wisp, events, context):
    if "not supported" not in run("perf", "stat", "-e", "cycles", "true").stderr:
        pytest.skip("this machine has hardware counters")
    assert "this machine has no hardware counter" in wisp.refuses("record", events, "-t", context,
                                                                  "--", "true")
