"""What a session's requests cost as its rings grow in number.

The daemon is told, by a /sys of its own, that the machine has 16, 256 or 1,024 CPUs, which takes
root. A program then writes to every ring in turn, without rseq, as if it ran on that CPU. The rings
have their default size, and get 64 KiB of events before each request that has to store some. Every
event is counted back. A figure is the median of 5 sessions.

The work for all rings is still done on this machine's few CPUs, so a request's elapsed time grows
with the rings. The part that more CPUs would not shorten is the control thread's own work, so each
request also has a row for the CPU time of that thread. The pause is the time for which the rotation
held the drainers' locks.

For the last rows, a second session records a steady 5 million events a second, while the first
rotates or takes snapshots of full rings without a rest. A usual program writes to rings that the
daemon made when the session started. One without rseq makes its own, which the daemon has to find
and adopt in the middle of that. Each row adds up three runs.
"""
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from contextlib import contextmanager
from pathlib import Path
from typing import Iterator

from measure import (BUILD, ROOT, WISP, Median, Row, count_quickly, cpu_ns, left_out, repeats,
                     require, run, sized)
from pair import WispSide

sys.path.append(str(ROOT / "tests"))
from sysfs import SYSTEM, evenly, make_sysfs  # noqa: E402

SIZES = (16, 256, 1024)
EVENTS = 4000  # for each ring
NO_RSEQ = {"GLIBC_TUNABLES": "glibc.pthread.rseq=0"}
BYSTANDER_SECONDS, BYSTANDER_PACE_NS = sized(3), 200

Costs = dict[tuple[str, str], list[float]]  # by request and measure, in milliseconds


class Machine(WispSide):
    def __init__(self, folder: Path, cpus: int):
        super().__init__(folder)
        self.cpus = cpus
        make_sysfs(folder / "system", evenly(cpus, max(cpus // 64, 1)))
        run("unshare", "--mount", "sh", "-ec", f"""mount --bind {folder}/system {SYSTEM}
            {WISP} create first --no-output""", env={**self.env, "LD_PRELOAD": ""})
        self.pid, = self.daemons()

    def fill(self, events: int = EVENTS) -> int:
        run(BUILD / "tests/programs/many_cpus", events, *range(self.cpus),
            env={**self.env, **NO_RSEQ})
        return events * self.cpus

    def open(self, *options: object) -> Path:
        trace = next(self.traces)
        self("create", "rings", "-o", trace, *options)
        self("enable-event", "-u", "test:count")
        return trace

    def control_ns(self) -> int:
        return int(Path(f"/proc/{self.pid}/task/{self.pid}/schedstat").read_text().split()[0])

    def timed(self, costs: Costs, *request: str) -> None:
        control, began = self.control_ns(), time.perf_counter()
        self(*request)
        costs[request[0], "elapsed"].append((time.perf_counter() - began) * 1000)
        costs[request[0], "control thread"].append((self.control_ns() - control) / 1e6)


@contextmanager
def machine_with(cpus: int) -> Iterator[Machine]:
    with tempfile.TemporaryDirectory(dir=BUILD) as name:
        machine = Machine(Path(name), cpus)
        try:
            yield machine
        finally:
            machine("daemon", "stop")


def one_session(machine: Machine, costs: Costs) -> None:
    trace = machine.open()
    machine.timed(costs, "start")
    spent, fired = cpu_ns([machine.pid]), machine.fill()
    machine.timed(costs, "rotate")
    fired += machine.fill()
    machine.timed(costs, "stop")
    costs["drain", "daemon's CPU for a million events"].append(
        (cpu_ns([machine.pid]) - spent) / fired)
    status = json.loads(machine("status", "--json"))
    costs["rotate", "pause"].append(status["longest_pause_ns"] / 1e6)
    machine.timed(costs, "destroy")
    require("wisp", count_quickly(trace)[0], fired)
    shutil.rmtree(trace)

    trace = machine.open("--snapshot")
    machine("start")
    fired = machine.fill()
    machine.timed(costs, "snapshot", "record")
    machine("destroy")
    require("wisp", count_quickly(trace)[0], fired)
    shutil.rmtree(trace)


def lost_by_a_bystander(machine: Machine, rseq: bool, *request: str) -> tuple[int, int]:
    """Its lost events, and how often the other session served the request meanwhile."""
    busy = machine.open(*["--snapshot"] * ("snapshot" in request))
    machine("start")
    machine.fill(40_000)
    trace, served = machine.begin(), 0
    settings = f"seconds={BYSTANDER_SECONDS}", "events=1e15", f"spin={BYSTANDER_PACE_NS}"
    with subprocess.Popen([BUILD / "bench/workloads/hello-wisp", *settings],
                          env={**machine.env, **({} if rseq else NO_RSEQ)},
                          stdout=subprocess.PIPE) as writer:
        while writer.poll() is None:
            if "rotate" in request:
                machine.fill()
            machine(*request)
            served += 1
        fired = json.loads(writer.communicate()[0])["fired"]
    machine("destroy", "bench")
    machine("destroy", "rings")
    events, lost = count_quickly(trace)
    require("wisp", events + lost, fired)
    for folder in trace, busy:
        shutil.rmtree(folder)
    return lost, served


def bystander_rows(machine: Machine) -> Iterator[Row]:
    for words in ("rotate", "rings"), ("snapshot", "record", "-s", "rings"):
        for rseq, who in (True, "another session"), (False, "one whose rings are new"):
            runs = [lost_by_a_bystander(machine, rseq, *words) for _ in range(repeats(3))]
            lost, served = map(sum, zip(*runs))
            yield Row(f"{machine.cpus:,} rings: lost by {who}, over {served} × {words[0]}",
                      "events", lost, target="none", met=not lost)


def rows() -> Iterator[Row]:
    if os.geteuid():
        return left_out("many rings", "a /sys of the daemon's own takes root")
    few: Costs = {}
    for cpus in SIZES:
        costs: Costs = defaultdict(list)
        with machine_with(cpus) as machine:
            for _ in range(repeats(5)):
                one_session(machine, costs)
            few = few or costs
            for (request, measure), runs in costs.items() if cpus > SIZES[0] else ():
                yield Row(f"{cpus:,} rings: {request}, {measure}", "ms", Median(runs),
                          f"{SIZES[0]} rings", Median(few[request, measure]))
            if cpus == SIZES[-1]:
                yield from bystander_rows(machine)
