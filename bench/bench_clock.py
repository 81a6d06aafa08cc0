"""How far the cycle counter can mislead.

Swaps: two threads on two CPUs hand a turn back and forth 200,000 times, firing in a known order
(probe/order.c). The figures are how many neighbours the trace has the wrong way round, and by how
much at worst. Drift: a daemon that has only just started measures the counter over the shortest
baseline; two events 5 s apart each carry the wall clock's own reading.
"""
import json
import os
import time
from pathlib import Path
from typing import Any, Iterator

from measure import BUILD, Row, run
from pair import Side, both


def events(wisp: Side, trace: Path) -> list[Any]:
    wisp("destroy")
    return [json.loads(line) for line in wisp("view", "--json", trace).splitlines()]


def rows() -> Iterator[Row]:
    with both() as (wisp, _):
        trace = wisp.begin()
        run(BUILD / "bench/probe-wall", env=wisp.env)
        time.sleep(5)
        run(BUILD / "bench/probe-wall", env=wisp.env)
        seen = events(wisp, trace)
        first, last = (min(event["time"] - event["fields"]["wall"] for event in half)
                       for half in (seen[:len(seen) // 2], seen[len(seen) // 2:]))
        yield Row("drift from the wall clock", "ppm",
                  abs(last - first) * 1e6 / (seen[-1]["time"] - seen[0]["time"]))

        if len(os.sched_getaffinity(0)) < 2:
            return
        trace = wisp.begin()
        run(BUILD / "bench/probe-order", env=wisp.env)
        times = [event["time"] for event in
                 sorted(events(wisp, trace), key=lambda event: event["fields"]["id"])]
        swaps = [before - after for before, after in zip(times, times[1:]) if after < before]
        yield Row(f"swapped events, of {len(times) // 2:,} hand-overs between CPUs", "", len(swaps))
        yield Row("the largest swap", "ns", max(swaps, default=0))
