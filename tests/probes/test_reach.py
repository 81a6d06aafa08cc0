"""What a recording takes is recorded, or the recording says that it is not."""
import platform
import shutil
from collections import Counter

import pytest

from harness import BUILD, LIBRARY, run
from .tracing import Attached, as_root, record, start_gated

pytestmark = as_root
LINKED = (f"-L{BUILD}/lib", f"-Wl,-rpath,{BUILD}/lib", "-lwisp")
FAMILY = "../../spine/sources/family.c"


def has_stack(event):
    return bool(event["context"].get("callstack_user"))


def stacks_by_name(got, *prefixes):
    return Counter((event["name"], has_stack(event)) for event in got.all
                   if event["name"].startswith(prefixes))


def test_run_time_probes_are_recorded_beside_those_with_stacks(wisp, compiled):
    got = record(wisp, "-u", "job:c*,job:d*", "--stacks", "--", compiled("mixed.c", *LINKED))
    assert stacks_by_name(got, "job:") == {("job:compiled", True): 3, ("job:dynamic", False): 3}
    assert "warning" not in got.messages


def test_a_reports_stacks_go_only_on_the_events_that_need_them(wisp, compiled):
    got = record(wisp, "--for", "latency", "--for", "offcpu", "-k", "sched_s*", "--",
                 compiled("mixed.c", *LINKED))
    assert stacks_by_name(got, "job:", "syscall_entry_clock_nanosleep") == {
        ("job:compiled", False): 3, ("job:dynamic", False): 3,
        ("syscall_entry_clock_nanosleep", False): 3}
    assert not (got.trace / "probes").exists(), "the program's probes are no breakpoints"
    switches = got.events("sched_switch")
    assert switches and all("callstack_user" in event["context"] for event in switches)
    assert any(row["call"] == "clock_nanosleep" and "main" in row["stack"]
               for row in wisp.json("report", "offcpu", got.trace)["stacks"])


def test_only_allocations_have_stacks_for_memory(wisp, compiled):
    got = record(wisp, "--for", "memory", "--", compiled("mixed.c", *LINKED))
    assert stacks_by_name(got, "job:") == {("job:compiled", False): 3, ("job:dynamic", False): 3}
    assert [has_stack(event) for event in got.events("libc:malloc")
            if event["fields"]["size"] == 12345] == [True] * 3


def test_a_file_that_is_loaded_later_leaves_a_gap_unless_it_was_named(wisp, compiled):
    program, plug_in = compiled("late.c"), compiled("late.c", "-DPLUG_IN", "-shared", "-fPIC")
    got = record(wisp, "-e", "usdt::late:loaded", "--", program, plug_in)
    assert wisp.summary(got.trace)["gaps"] == 1
    assert f"'{plug_in}' was loaded later" in got.messages and "never" not in got.messages
    got = record(wisp, "-e", f"usdt:{plug_in}:late:loaded", "--", program, plug_in)
    assert (len(got.events("late:loaded")), wisp.summary(got.trace)["gaps"]) == (1, 0)


def test_so_does_one_that_is_gone_before_the_daemon_looks(wisp, compiled, tmp):
    plug_in = shutil.copy(compiled("late.c", "-DPLUG_IN", "-shared", "-fPIC"), tmp)
    daemon = wisp.json("daemon", "start")["pid"]
    got = record(wisp, "-e", "usdt::late:loaded", "--", "sh", "-c",
                 f"kill -STOP {daemon}; {compiled('late.c')} {plug_in} delete; kill -CONT {daemon}")
    assert wisp.summary(got.trace)["gaps"] == 1
    assert "gone before it could be probed" in got.messages and "never" not in got.messages


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the instructions are x86's")
@pytest.mark.parametrize("instruction", ["lock incl (%rdi)", "hlt"])
def test_an_instruction_that_the_kernel_refuses_is_refused_at_once(wisp, tmp, instruction):
    (tmp / "odd.c").write_text('__attribute__((naked)) void odd(void) { asm("%s; ret"); }\n'
                               "int main() { return 0; }" % instruction)
    run("gcc", "-fcf-protection=none", "-o", tmp / "odd", tmp / "odd.c")
    assert "the kernel cannot probe" in wisp.refuses("record", "-e", f"uprobe:{tmp}/odd:odd", "--",
                                                     tmp / "odd")


def have_descendants(parent, *kinds):
    for kind in kinds:
        print(kind, file=parent.stdin, flush=True)
        assert parent.stdout.readline() == "done\n"


def test_descendants_that_start_after_the_attach_are_recorded(wisp, compiled):
    kinds = ["child", "grandchild", "orphan"]
    target, stranger = (start_gated(wisp, compiled(FAMILY), env={"LD_PRELOAD": str(LIBRARY)})
                        for _ in range(2))
    attached = Attached(wisp, target.pid, "-u", "family:*")
    for parent in (stranger, target, stranger):
        have_descendants(parent, *kinds)
    assert attached.stop().values("family:born", "kind") == kinds


def test_a_later_descendant_without_the_library_is_named(wisp, compiled):
    shell = start_gated(wisp, "sh", "-c", f"echo ready; read go; {compiled(FAMILY)} child")
    attached = Attached(wisp, shell.pid, "-u", "family:*")
    shell.communicate("\n")
    assert "the events of 'family' are missing" in attached.finish().messages


@pytest.mark.parametrize("orphaned", [False, True])
def test_one_with_the_library_is_recorded_or_named(wisp, compiled, orphaned):
    """The pipe ends when the program does."""
    command = f"(read go <&3; exec {compiled(FAMILY, '-Wl,--no-as-needed', *LINKED)} child)"
    start = f"({command} &); echo waiting" if orphaned else f"echo waiting; {command}; true"
    shell = start_gated(wisp, "sh", "-c", "echo ready; read go; exec 3<&0; { %s; } | cat" % start)
    attached = Attached(wisp, shell.pid, "-u", "family:*")
    print(file=shell.stdin, flush=True)
    assert shell.stdout.readline() == "waiting\n"
    shell.communicate("\n")
    got = attached.finish()
    assert (got.values("family:born", "kind"), "parent ends first" in got.messages) == \
        (([], True) if orphaned else (["child"], False))


@pytest.mark.parametrize("options", [(), ("--stacks",), ("--with", "malloc"), ("--for", "offcpu"),
                                     ("--for", "memory"),
                                     ("-e", "usdt::php:request__startup")])
def test_a_runtime_keeps_its_settings_unless_a_probe_needs_them(wisp, options):
    got = record(wisp, *options, "--", "php", "-n", "-r",
                 "function f($n) { return $n ? 1 + f($n - 1) : 0; } echo f(100000),"
                 "getenv('USE_ZEND_DTRACE'), getenv('JAVA_TOOL_OPTIONS');")
    assert got.output == "100000"


@pytest.mark.parametrize("options, script", [
    ((), ("/usr/bin/python3", "-c", "def grow(): return bytearray(1 << 20)\ngrow()")),
    (("--with", "scripts"), ("/usr/bin/python3", "-c",
                             "def grow(): return bytearray(1 << 20)\ngrow()")),
    (("--with", "scripts"), ("php", "-n", "-r",
                             "function grow() { return str_repeat('x', 9 << 20); } grow();"))])
def test_memory_is_charged_to_a_scripts_function(wisp, options, script):
    got = record(wisp, "--for", "memory", *options, "--", *script)
    assert "grow" in [row["name"] for row in wisp.json("report", "memory", got.trace)["functions"]]
    assert len([event for event in got.all if event["name"].endswith(":function__entry")
                and event["fields"]["func"] == "grow"]) == 1


def test_programs_that_start_as_the_recording_begins_or_ends_are_not_named(wisp, compiled):
    shell = start_gated(wisp, "sh", "-c", "echo ready; while :; do %s child; done" % compiled(
        FAMILY, "-Wl,--no-as-needed", *LINKED))
    for _ in range(10):
        assert "missing" not in Attached(wisp, shell.pid, "-u", "family:*").stop().messages


def test_all_the_probes_of_another_program_need_no_settings(wisp, compiled):
    got = record(wisp, "-e", f"usdt:{compiled(FAMILY)}:*:*", "--", "env")
    assert "USE_ZEND_DTRACE" not in got.output and "JAVA_TOOL_OPTIONS" not in got.output
