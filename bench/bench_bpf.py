"""What a kernel event costs without the module, beside perf and bpftrace. It needs root.

A workload times itself alone and under each tracer, on one CPU of this machine. The difference is
what an event adds, as the median of interleaved runs. A system call's figure covers its entry and
its exit. wisp has its default settings. It and `perf record` write to disk, and both traces are
counted afterwards. perf gets the raw entry and exit, and rings that hold the run.

For a rejected event, the filter tests an argument of the call. For a process that is not followed,
the tracer follows a shell that waits, and bpftrace compares the pid. Counting is by process name,
for the whole machine, and both counts are checked. The daemon's CPU time and memory are taken over
five seconds of that load. A program's own probe is timed over a new process's first events.
"""
import json
import os
import re
import shutil
import subprocess
import tempfile
import time
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Callable, Iterator, Sequence

from measure import (BUILD, WISP, Failure, Median, Row, count_back, count_quickly, cpu_ns,
                     interleave, left_out, repeats, require, run, size_of, sized)

LOAD = ("taskset", "-c", max(os.sched_getaffinity(0)), BUILD / "bench/kernel/load")
ROUNDS = int(sized(200_000))
MOUNTED = ("unshare", "-m", "sh", "-c",
           'mount -t tracefs none /sys/kernel/tracing 2>/dev/null; exec "$@"', "sh")
RAW_CALLS = "raw_syscalls:sys_enter,raw_syscalls:sys_exit"


def cost(workload: str, *under: object) -> float:
    return float(run(*under, *LOAD, workload, ROUNDS))


def added(workload: str, *variants: Callable[[], float], per_round: int = 1) -> list[Median]:
    every: list[Callable[[], float]] = [partial(cost, workload), *variants]
    alone, *traced = interleave(dict(enumerate(every)), repeats(7)).values()
    return [Median((each - Median(alone)) / per_round for each in runs) for runs in traced]


class Tracers:
    def __init__(self, folder: Path) -> None:
        self.trace, self.data, self.waiter = folder / "trace", folder / "perf.data", folder / "wait"
        self.waiter.write_text("echo up; read line; exit 0\n")
        self.output = ""

    def record(self, *options: object) -> Sequence[object]:
        shutil.rmtree(self.trace, ignore_errors=True)
        return WISP, "record", "-q", "-o", self.trace, *options, "--"

    def wisp(self, workload: str, *options: object) -> float:
        result = cost(workload, *self.record(*options))
        events, lost = count_quickly(self.trace)
        require("wisp", min(events, 2 * ROUNDS) - lost, 2 * ROUNDS)
        return result

    def perf(self, workload: str, events: str) -> float:
        result = cost(workload, *MOUNTED, "perf", "record", "-q", "-B", "-N", "-m", "64M", "-o",
                      self.data, "-e", events)
        require("perf", min(self.samples(), 2 * ROUNDS), 2 * ROUNDS)
        return result

    def samples(self) -> int:
        counts = run("perf", "report", "--stats", "-i", self.data)
        return int(re.findall(r"SAMPLE events:\s*(\d+)", counts)[0])

    @contextmanager
    def waiting(self, *command: object) -> Iterator[None]:
        with subprocess.Popen([str(word) for word in command], stdin=subprocess.PIPE,
                              stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as tracer:
            assert tracer.stdout
            if "up\n" not in iter(tracer.stdout.readline, ""):
                raise Failure(f"{command} did not start:\n{tracer.communicate()[1]}")
            yield
            self.output = tracer.communicate()[0]

    def beside_wisp(self, workload: str, *options: object) -> float:
        with self.waiting(*self.record(*options), "sh", self.waiter):
            return cost(workload)

    def beside_bpftrace(self, workload: str, script: str) -> float:
        with self.waiting(*MOUNTED, "bpftrace", "-e", script, "-c", f"/usr/bin/dash {self.waiter}"):
            return cost(workload)


def recording_rows(tracers: Tracers) -> Iterator[Row]:
    ours, theirs = added("write", partial(tracers.wisp, "write", "--syscall"),
                         partial(tracers.perf, "write", RAW_CALLS))
    yield Row("added to a system call", "ns", ours, "perf record", theirs, "at most 1/4",
              ours <= theirs / 4)
    size, peer = (size_of(tracers.trace) / count_back(tracers.trace),
                  tracers.data.stat().st_size / tracers.samples())
    yield Row("bytes for each event", "B", size, "perf record", peer, "at most 1/2",
              size <= peer / 2)
    ours, theirs = added("switch", partial(tracers.wisp, "switch", "-k", "sched_switch"),
                         partial(tracers.perf, "switch", "sched:sched_switch"), per_round=2)
    yield Row("added to a context switch", "ns", ours, "perf record", theirs, "at most 1/4",
              ours <= theirs / 4)


def rejecting_rows(tracers: Tracers) -> Iterator[Row]:
    cases = [("a system call that a filter rejects",
              ("-a", "-k", "syscall_entry_write", "--filter", "fd == 999"),
              "tracepoint:syscalls:sys_enter_write /args->fd == 999/ { @ = count(); }"),
             ("a system call of a process that is not followed", ("--syscall",),
              "tracepoint:raw_syscalls:sys_* /pid == cpid/ { @ = count(); }")]

    def wisp(*options: str) -> float:
        result = tracers.beside_wisp("write", *options)
        require("wisp", sum(count_quickly(tracers.trace, '$ctx.procname == "load"')), 0)
        return result

    for what, options, script in cases:
        ours, theirs = added("write", partial(wisp, *options),
                             partial(tracers.beside_bpftrace, "write", script))
        yield Row(what, "ns", ours, "bpftrace", theirs, "no more", ours <= theirs)


def resident_kib(pid: int) -> int:
    return int(re.findall(r"VmRSS:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[0])


def counting_rows(tracers: Tracers) -> Iterator[Row]:
    options = ("-a", "--syscall", "--count", "--by", "procname")

    def wisp() -> float:
        result = tracers.beside_wisp("getppid", *options)
        answer = json.loads(run(WISP, "report", "agg", "--json", tracers.trace, "--event",
                                "*_getppid", "--filter", 'procname == "load"'))
        require("wisp", answer["groups"][0]["count"], ROUNDS)
        return result

    def bpftrace() -> float:
        result = tracers.beside_bpftrace("getppid",
                                         "tracepoint:raw_syscalls:sys_enter { @[comm] = count(); }")
        require("bpftrace", min(int(re.findall(r"@\[load\]: (\d+)", tracers.output)[0]), ROUNDS),
                ROUNDS)
        return result

    ours, theirs = added("getppid", wisp, bpftrace)
    yield Row("counting a system call by process", "ns", ours, "bpftrace", theirs, "at most 2/3",
              ours <= theirs * 2 / 3)
    with tracers.waiting(*tracers.record(*options), "sh", tracers.waiter):
        daemon = json.loads(run(WISP, "daemon", "status", "--json"))["pid"]
        run(*LOAD, "getppid", 20 * ROUNDS)
        memory, used, start = resident_kib(daemon), cpu_ns([daemon]), time.monotonic_ns()
        run(*LOAD, "getppid", 75 * ROUNDS)
        share = 100 * (cpu_ns([daemon]) - used) / (time.monotonic_ns() - start)
        memory = resident_kib(daemon) - memory
    yield Row("counting: the daemon's CPU time", "% of a CPU", share, target="under 0.1",
              met=share < 0.1)
    yield Row("counting: growth of the daemon's memory", "KiB", memory, target="flat",
              met=memory <= 64)


def probe_rows(tracers: Tracers) -> Iterator[Row]:
    def probe(*options: str) -> float:
        result = run(*tracers.record("-u", "*", *options), BUILD / "bench/probe-wisp", 1, 1,
                     5 * ROUNDS, 0)
        answer = json.loads(run(WISP, "report", "agg", "--json", tracers.trace))
        require("wisp", answer["groups"][0]["count"], 5 * ROUNDS)
        return float(result.split()[0])

    runs = interleave({"count": partial(probe, "--count", "--by", "vtid"),
                       "record": partial(probe)},
                      repeats(7))
    ours, theirs = Median(runs["count"]), Median(runs["record"])
    yield Row("counting a program's own probe by thread", "ns", ours, "recording it", theirs,
              "no more", ours <= theirs)


def rows() -> Iterator[Row]:
    if os.geteuid():
        return left_out("kernel events without the module", "they need root")
    outer = dict(os.environ)
    with tempfile.TemporaryDirectory(dir=BUILD) as folder:
        os.environ.update(WISP_HOME=folder, WISP_KERNEL="bpf")
        try:
            for part in recording_rows, rejecting_rows, counting_rows, probe_rows:
                yield from part(Tracers(Path(folder)))
        finally:
            run(WISP, "daemon", "stop")
            os.environ.clear()
            os.environ.update(outer)
