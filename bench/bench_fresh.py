"""What a probe costs from a process's first event, beside LTTng-UST.

Each run creates a session with the tracer's default rings, to disk, and starts a new process
(workloads/fresh.c) that fires 1,500,000 events on each thread without a pause. The variants take
turns, and a figure is the median of 11 runs, with the range. A run fails unless the events in its
trace and those that the trace reports as lost add up to those fired. Dropping an event is cheaper
than recording it, so the share that was lost has rows too.

- The cost of a probe is a thread's elapsed time over its events, the first included. With a thread
  on every CPU, the daemon's work comes out of that time too.
- The warm ring is the same run, after six laps of the ring and a rest.
- For slow batches, every 200 probes are timed in the thread's CPU time, with one read of that
  clock. The slow ones are the slowest thousandth: a first lap has more sub-buffers than that.
- The first probe is timed by itself. LTTng's library connects and maps its rings before main().
"""
import shutil
from functools import partial
from typing import Callable, Iterator, Sequence

from measure import (CPUS, Figures, Median, Row, count_quickly, interleave, plural, repeats,
                     require, sized)
from pair import Side, both

EVENTS = int(sized(1_500_000))
WARM = 3_000_000  # events; six laps of a default ring, after which it has its huge pages
BATCH = 200
THREADS = sorted({1, min(CPUS, 2)})


def new_run(side: Side, **settings: float) -> Figures:
    trace = side.begin()
    figures = side.workload("fresh", events=EVENTS, **settings)
    side("destroy")
    events, lost = count_quickly(trace)
    shutil.rmtree(trace)
    require(side.name, events + lost, figures["fired"])
    return {**figures, "lost": 100 * lost / figures["fired"]}


def fresh_rows(sides: Sequence[Side]) -> Iterator[Row]:
    wisp, lttng = sides
    variants: dict[tuple[Side, object], Callable[[], Figures]] = {
        (wisp, "counter"): partial(wisp.workload, "hello", counter=1, events=EVENTS)}
    for threads in THREADS:
        variants[wisp, ("warm", threads)] = partial(new_run, wisp, workers=threads, warm=WARM)
        for side in sides:
            variants[side, threads] = partial(new_run, side, workers=threads)
    for side in sides:
        variants[side, "batches"] = partial(new_run, side, batch=BATCH)
    runs = interleave(variants, repeats(11))

    def median(side: Side, variant: object, key: str) -> Median:
        return Median(figures[key] for figures in runs[side, variant])

    for threads in THREADS:
        what = f"a probe, first {EVENTS:,} events, {plural(threads, 'CPU')}"
        ours, theirs = (median(side, threads, "ns") for side in sides)
        warm = median(wisp, ("warm", threads), "ns")
        yield Row(what, "ns", ours, "LTTng", theirs, "at most 1/6", ours <= theirs / 6)
        yield Row(what, "ns", ours, "a warm ring", warm, "at most 1.25", ours <= 1.25 * warm)
        ours, theirs = (median(side, threads, "lost") for side in sides)
        yield Row("events lost in those runs", "%", ours, "LTTng", theirs, "no more",
                  ours <= theirs)
    warm, counter = median(wisp, ("warm", 1), "ns"), median(wisp, "counter", "ns")
    yield Row("a warm probe", "ns", warm, "cycle counter", counter, "at most 1.25",
              warm <= 1.25 * counter)
    for what, variant, key, most in (
            (f"slow batches of {BATCH} probes", "batches", "slow_us", 50),
            ("the slowest batch", "batches", "slowest_us", 0),
            ("a process's first probe", 1, "first_us", 150)):
        ours, theirs = (median(side, variant, key) for side in sides)
        yield Row(what, "µs", ours, "LTTng", theirs, f"at most {most} µs" * bool(most),
                  ours <= most if most else None)


def rows() -> Iterator[Row]:
    with both() as sides:
        yield from fresh_rows(sides)
