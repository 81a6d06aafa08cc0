"""Profiles, and stacks on events, in code that has no frame pointers."""
import os
import shutil
from pathlib import Path

import pytest

from harness import run
from writers import daemon_pid, frozen_daemon
from .tracing import (CUT, as_nobody, as_root, Attached, NOBODY, record, record_running, Recording,
                      release, start_gated)

pytestmark = as_root


def stacks_in(got, function):
    """The stacks that hold a function, from there outwards."""
    stacks = [got.names(event) for event in got.events("profile:sample")]
    return [stack[stack.index(function):] for stack in stacks if function in stack]


@pytest.mark.parametrize("mode, start, end", [
    ("plain", ["spin", "middle", "main"], "_start"), ("fork", ["spin", "middle", "main"], "_start"),
    ("thread", ["spin", "middle"], None), ("signal", ["spin"], "_start")])
def test_stacks_are_whole(wisp, compiled, mode, start, end):
    got = record(wisp, "--profile=499", "--", compiled("spinner.c"), mode)
    stacks = stacks_in(got, "spin")
    assert len(stacks) > len(got.events("profile:sample")) / 2
    for stack in stacks:
        assert stack[:len(start)] == start and stack[-1] == (end or stack[-1]) != "[cut]", stack
    assert run("babeltrace2", got.trace).stdout.count("\n") == len(got.all)


def test_a_running_process_is_profiled_with_its_kernel_stacks(wisp, compiled):
    got = record_running(wisp, start_gated(wisp, compiled("spinner.c"), "touch"),
                         "--profile=context-switches:1", "--profile=9999")
    assert any(event["context"]["callstack_kernel"] for event in got.events("profile:sample"))
    assert any("page_fault" in name for name in got.values("lttng_statedump_kernel_symbol", "name"))
    assert {event["context"]["procname"] for event in got.events("profile:sample")} == {"spinner"}


def test_the_kernels_symbols_are_read_before_the_first_sample(wisp):
    child = start_gated(wisp, "sh", "-c", "echo ready; read line")
    attached = Attached(wisp, child.pid, "--profile")
    bytes_read = int(Path(f"/proc/{daemon_pid(wisp)}/io").read_text().split()[1])
    attached.stop()
    assert bytes_read > 0.9 * len(Path("/proc/kallsyms").read_bytes())


def test_a_loaded_library_is_named_after_it_is_gone(wisp, compiled, tmp):
    library = shutil.copy(compiled("spinner.c", "-shared", "-fPIC"), tmp / "libspin.so")
    build_id = run("readelf", "-n", library).stdout.split("Build ID: ")[1].split()[0]
    got = record(wisp, "--profile", "--", compiled("spinner.c"), "dlopen", library)
    os.unlink(library)
    assert (str(library), build_id) in [(fields["path"], fields["build_id"])
                                        for fields in got.fields("symbols:mapping")]
    assert ";main;middle;spin" in wisp("report", "oncpu", "--folded", got.trace).stdout


def test_a_stack_deeper_than_the_copy_is_marked(wisp, compiled):
    stacks = stacks_in(record(wisp, "--profile", "--", compiled("spinner.c"), "deep"), "spin")
    assert stacks and all(set(stack[1:-1]) == {"descend"} and stack[-1] == "[cut]"
                          and len(stack) > 50 for stack in stacks)


def test_compiled_code_is_named_by_its_perf_map(wisp, compiled):
    got = record(wisp, "--profile", "--", compiled("spinner.c"), "jit")
    os.unlink(got.output.split()[-1])
    assert {tuple(stack[:4]) for stack in stacks_in(got, "spin")} == {
        ("spin", "Compiled.method(int)", "compile_and_run", "main")}


def test_debians_python_unwinds_to_its_entry(wisp):
    got = record(wisp, "--profile=999", "--", "/usr/bin/python3", "-c",
                 "import json; [json.loads(json.dumps([{'a': 1.5}] * 999)) for _ in range(300)]")
    stacks = [event["context"]["callstack_user"] for event in got.events("profile:sample")]
    assert sum(CUT not in stack for stack in stacks) >= 0.95 * len(stacks) > 0
    assert "Py_BytesMain" in got.values("symbols:function", "name")


def test_every_nth_page_fault(wisp, compiled):
    got = record(wisp, "--profile=page-faults:10", "--", compiled("spinner.c"), "touch")
    # Each CPU counts to ten by itself.
    assert abs(len(stacks_in(got, "touch")) - 100) <= os.cpu_count()
    assert set(got.values("profile:sample", "period")) == {10}


BURST = """
import mmap, os
os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
pages = mmap.mmap(-1, 2000 * mmap.PAGESIZE, mmap.MAP_PRIVATE)
pages.madvise(mmap.MADV_NOHUGEPAGE)
input("ready\\n")
for at in range(0, len(pages), mmap.PAGESIZE):
    pages[at] = 1
input("done\\n")
"""


def test_samples_lost_at_the_very_end_are_counted(wisp):
    child = start_gated(wisp, "/usr/bin/python3", "-c", BURST)
    attached = Attached(wisp, child.pid, "--profile=page-faults:1")
    with frozen_daemon(wisp):
        release(child)
        assert child.stdout.readline() == "done\n"
    got = attached.stop()
    assert got.lost > 0 and "sample less often" in got.messages
    assert 2000 <= len(got.events("profile:sample")) + got.lost < 2100


@pytest.mark.parametrize("contexts, test", [(["-t", "uid,gid"], "period > 0"),
                                            ([], "$ctx.uid == 65534")])
def test_samples_of_a_process_that_is_gone_have_its_owner(wisp, contexts, test):
    child = start_gated(wisp, *NOBODY, "sh", "-c",
                        "echo ready; read line; /bin/true; echo done; read line")
    attached = Attached(wisp, child.pid, "--profile=1", *contexts)
    session, = wisp.json("list")["sessions"]
    wisp("enable-event", "-s", session["name"], "--profile=page-faults:5", "--filter", test)
    with frozen_daemon(wisp):
        release(child)
        assert child.stdout.readline() == "done\n"
    samples = [event["context"] for event in attached.stop().events("profile:sample")]
    assert {(sample.get("uid", 65534), sample.get("gid", 65534)) for sample in samples
            if sample["procname"] == "true"} == {(65534, 65534)}


@pytest.mark.parametrize("mode", ["rotate", "snapshot"])
def test_each_part_of_a_session_names_its_own_stacks(wisp, compiled, tmp, mode):
    wisp("create", "parts", "-o", tmp / "out", *["--snapshot"] * (mode == "snapshot"))
    wisp("enable-event", "--profile", "--filter", '$ctx.procname == "spinner"')
    wisp("start")
    for _ in range(2):
        wisp.run(compiled("spinner.c"), "plain")
        wisp(*{"rotate": ["rotate"], "snapshot": ["snapshot", "record"]}[mode])
    wisp("destroy")
    parts = [Recording(wisp, path.parent, "") for path in sorted((tmp / "out").rglob("profile"))]
    assert [bool(stacks_in(part, "spin")) for part in parts[:2]] == [True, True]


def test_a_user_may_profile_their_own_program(wisp, compiled, tmp):
    if int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) > 2:
        pytest.skip("this kernel gives perf events only to root")
    nobody = as_nobody(wisp, tmp)
    run(*nobody, "record", "-o", tmp / "nobody/trace", "--profile", "--", compiled("spinner.c"),
        "fork")
    run(*nobody, "daemon", "stop")
    assert stacks_in(Recording(wisp, tmp / "nobody/trace", ""), "spin")[0][-1] == "_start"


@pytest.mark.parametrize("value, words", [
    ("0", "'0' is not a rate"), ("99999", "1 to 10000"), ("page-faults:0", "'0' is not a period"),
    ("page-fauls", "did you mean 'page-faults'"), ("task-clock:9999", "10000 nanoseconds or more")])
def test_a_bad_profile_is_one_line(wisp, value, words):
    assert words in wisp.refuses("record", f"--profile={value}", "--", "true")


def test_hardware_counters_work_or_are_refused_plainly(wisp, compiled):
    arguments = ("--profile=instructions:1000000", "--", compiled("spinner.c"), "plain")
    if "not supported" in run("perf", "stat", "-e", "instructions", "true").stderr:
        assert "no hardware counter 'instructions'" in wisp.refuses("record", *arguments)
    else:
        assert stacks_in(record(wisp, *arguments), "spin")


def test_probes_of_each_kind_have_stacks(wisp, compiled):
    got = record(wisp, "--stacks", "-u", "own:step", "-e", "uprobe::climb*", "--",
                 compiled("own.c", "-fno-ipa-cp"))
    assert got.values("own:step", "number") == list(range(100))
    for name in ("own:step", "uprobe:climb"):
        stack = got.names(got.events(name)[-1])
        assert stack[:2] == ["climb", "main"] and stack[-1] == "_start"


def test_allocations_have_stacks(wisp, compiled):
    got = record(wisp, "--with", "malloc", "--stacks", "--", compiled("forms.c"))
    event, = (event for event in got.events("libc:calloc") if event["fields"]["nmemb"] == 100000)
    assert got.names(event)[:2] == ["calloc", "main"]


@pytest.mark.parametrize("running", [False, True])
def test_the_kernels_events_have_whole_user_stacks(wisp, compiled, running):
    options = ("-k", "sched_switch", "--syscall=clock_nanosleep", "--stacks")
    if running:
        got = record_running(wisp, start_gated(wisp, compiled("spinner.c"), "nap"), *options)
    else:
        got = record(wisp, *options, "--", compiled("spinner.c"), "nap")
    for name in ("sched_switch", "syscall_entry_clock_nanosleep"):
        stacks = [got.names(event) for event in got.events(name)]
        assert any("nap" in stack and stack[-1] == "_start" for stack in stacks), stacks


def test_tracking_a_process_adds_no_samples_from_before(wisp, tmp):
    wisp("create", "s", "-o", tmp / "trace")
    wisp("enable-event", "--profile=5000")
    wisp("track", "-k", "--pid", os.getpid())
    wisp("start")
    for _ in range(10):
        ended = wisp.spawn("true")
        ended.wait()
        wisp("track", "-k", "--pid", ended.pid)
    wisp("destroy")
    samples = wisp.events(tmp / "trace", "--event", "profile:sample")
    assert {sample["context"]["pid"] for sample in samples} == {os.getpid()}
