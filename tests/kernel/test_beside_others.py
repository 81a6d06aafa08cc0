"""The BPF back end on this machine's own kernel, beside other tracers and under pressure."""
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from harness import WISP, run, wait_until
from kernel.tracing import CALLS, TRACEFS, fields
from writers import as_root, daemon_pid, frozen_daemon, kill_daemon

pytestmark = [as_root, pytest.mark.skipif(not Path("/sys/kernel/btf/vmlinux").exists(),
                                          reason="this kernel has no BTF; the guest's has")]
BPF = {"WISP_KERNEL": "bpf"}
WITH_TRACEFS = ("unshare", "-m", "sh", "-c", f'mount -t tracefs none {TRACEFS}; exec "$@"', "sh")
BPFTOOL = "/usr/sbin/bpftool"
SIGNALS = 5000
SIGNALLER = f"""#!/usr/bin/python3 -S
import os
for _ in range({SIGNALS}):
    os.kill(os.getpid(), 23)
"""


@pytest.fixture
def signaller(tmp):
    (tmp / "urgent").write_text(SIGNALLER)
    (tmp / "urgent").chmod(0o755)
    return tmp / "urgent"


@pytest.mark.alone
def test_perf_bpftrace_and_two_sessions_each_see_all_their_events(wisp, tmp, signaller):
    for name in "one", "two":
        wisp("create", name, "-o", tmp / name, env=BPF)
        wisp("enable-event", "-k", "signal_generate,syscall_entry_kill", "--filter",
             'sig == 23 && $ctx.procname == "urgent"')
        wisp("start")
    script = ('tracepoint:signal:signal_generate, tracepoint:syscalls:sys_enter_kill '
              '/comm == "urgent" && args->sig == 23/ { @[probe] = count(); }')
    done = run(*WITH_TRACEFS, "bpftrace", "-e", script, "-c",
               f"/usr/bin/perf stat -x, -e signal:signal_generate,syscalls:sys_enter_kill "
               f"--filter sig==23 {signaller}")
    wisp("destroy", "--all")
    assert re.findall(r"@\[.*\]: (\d+)", done.stdout) == [str(SIGNALS)] * 2
    assert [int(count) >= SIGNALS for count in re.findall(r"^(\d+),", done.stderr, re.M)] == [1, 1]
    for name in "one", "two":
        events = wisp.events(tmp / name)
        assert len(fields(events, "signal_generate")) == SIGNALS
        assert len(fields(events, "syscall_entry_kill")) == SIGNALS


@pytest.mark.alone
def test_interrupts_are_not_lost_inside_the_program_of_another_tracepoint(wisp, tmp):
    wisp("create", "s", "-o", tmp / "trace", env=BPF)
    wisp("enable-event", "-k", "raw_syscalls:sys_enter", "--filter", "id < -1")
    wisp("enable-event", "-k", "irq_handler_*,irq_softirq_*,timer_hrtimer_expire_*")
    wisp("start")
    run(CALLS, "flood", 200_000)
    wisp("destroy")
    assert len(fields(wisp.events(tmp / "trace"), "timer_hrtimer_expire_entry")) > 100
    assert wisp.summary(tmp / "trace")["lost"] == 0


def test_dropped_hits_that_a_filter_might_refuse_are_no_count(wisp, tmp):
    wisp("record", "-o", tmp / "trace", "-a", "-k", "raw_syscalls:sys_enter,timer_hrtimer_start",
         "--filter", "$ctx.pid < 0", "--", CALLS, "flood", 200_000, env=BPF)
    summary = wisp.summary(tmp / "trace")
    assert summary["lost"] == 0 and summary["gaps"] > 0


def test_a_recording_keeps_its_orphans_rather_than_take_a_context(wisp, tmp):
    record = wisp.spawn(WISP, "record", "-o", tmp / "trace", "--syscall", "--", "sh", "-c",
                        "echo; cat", env=BPF, stderr=subprocess.DEVNULL)
    record.stdout.readline()
    session, = wisp.json("list")["sessions"]
    refusal = wisp.refuses("add-context", "-s", session["name"], "-k", "-t", "uid")
    assert "would lose track" in refusal


@pytest.mark.alone
def test_recordings_in_quick_succession_do_not_fill_a_tracepoint(wisp, tmp):
    """It takes 64 programs, and those of ended recordings are slow to go."""
    for number in range(70):
        wisp("record", "-o", tmp / f"t{number}", "-k", "signal_generate", "--", "true", env=BPF)
        shutil.rmtree(tmp / f"t{number}")
        links = run("ls", "-l", f"/proc/{daemon_pid(wisp)}/fd", status=None).stdout
        assert links.count("bpf_link") + links.count("bpf-link") <= 20


def test_each_of_many_starts_has_all_its_events_and_no_others(wisp, tmp):
    """A tracepoint's last attachment is still being closed when the next is made."""
    wisp.spawn(CALLS, "flood", 10**12)
    wisp("create", "s", "-o", tmp / "trace", env=BPF)
    wisp("enable-event", "-k", "signal_generate,syscall_entry_kill", "--filter",
         f"sig == 23 && pid == {os.getpid()}")
    for _ in range(20):
        wisp("start")
        os.kill(os.getpid(), 23)
        wisp("stop")
        os.kill(os.getpid(), 23)
    wisp("destroy")
    assert [event["name"] for event in wisp.events(tmp / "trace")
            if "statedump" not in event["name"]] == ["syscall_entry_kill", "signal_generate"] * 20


def test_a_killed_daemon_leaves_nothing_attached(wisp, tmp):
    record = wisp.spawn(WISP, "record", "-o", tmp / "trace", "--syscall", "-k",
                        "sched_switch,signal_generate", "--", "sh", "-c", "echo; cat", env=BPF,
                        stderr=subprocess.DEVNULL)
    record.stdout.readline()
    daemon = daemon_pid(wisp)
    ours = {number for file in Path(f"/proc/{daemon}/fdinfo").iterdir() if file.exists()
            for number in re.findall(r"prog_id:\s*(\d+)", file.read_text())}
    assert len(ours) >= 5
    kill_daemon(wisp, daemon)
    wait_until(lambda: ours.isdisjoint(re.findall(r"(?m)^(\d+):", run(BPFTOOL, "prog").stdout)),
               "the kernel has let go of every program")
    record.communicate()
    wisp("recover", "--discard")


def test_other_processes_take_no_room_and_count_as_no_loss(wisp, tmp, signaller):
    record = wisp.spawn(WISP, "record", "-o", tmp / "trace", "--subbuf-size", "4k", "-k",
                        "signal_generate,syscall_entry_kill", "--", "sh", "-c", "echo; read x",
                        env=BPF)
    record.stdout.readline()
    with frozen_daemon(wisp):
        for _ in range(4):
            run(signaller)
    record.communicate()
    assert wisp.summary(tmp / "trace")["lost"] == 0
    assert not fields(wisp.events(tmp / "trace"), "syscall_entry_kill")


def test_a_child_that_is_forked_while_the_ring_is_full_is_followed(wisp, tmp, signaller):
    record = wisp.spawn("taskset", "-c", min(os.sched_getaffinity(0)), WISP, "record", "-o",
                        tmp / "trace", "--subbuf-size", "4k", "-k", "syscall_entry_kill", "--",
                        "sh", "-c", f"echo; read x; {signaller}; {signaller}; echo; read x",
                        env=BPF)
    record.stdout.readline()
    with frozen_daemon(wisp):
        print(file=record.stdin, flush=True)
        record.stdout.readline()
    record.communicate()
    lost = wisp.summary(tmp / "trace")["lost"]
    assert lost + len(fields(wisp.events(tmp / "trace"), "syscall_entry_kill")) == 2 * SIGNALS
