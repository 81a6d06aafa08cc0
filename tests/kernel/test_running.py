"""Following a running process through perf_event_open, on the host."""
import os

import pytest

from harness import wait_until
from probes.tracing import as_root, Attached, start_gated
from writers import frozen_daemon

pytestmark = as_root

OBEY = """
import os, signal, sys, threading
gate, opener = os.pipe()
children, threads = [], []

def fork(work):
    children.append(os.fork())
    if not children[-1]:
        os.read(gate, 1), work(), os._exit(0)

def thread(work):
    threads.append(threading.Thread(target=lambda: (os.read(gate, 1), work())))
    threads[-1].start()

def finish():
    os.write(opener, bytes(len(children + threads)))
    [os.waitpid(child, 0) for child in children], [each.join() for each in threads]

while True:
    exec(input("ready\\n"))
"""


@pytest.fixture
def target(wisp):
    """A process that runs each line it is told. What it forks or starts waits for finish()."""
    wisp.env["WISP_KERNEL"] = "perf"
    return start_gated(wisp, "/usr/bin/python3", "-c", OBEY)


def tell(target, line):
    print(line, file=target.stdin, flush=True)
    assert target.stdout.readline() == "ready\n"


def change(wisp, command, *arguments):
    """Changes the rules of the one recording."""
    session, = wisp.json("list")["sessions"]
    wisp(command, "-s", session["name"], "-k", *arguments)


def test_children_from_before_the_recording_are_followed(wisp, target):
    tell(target, "fork(os.getppid); fork(os.getppid)")
    attached = Attached(wisp, target.pid, "--syscall=getppid")
    tell(target, "os.getppid(); finish()")
    assert len(attached.stop().events("syscall_entry_getppid")) == 3


STEADY = """
def call_steadily():
    global calls
    while going:
        os.getppid(), time.sleep(0.0002)
        calls += 1
import time; calls, going = 0, True; caller = threading.Thread(target=call_steadily); caller.start()
"""


def test_changing_some_calls_leaves_the_others_whole(wisp, target):
    attached = Attached(wisp, target.pid, "--syscall=getppid")
    tell(target, f"exec({STEADY!r})")
    for calls in ["getpgrp", "openat"] * 4 + ["*"]:
        change(wisp, "enable-event", "--syscall", calls)
        tell(target, "os.getpgrp()")
        change(wisp, "disable-event", "--syscall", calls)
    tell(target, "going = False; caller.join()")
    print("print(calls)", file=target.stdin, flush=True)
    calls = int(target.stdout.readline())
    got = attached.stop()
    assert [len(got.events(f"syscall_{end}")) for end in (
        "entry_getppid", "exit_getppid", "entry_getpgrp")] == [calls, calls, 5]


def test_a_thread_born_just_before_an_event_is_enabled_has_it(wisp, target):
    attached = Attached(wisp, target.pid, "-k", "sched_process_exec")
    for _ in range(5):
        tell(target, "thread(os.getppid)")
        change(wisp, "enable-event", "--syscall", "getppid")
        tell(target, "finish(); threads.clear()")
        change(wisp, "disable-event", "--syscall", "getppid")
    assert len(attached.stop().events("syscall_entry_getppid")) == 5


def test_a_child_is_followed_though_its_fork_was_lost(wisp, target):
    def loss_is_known():
        tell(target, "os.getppid()")  # perf reports a loss with the ring's next record
        return wisp.json("list")["sessions"][0]["lost"]

    tell(target, "os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})")
    attached = Attached(wisp, target.pid, "--syscall=getppid", "-k", "sched_process_exit",
                        "--subbuf-size=64k", "--num-subbuf=4")
    with frozen_daemon(wisp):
        tell(target, "[os.getppid() for _ in range(10000)], [fork(int) for _ in range(4)]")
    wait_until(loss_is_known, "the daemon has met the loss")
    tell(target, "finish()")
    assert len(attached.stop().events("sched_process_exit")) == 4


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="it takes a second CPU's ring")
@pytest.mark.parametrize("lingers", [False, True])
def test_a_filter_does_not_silently_drop_a_thread_whose_new_name_was_lost(wisp, target, lingers):
    first, last = min(os.sched_getaffinity(0)), max(os.sched_getaffinity(0))
    tell(target, f"os.sched_setaffinity(0, {{{first}}})")
    attached = Attached(wisp, target.pid, "--syscall=getppid,getpgrp", "--subbuf-size=64k",
                        "--num-subbuf=4", "--filter", '$ctx.procname == "renamed"')
    with frozen_daemon(wisp):
        tell(target, "[os.getppid() for _ in range(10000)]")
        # Names have a ring of their own.
        tell(target, "name = os.open('/proc/self/comm', os.O_WRONLY)")
        tell(target, "[os.write(name, b'filler') for _ in range(40000)]")
        tell(target, "os.write(name, b'renamed')")
        tell(target, f"os.sched_setaffinity(0, {{{last}}}), [os.getpgrp() for _ in range(500)]")
        if not lingers:
            target.kill()
            target.wait()
    got = attached.stop() if lingers else attached.finish()
    if lingers:
        assert len(got.events("syscall_entry_getpgrp")) == 500
    else:
        assert sum(loss["events"] for loss in wisp.summary(got.trace)["losses"]
                   if loss["cpu"] == last) == 2 * 500
