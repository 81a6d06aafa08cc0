"""A probe's cost as CPUs are added, and how much reaches the disk, beside LTTng-UST.

The program is workloads/hello.c, with pinned workers. Both tracers have the rings of
bench_probe.py. Variants are interleaved, and a figure is their median, with the range.

One CPU, to disk. After a lap of the ring, 500,000 events are timed as a whole, and 500,000 singly,
between ordered reads of the cycle counter. The timer's own time is not taken off; it is measured
before each probe, and has a row. A run that lost any of these events fails.

More workers, to memory. In a flight recorder, after a lap, 1,500,000 events on each CPU are timed,
and must then all be in a snapshot. The workers are one thread, then four times as many until each
CPU has one, then 8 and 32 for each CPU; and a process for each CPU. Where they share CPUs, the
cost is the time from the first one's start to the last one's end, over a CPU's events. The figure
for one CPU, beside that for all, is the mean of a few CPUs in turn. The control
adds to each probe one write to a cache line that all workers write, which shows what sharing would
cost here. The bare counter shows what the machine itself loses when all its CPUs are busy.

Every CPU, to disk. wisp has its default rings, and LTTng as much: 8 MiB for each CPU. A run lasts
1.5 s, and its time ends when fsync has returned for the trace's files; what is then still in the
rings does not count. Writers that wait use a blocking channel. For writers that do not, a bisection
finds the fastest pace at which a run lost nothing. The disk's own rate is the best of direct and of
buffered writes, four at a time, in events of wisp's size. A virtual disk may take direct writes
faster from huge pages, so that rate has a row too. The daemons' CPU is taken at one pace for both,
half of the slower's best, after a lap of the rings; it leaves out the kernel's own threads.
"""
import itertools
import math
import os
import shutil
import statistics
from dataclasses import dataclass
from functools import partial
from typing import Callable, Iterator, Sequence

from bench_probe import RINGS, within
from disk import disk_rate, synced_size
from measure import (CPUS, SHORT, Figures, Median, Row, count_quickly, cpu_ns, interleave,
                     left_out, plural, repeats, require, size_of, sized)
from pair import Side, both

LAP = 2_000_000  # events; a little more than a ring holds
DEFAULT_LAP = 500_000
SECONDS = sized(1.5)
THREADS = sorted({*(4**power for power in range(7) if 4**power < CPUS), CPUS, 8 * CPUS, 32 * CPUS})
BISECTIONS = 2 if SHORT else 5
BLOCKING = ("--blocking-timeout", "inf")
MAY_BLOCK = ("env", "WISP_ALLOW_BLOCKING=1", "LTTNG_UST_ALLOW_BLOCKING=1")
DEFAULT_RINGS = {"wisp": (), "LTTng": ("--subbuf-size", "512k", "--num-subbuf", 16)}
marks = itertools.count(1)


def medians(runs: Sequence[Figures], key: str) -> Median:
    return Median(figures[key] for figures in runs)


def one_cpu_rows(wisp: Side, lttng: Side) -> Iterator[Row]:
    traces = {side: side.begin(RINGS) for side in (wisp, lttng)}
    settings = dict(pinned=1, warm=LAP, rest=0.1, events=500_000)
    runs = interleave({
        **{side.name: partial(side.workload, "hello", singly=500_000, **settings)
           for side in traces},
        "counter": partial(wisp.workload, "hello", counter=1, **settings)}, repeats(21))
    for side, trace in traces.items():
        side("destroy")
        require(side.name, count_quickly(trace, "qty == 1")[0],
                sum(figures["fired"] for figures in runs[side.name]))
        shutil.rmtree(trace)
    ours, theirs, counter = (medians(each, "ns") for each in runs.values())
    yield within("enabled probe", ours, theirs, 6)
    yield Row("enabled probe", "ns", ours, "cycle counter", counter, "or at most 1.25",
              ours <= 1.25 * counter)

    def pair(key: str) -> tuple[Median, Median]:
        return medians(runs["wisp"], key), medians(runs["LTTng"], key)

    yield within("timed singly, p99.9, with the timer", *pair("tail"), 4)
    for what, key in (("timed singly, median, with the timer", "median"),
                      ("the timer alone, p99.9", "timer_tail"),
                      ("the timer alone, median", "timer_median")):
        ours, theirs = pair(key)
        yield Row(what, "ns", ours, "LTTng", theirs)


def held_in_memory(side: Side, name: str, *under: object, **settings: float) -> Figures:
    """Runs a workload in the flight recorder that is running, and counts its timed events back."""
    mark, snapshot = next(marks), next(side.traces)
    figures = side.workload(name, *under, mark=mark, **settings)
    side("snapshot", "record", f"file://{snapshot}")
    require(side.name, count_quickly(snapshot, f"qty == {mark}")[0], figures["fired"])
    shutil.rmtree(snapshot)
    return figures


def to_memory(side: Side, workers: int, *under: object, **settings: float) -> float:
    """Nanoseconds per event."""
    launch: Callable[..., Figures] = partial(held_in_memory, side)
    if "counter" in settings:
        launch = side.workload
    per_cpu = max(workers // CPUS, 1)
    figures = launch("hello", *under, workers=workers, pinned=1, warm=LAP // per_cpu,
                     events=sized(1_500_000) // per_cpu, **settings)
    return figures["ns"] if per_cpu == 1 else 1e9 * figures["seconds"] * CPUS / figures["fired"]


def alone(side: Side, **settings: float) -> float:
    """The mean of a few CPUs in turn, since the figure for all of them is a mean too."""
    cpus = sorted(os.sched_getaffinity(0))[::max(CPUS // 4, 1)]
    return statistics.mean(to_memory(side, 1, "taskset", "-c", cpu, **settings) for cpu in cpus)


def thread_rows(sides: Sequence[Side]) -> Iterator[Row]:
    runs = interleave({(side, threads): partial(to_memory, side, threads)
                       for side in sides for threads in THREADS}, repeats(5))
    for threads in THREADS:
        ours, theirs = (Median(runs[side, threads]) for side in sides)
        yield Row(f"to memory, {plural(threads, 'thread')}", "ns", ours, "LTTng", theirs)


def flatness_rows(wisp: Side) -> Iterator[Row]:
    def costs(rounds: int, *kinds: Figures) -> list[Median]:
        variants = [partial(alone, wisp, **kinds[0]),
                    *(partial(to_memory, wisp, CPUS, **kind) for kind in kinds)]
        return list(map(Median, interleave(dict(enumerate(variants)), repeats(rounds)).values()))

    one, *all_cpus = costs(21, {}, {"processes": 1})
    for what, every in zip(("threads", "processes"), all_cpus):
        yield Row(f"{CPUS} CPUs to memory, {what}", "ns", every, "one CPU", one, "within 10%",
                  every <= 1.1 * one)
        yield Row("the same, the best run of each", "ns", min(every.runs), "one CPU", min(one.runs))
    for what, kind in (("to memory, control that shares a line", "share"),
                       ("reading only the cycle counter", "counter")):
        one, every = costs(5, {kind: 1})
        yield Row(f"{CPUS} CPUs {what}", "ns", every, "one CPU", one)


def memory_rows(wisp: Side, lttng: Side) -> Iterator[Row]:
    for side in wisp, lttng:
        side.begin(RINGS, session=["--snapshot"])
    yield from thread_rows((wisp, lttng))
    if CPUS > 1:
        yield from flatness_rows(wisp)
    else:
        left_out("the rows for every CPU", "only one may be used")
    for side in wisp, lttng:
        side("destroy")


@dataclass
class Stored:
    rate: float  # millions of events a second
    lost: float
    event_bytes: float


def fire_at(side: Side, rate: float) -> Figures:
    return side.workload("hello", *MAY_BLOCK, workers=CPUS, pinned=1, events=1e15, seconds=SECONDS,
                         pace=1000 * CPUS / rate)


def to_disk(side: Side, rate: float = math.inf, wait: bool = False) -> Stored:
    trace = side.begin([*DEFAULT_RINGS[side.name], *BLOCKING * wait])
    side.workload("hello", workers=CPUS, pinned=1, warm=1)  # LTTng makes its rings on first use
    figures = fire_at(side, rate)
    synced, seconds = synced_size(trace)
    side("destroy")
    (events, lost), size = count_quickly(trace), size_of(trace)
    shutil.rmtree(trace)
    require(side.name, events + lost * (not wait), figures["fired"] + CPUS)
    return Stored(events * min(synced / size, 1) / (figures["seconds"] + seconds) / 1e6, lost,
                  size / events)


def daemon_cost(side: Side, rate: float) -> float:
    """Nanoseconds of CPU for each event."""
    trace = side.begin(DEFAULT_RINGS[side.name])
    side.workload("hello", workers=CPUS, pinned=1, warm=DEFAULT_LAP, spin=200)
    daemons = side.daemons()
    spent = cpu_ns(daemons)
    fired = fire_at(side, rate)["fired"]
    side("stop")
    spent = cpu_ns(daemons) - spent
    side("destroy")
    require(side.name, count_quickly(trace)[0], fired + CPUS * DEFAULT_LAP)
    shutil.rmtree(trace)
    return spent / fired


def fastest_without_loss(side: Side) -> float:
    flat_out = to_disk(side)
    if not flat_out.lost:
        return flat_out.rate
    best, low, high = 0.0, 0.0, 1.25 * flat_out.rate
    for _ in range(BISECTIONS):
        rate = (low + high) / 2
        stored = to_disk(side, rate)
        if stored.lost:
            high = rate
        else:
            best, low = max(best, stored.rate), rate
    return best


def disk_rows(wisp: Side, lttng: Side) -> Iterator[Row]:
    sides = wisp, lttng
    waiting: dict[Side, list[Stored]] = {side: [] for side in sides}
    disk_rates: dict[bool, list[float]] = {False: [], True: []}
    for _ in range(repeats(5)):
        for huge_pages, measured in disk_rates.items():
            measured.append(disk_rate(wisp.folder, SECONDS / 2, huge_pages))
        for side in sides:
            waiting[side].append(to_disk(side, wait=True))
    disk, from_huge_pages = (Median(rate / waiting[wisp][0].event_bytes / 1e6 for rate in measured)
                             for measured in disk_rates.values())
    paced = interleave({side: partial(fastest_without_loss, side) for side in sides}, repeats(1))
    rates = {"writers that wait": [Median(run.rate for run in waiting[side]) for side in sides],
             "writers that never wait": [Median(paced[side]) for side in sides]}
    for writers, (ours, theirs) in rates.items():
        what = f"to disk with none lost, {writers}"
        yield Row(what, "M events/s", ours, "LTTng", theirs, "at least 4×", ours >= 4 * theirs > 0)
        yield Row(what, "M events/s", ours, "the disk", disk, "or at least 0.9", ours >= 0.9 * disk)
        yield Row(what, "M events/s", ours, "the disk, from huge pages", from_huge_pages)
    rate = min(filter(None, itertools.chain(*rates.values()))) / 2
    runs = interleave({side: partial(daemon_cost, side, rate) for side in sides}, repeats(5))
    ours, theirs = (Median(runs[side]) for side in sides)
    yield within(f"daemon's CPU per event, at {rate:.1f}M a second", ours, theirs, 2)


def rows() -> Iterator[Row]:
    with both() as sides:
        yield from one_cpu_rows(*sides)
        yield from memory_rows(*sides)
        yield from disk_rows(*sides)
