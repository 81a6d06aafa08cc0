"""Filters, contexts and the daemon, beside LTTng.

Probe costs are measured as in bench_probe.py; the filter is `qty > 100`, which no event passes.
Memory is the sum of RssAnon over a tracer's daemons, with one started session that has had a
few events. Wake-ups are the daemons' context switches over 5 s with no session. For the paced
row, 4 threads first fire 1M events each under LTTng as fast as they can; then both tracers, with
default rings, get the same 4M events at that rate. What babeltrace2 does not find is lost.
"""
import json
import os
import re
import time
from pathlib import Path
from typing import Iterator

from bench_probe import cost, within
from measure import Row
from pair import Side, both

THREADS, EVENTS = 4, 1_000_000


def status_sum(pids: list[int], files: str, key: str) -> int:
    return sum(int(number) for pid in pids for file in Path(f"/proc/{pid}").glob(files)
               for number in re.findall(key + r":\s+(\d+)", file.read_text()))


def idle_memory(side: Side) -> float:
    trace = side.begin()
    side.fire(1, 1, 1000, 0)
    memory = status_sum(side.daemons(), "status", "RssAnon") / 1024
    side.end(trace)
    return memory


def wake_ups(sides: tuple[Side, Side]) -> list[int]:
    pids = [side.daemons() for side in sides]  # the earlier row has started LTTng's consumer

    def switches() -> list[int]:
        return [status_sum(group, "task/*/status", "ctxt_switches") for group in pids]

    time.sleep(0.5)
    before = switches()
    time.sleep(5)
    return [after - first for first, after in zip(before, switches())]


def paced(side: Side, pace_ns: float) -> tuple[float, float]:
    """The pace reached by the slowest thread, and the share of events lost, in percent."""
    trace = side.begin()
    reached = max(side.fire(THREADS, 1, EVENTS, 0, pace_ns))
    return reached, 100 * (1 - side.end(trace)[0] / (THREADS * EVENTS))


def ring_memory(sides: tuple[Side, Side]) -> tuple[float, float]:
    """Default rings for one CPU, in MiB."""
    traces = [side.begin() for side in sides]
    channel = json.loads(sides[0]("status", "--json"))["channels"][0]
    listing = sides[1]("--mi", "xml", "list", "bench")
    size, count = (int(re.findall(f"<{key}>(\\d+)", listing)[0])
                   for key in ("subbuffer_size", "subbuffer_count"))
    for side, trace in zip(sides, traces):
        side.fire(1, 1, 1, 0)
        side.end(trace)
    return channel["subbuf_size"] * channel["subbuf_count"] / 2**20, size * count / 2**20


def rows() -> Iterator[Row]:
    with both() as sides:
        wisp, lttng = map(idle_memory, sides)
        yield Row("daemon's own memory, idle session", "MiB", wisp, "LTTng", lttng,
                  "at most 5 MiB and 1/2", wisp <= min(5, lttng / 2))
        wisp, lttng = wake_ups(sides)
        yield Row("wake-ups in 5 s without a session", "", wisp, "LTTng", lttng, "none", not wisp)
        (wisp, _), (lttng, _) = cost(sides, event=("--filter", "qty > 100"), kept=0)
        yield within("event rejected by a filter", wisp, lttng, 2)
        (wisp, _), (lttng, _) = cost(sides, contexts=("vpid", "vtid", "procname"))
        yield within("probe with vpid, vtid and procname", wisp, lttng, 4)
        pace = paced(sides[1], 0)[0]
        wisp, lttng = (paced(side, pace)[1] for side in sides)
        rate = f"{THREADS * 1000 / pace:.0f}M a second"
        yield Row(f"lost of 4 × 1M events at LTTng's top rate ({rate})", "%", wisp, "LTTng", lttng,
                  "none", not wisp)
        wisp, lttng = ring_memory(sides)
        yield Row("default rings for each CPU", "MiB", wisp, "LTTng", lttng,
                  "all fit in 64 MiB", wisp * (os.cpu_count() or 1) < 64)
