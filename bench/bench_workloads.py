"""What tracing adds to four workloads, to memory, to disk and over the network.

memcached is Debian's, with a thread for each CPU and four connections to each, every one with a
request in flight (workloads/requests.c). dragon draws a fractal on a thread for each CPU. For these
two, the whole machine's system calls, switches, wake-ups, interrupts, softirqs and timers are
traced. hello fires 10 million probes on each thread, and then 200,000 that it times singly, timer
included; its cost is the run's time on the CPUs that it can use, for each event. The packet
processor has a pinned worker for each CPU, and three probes for each packet.

Every tracer has 8 MiB of rings for each CPU, and drops events when they are full. Memory is a
flight recorder, whose snapshot is counted. The network is loopback without TLS, so the collector
takes its CPU from the workload too.
A trace on disk or at the collector must account for each event that was fired, as recorded or as
lost. The daemons' CPU runs until they have delivered all. Of the kernel's events, at least those
that the workload is known to cause must be there, and a snapshot must hold all or a ring's worth.

Each round runs every variant once. An added cost is over the untraced run of the same round.
Dropping an event is cheaper than recording it, so each cost has its losses beside it, and wisp
misses the target if it lost the larger share. Figures are medians, with the range. A ratio or a
verdict is given only if the rounds agree on it: all of them, or from 8 rounds up enough for 90%
confidence.

hello offers wisp several times as many events a second as LTTng. So for losses, wisp runs again
with a busy wait after each probe, which brings the rate down to a little over LTTng's.

Root traces this machine's kernel with wisp's module if the kernel's headers are there, and with
LTTng's if lttng-modules is installed. Unless both load, they are also compared in a guest; see
guest_workloads.py. WORKLOADS=dragon,hello picks some of the four, and `guest` is a fifth name.
"""
import os
import shutil
import statistics
import sys
from pathlib import Path
from typing import Iterable, Iterator, Sequence

import chart
import guest_workloads
from measure import BUILD, CPUS, ROOT, Failure, left_out, machine, repeats, run
from pair import both
from recorder import PLACES, Perf, Recorder, sessions_of
from trial import Line, Trial
from workload import HELLO_THREADS, Dragon, Hello, Memcached, Packets, Workload

SPIN_SHARE = 0.6  # of LTTng's time for an event; the rest is for wisp's daemons
CHART = BUILD / "bench/workloads.svg"
WORKLOADS: dict[str, list[Workload]] = {
    "memcached": [Memcached()],
    "dragon": [Dragon()],
    "hello": [Hello(threads) for threads in HELLO_THREADS],
    "packets": [Packets()],
}


def chosen_names() -> list[str]:
    known = [*WORKLOADS, "guest"]
    names = os.environ.get("WORKLOADS", "").replace(",", " ").split() or known
    for name in set(names) - set(known):
        raise Failure(f"'{name}' is not a workload; there are: {' '.join(known)}")
    return names


def able(recorders: Sequence[Recorder], kernel: bool) -> list[Recorder]:
    obstacles = {recorder: recorder.obstacle(kernel) for recorder in recorders}
    for recorder, why in obstacles.items():
        if why:
            left_out(f"{recorder.name} on this machine's {'kernel' if kernel else 'programs'}", why)
    return [recorder for recorder, why in obstacles.items() if not why]


def build_own_module() -> None:
    """The daemon loads it from the build."""
    if os.geteuid() == 0 and Path(f"/lib/modules/{os.uname().release}/build").exists():
        try:
            run("make", "-C", ROOT, f"-j{CPUS}", "kmod", f"BUILD={os.path.relpath(BUILD, ROOT)}",
                env={**os.environ, "MAKEFLAGS": ""})
        except Failure:
            left_out("wisp's module on this machine", "`make kmod` fails")


def match_rates(trial: Trial, hello: Hello, wisp: Recorder) -> None:
    """Runs wisp again, at the rate that LTTng's probes reached."""
    for place in PLACES:
        theirs = trial.runs["LTTng", place]
        cost = statistics.median(run.outcome.cost for run in theirs)
        slowed = Hello(hello.threads, hello.events, spin=SPIN_SHARE * cost)
        trial.matched[place] = [wisp.record(slowed, place) for _ in theirs]


def own_trials(workloads: Sequence[Workload]) -> Iterator[Trial]:
    build_own_module()
    with both(kernel=True) as sides, sessions_of(*sides) as sessions:
        recorders = {False: able(sessions, kernel=False),
                     True: able([*sessions, Perf(sides[0].folder)], kernel=True)}
        for workload in workloads:
            if workload.trace_bytes > shutil.disk_usage(BUILD).free / 2:
                left_out(workload.name, f"its traces would fill half of what is free in {BUILD}")
            elif recorders[workload.kernel]:
                trial = Trial.hold(workload, recorders[workload.kernel], repeats(workload.rounds))
                if isinstance(workload, Hello) and len(recorders[False]) == 2:
                    match_rates(trial, workload, recorders[False][0])
                yield trial


def guest_trials() -> list[Trial]:
    try:
        return guest_workloads.trials()
    except (RuntimeError, FileNotFoundError) as error:  # no kernel or no QEMU to be had
        left_out("the modules in a guest", str(error))
        return []


def report(trials: Iterable[Trial], held: list[Trial]) -> Iterator[Line]:
    """Adds these to those held, and draws all."""
    earlier = len(held)
    for trial in trials:
        held.append(trial)
        yield from trial.lines()
    for trial in held[earlier:]:
        yield from trial.verdicts()
    if held[earlier:]:
        chart.draw(held, machine(), CHART)
        print(f"The chart is {CHART}", file=sys.stderr)


def rows() -> Iterator[Line]:
    names, held = chosen_names(), list[Trial]()
    workloads = [each for name in names for each in WORKLOADS.get(name, [])]
    if workloads:
        yield from report(own_trials(workloads), held)
    native = any(trial.note == "module" and ("LTTng", "disk") in trial.runs for trial in held)
    if "guest" in names and not native:
        yield from report(guest_trials(), held)
