"""The library is a guest: the program does what it always did, and the daemon minds no program."""
import json
import os
import random
import re
import signal
import socket
from collections import Counter
from pathlib import Path

import pytest

import judge
from harness import LIBRARY, ROOT, SANITIZER, program, run, status_of, wait_until
from writers import (TINY, WRITER, Writer, as_root, begin, both_paths, daemon_pid,
                     kill_daemon, numbers, public_copy)

HABITS = program("habits")


def record(wisp, *habit, env=None, options=()):
    trace = wisp.home / "trace"
    done = wisp("record", "-u", "*", *options, "-o", trace, "--", HABITS, *habit, env=env)
    return trace, list(map(int, done.stdout.split()))


@both_paths
def test_children_of_fork_clone_and_vfork_record_under_their_own_pid(wisp, path):
    events = wisp.events(record(wisp, "forks", env=path)[0])
    assert Counter(numbers(events)) == {0: 4, 1: 1000, 2: 1000, 3: 1000}
    own = {"pid_ns": os.stat("/proc/self/ns/pid").st_ino}
    assert all(event["context"] == own | dict.fromkeys(("vpid", "vtid"), event["fields"]["pid"])
               for event in events)


def test_constructors_and_exec_are_recorded(wisp):
    assert numbers(wisp.events(record(wisp, "execs", env={"FIRE_EARLY": "1"})[0])) == [0, 1, 0, 2]


@both_paths
def test_no_thread_descriptor_handler_or_errno_shows(wisp, path):
    trace, (threads, descriptors, handlers, errno_changes) = record(wisp, "footprint", env=path)
    assert (threads, descriptors, handlers, errno_changes) == (1, 3, 0, 0)
    assert judge.count(trace) == 100_000, "closing every descriptor changed nothing"


@both_paths
def test_probes_in_signal_handlers_nest(wisp, path):
    trace, (fired, handled) = record(wisp, "signals", env=path)
    summary = wisp.summary(trace)
    assert summary["events"] + summary["lost"] == fired + handled
    assert summary["by_event"]["habit:text"] and not summary["gaps"]


def test_a_plug_in_can_be_unloaded(wisp, tmp):
    run("gcc", "-shared", "-fPIC", f"-I{ROOT}/include", "-o", tmp / "plug-in.so",
        Path(__file__).parent / "sources/library.c")
    trace, _ = record(wisp, "plug-ins", tmp / "plug-in.so")
    assert wisp.summary(trace)["by_event"] == {"part:call": 50, "habit:step": 50}


def test_a_probe_is_no_cancellation_point(wisp):
    assert record(wisp, "cancelled")[1] == [1]


@both_paths
def test_the_worst_probe_stays_within_the_stated_stack(wisp, path):
    used, = record(wisp, "stack", env=path, options=("-f", "number == 0", "-t", "net_ns"))[1]
    assert 500 < used <= 4096


@both_paths
def test_a_string_that_changes_while_it_is_copied_leaves_the_trace_readable(wisp, path):
    trace, _ = record(wisp, "changing-strings", env=path, options=("--num-subbuf", 64))
    assert judge.count(trace) == 4000


def test_the_library_needs_only_libc_and_never_allocates_or_locks():
    assert re.findall(r"NEEDED.*\[(?!ld-linux)(.*)\]", run("readelf", "-d", LIBRARY).stdout) == \
        ["libc.so.6"]
    called = run("nm", "-D", "--undefined-only", LIBRARY).stdout
    assert not re.findall(r"alloc|mutex|printf|pthread_create|sigaction|tls_get_addr", called)


def test_a_sandboxed_program_records_and_survives_a_later_session(wisp):
    trace = begin(wisp, contexts="vpid,vtid")
    sandboxed = Writer(wisp, {"WISP_SANDBOXED": "1"}, (HABITS, "sandbox")).do("")
    later = begin(wisp, name="later")
    sandboxed.do("")
    assert "WISP_SANDBOXED" in wisp("destroy").stderr
    wisp("destroy", "s")
    sandboxed.do("").process.stdin.close()
    assert sandboxed.process.wait() == 0
    assert judge.count(trace) == 100_000 and judge.tally(later) == (0, 50_000)
    assert wisp.events(trace, "--filter", "number == 0")[0]["context"] == \
        dict.fromkeys(("vpid", "vtid"), sandboxed.pid)


def test_under_valgrind_which_has_no_rseq(wisp, tmp):
    wisp("record", "-u", "*", "-o", tmp / "trace", "--", "valgrind", "-q", "--error-exitcode=9",
         WRITER, 1000, 2)
    assert judge.count(tmp / "trace") == 2000


def test_a_program_is_picked_up_before_a_daemon_and_after_a_killed_one(wisp):
    writer = Writer(wisp).do("fire 5")
    begin(wisp, *TINY, name="first")
    writer.do("fire 5")
    kill_daemon(wisp)
    writer.do("fire 99990")
    second = begin(wisp, name="second")
    writer.do("fire 3")
    wisp("destroy")
    assert numbers(wisp.events(second)) == [100_000, 100_001, 100_002]


def memory_of(pid):
    status = status_of(pid)
    return {key: int(status[key]) for key in ("VmSize", "RssAnon", "RssShmem")}


@both_paths
def test_a_thousand_sessions_come_and_go_in_flat_memory(wisp, path):
    flooding, frozen = Writer(wisp, path).do("flood"), Writer(wisp, path).do("flood")
    begin(wisp, *TINY)
    frozen.stop()
    wisp("destroy")
    status = wisp.json("daemon", "status")
    control = socket.socket(socket.AF_UNIX)
    control.connect(f"{status['folder']}/control")
    stream = control.makefile("rw")

    def ask(request, **arguments):
        print(json.dumps({"version": 1, "request": request, **arguments}), file=stream, flush=True)
        return json.loads(stream.readline())["result"]

    def has_events():
        return ask("list")["sessions"][0]["events"]

    def cycle(count):
        for number in range(count):
            ask("create", name="c", active=True, channels=[
                {"domain": "user", "subbuf_size": 4096, "rules": [{"pattern": "*"}]}])
            if number % 20 == 0:
                wait_until(has_events, "the writer has joined")
            ask("destroy", session="c")
        return (memory_of(flooding.pid), memory_of(status["pid"]),
                len(os.listdir(f"/proc/{status['pid']}/fd")))

    writer_before, daemon_before, descriptors = cycle(300)
    writer_after, daemon_after, descriptors_after = cycle(700)
    control.close()
    assert writer_after["RssAnon"] - writer_before["RssAnon"] < 2048
    assert writer_after["RssShmem"] < 1024 and memory_of(frozen.pid)["RssShmem"] < 1024
    assert daemon_after["RssAnon"] - daemon_before["RssAnon"] < 512 or SANITIZER
    assert descriptors_after == descriptors

    flooding.process.kill()
    os.kill(frozen.pid, signal.SIGCONT)
    begin(wisp, *TINY, name="last")
    wait_until(lambda: wisp.json("status")["events"], "the woken writer records again")
    frozen.process.kill()
    frozen.process.wait()
    assert wisp.json("destroy")["gaps"] == 0
    assert sorted(os.listdir(status["folder"])) == ["control", "log", "page", "rules"]


def scribble(path, chance):
    """Random words over the parts of a ring file that have memory, and at last its size."""
    with open(path, "r+b", buffering=0) as file:
        fd, at, extents = file.fileno(), 0, []
        while at < os.fstat(fd).st_size:
            try:
                start = os.lseek(fd, at, os.SEEK_DATA)
            except OSError:
                break
            at = os.lseek(fd, start, os.SEEK_HOLE)
            extents += range(start, at, 4096)
        for _ in range(30):
            word = chance.choice([0, 1, 2**64 - 1, chance.getrandbits(64), chance.getrandbits(14)])
            os.pwrite(fd, word.to_bytes(8, "little"),
                      chance.choice(extents) + 8 * chance.randrange(chance.choice([8, 50, 512])))


def spoil_count(path, events):
    """Of the ring that has had so many events. Random words may miss all that the daemon reads."""
    with open(path, "r+b", buffering=0) as file:
        at = os.lseek(file.fileno(), 0, os.SEEK_DATA)
        while os.pread(file.fileno(), 8, at) != events.to_bytes(8, "little"):
            at = os.lseek(file.fileno(), at + 4096, os.SEEK_DATA)
        os.pwrite(file.fileno(), (events << 20).to_bytes(8, "little"), at)


@as_root
@both_paths
@pytest.mark.parametrize("mode", ["--discard", "--overwrite"])
def test_a_scribbler_harms_neither_the_daemon_nor_another_users_events(wisp, tmp, path, mode):
    public = public_copy(tmp)
    trace = begin(wisp, "--subbuf-size", "4k", "--num-subbuf", 64, mode)
    status = wisp.json("daemon", "status")
    innocent, chance = Writer(wisp), random.Random(7)
    vandal = Writer(wisp, {**path, "LD_PRELOAD": str(public / "lib/libwisp.so.1")},
                    ("taskset", "-c", min(os.sched_getaffinity(0)), public / "bin/writer"),
                    user=61001).do("fire 1000")
    rings, = Path(status["folder"][:-1] + "61001").glob("ring-*")
    spoil_count(rings, 1000)
    vandal.do("fire 1")
    for _ in range(40):
        wisp("status")
        scribble(rings, chance)
        vandal.do("fire 500").do("order 1 2 tea")
        innocent.do("fire 100")
    os.truncate(rings, 0)
    innocent.do("fire 100")
    assert wisp.json("destroy")["gaps"] > 0
    assert daemon_pid(wisp) == status["pid"]
    assert numbers(judge.events(trace / "ust/uid/0")) == list(range(4100))
    assert judge.count(trace) > 4100, "even the whole trace opens"
