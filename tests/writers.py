"""Sessions with tests/programs/writer.c in them."""
import contextlib
import mmap
import os
import shutil
import signal
import struct
from pathlib import Path

import pytest

from harness import BUILD, LIBRARY, program, wait_until

WRITER = program("writer")
PRELOAD = {"LD_PRELOAD": str(LIBRARY)}
NO_RSEQ = {"GLIBC_TUNABLES": "glibc.pthread.rseq=0"}
ON_ONE_CPU = ("taskset", "-c", min(os.sched_getaffinity(0)), WRITER)
TINY = ("--subbuf-size", "4k", "--num-subbuf", 2)

both_paths = pytest.mark.parametrize("path", [{}, NO_RSEQ], ids=["rseq", "portable"])
as_root = pytest.mark.skipif(os.geteuid() != 0, reason="changing users and mounting need root")


class Writer:
    def __init__(self, wisp, env=None, command=(WRITER,), **options):
        self.process = wisp.spawn(*command, env={**PRELOAD, **(env or {})}, **options)
        self.pid = self.process.pid

    def send(self, line):
        self.process.stdin.write(f"{line}\n")
        self.process.stdin.flush()
        return self

    def wait(self):
        assert self.process.stdout.readline(), f"the writer ended with {self.process.wait()}"
        return self

    def do(self, line):
        return self.send(line).wait()

    def stop(self):
        freeze(self.pid)


def state_of(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0]
    except (FileNotFoundError, ProcessLookupError):
        return "gone"


def freeze(pid):
    os.kill(pid, signal.SIGSTOP)
    wait_until(lambda: all(state_of(f"{pid}/task/{task}") == "T"
                           for task in os.listdir(f"/proc/{pid}/task")), f"{pid} has stopped")


@contextlib.contextmanager
def frozen_daemon(wisp):
    pid = daemon_pid(wisp)
    freeze(pid)
    try:
        yield pid
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, signal.SIGCONT)


def daemon_pid(wisp):
    return wisp.json("daemon", "status")["pid"]


def kill_daemon(wisp, pid=None):
    pid = pid or daemon_pid(wisp)
    os.kill(pid, signal.SIGKILL)
    wait_until(lambda: state_of(pid) == "gone" or os.listdir(f"/proc/{pid}/task") == [str(pid)]
               and state_of(pid) == "Z", "the daemon is dead")


def take_back_release(daemon, events, tail):
    """As if the killed daemon had stored what follows `tail` and not released it, in the ring that
    has had so many events: see struct wisp_ring's `tail` and `lost_reported`."""
    file, = Path(daemon["folder"]).glob("ring-*-0")
    with file.open("r+b") as opened, mmap.mmap(opened.fileno(), 0) as rings:
        control, = (page for page in range(0, len(rings), 4096)
                    if struct.unpack_from("Q", rings, page) == (events,))
        struct.pack_into("QQ", rings, control + 128, tail, 0)


def begin(wisp, *channel, name="s", event=("--all",), create=(), contexts=None, output=None):
    """Starts a session of user events, and returns its output."""
    trace = output or wisp.home / f"trace-{name}"
    wisp("create", name, "-o", trace, *create)
    wisp("enable-channel", "-u", "channel0", *channel)
    if contexts:
        wisp("add-context", "-u", "-t", contexts)
    wisp("enable-event", "-u", *event)
    wisp("start")
    return trace


def numbers(events):
    return [event["fields"]["number"] for event in events]


def public_copy(folder):
    """The build where other users can reach it, which the checkout may not be."""
    for part in ("bin", "lib"):
        shutil.copytree(BUILD / part, folder / part, symlinks=True)
    shutil.copy(WRITER, folder / "bin")
    return folder
