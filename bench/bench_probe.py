"""A program's probes, beside LTTng-UST's.

One source file is built against each tracer. Its probe has a u64 and a u32, and each tracer's
consumer writes to disk. bench_fresh.py has the probe's cost with default settings.

Warm ring. Both tracers get 64 sub-buffers of 512 KiB for each CPU. A run is 12 batches of 500,000
events on one thread, with 50 ms between batches; the first 4 batches warm the ring and are left
out. The two tracers take turns, twice, and the figure is the median batch. babeltrace2 counts the
events back, and a run that lost any fails.

The disabled probe is the median of 15 alternating runs of 100 million. The rows for system calls,
for a program's start and for `stop` and `destroy` count their events back with babeltrace2.
"""
import re
import statistics
import time
from typing import Iterator, Sequence

from measure import BUILD, Row, count_back, require, run
from pair import Side, both

RINGS = ("--subbuf-size", "512k", "--num-subbuf", 64)
BATCHES, WARM_BATCHES, EVENTS, PAUSE_NS = 12, 4, 500_000, 50_000_000
ROUNDS = 2


def cost(sides: Sequence[Side], event: Sequence[str] = (), contexts: Sequence[str] = (),
         kept: int = BATCHES * EVENTS) -> list[tuple[float, float]]:
    """For each side, nanoseconds and bytes per event."""
    batches: dict[Side, list[float]] = {side: [] for side in sides}
    sizes = {}
    for side in list(sides) * ROUNDS:
        trace = side.begin(RINGS, event, contexts)
        batches[side] += side.fire(1, BATCHES, EVENTS, PAUSE_NS)[WARM_BATCHES:]
        events, sizes[side] = side.end(trace)
        require(side.name, events, kept)
    return [(statistics.median(batches[side]), sizes[side] / max(kept, 1)) for side in sides]


def within(what: str, wisp: float, lttng: float, share: int) -> Row:
    return Row(what, "ns", wisp, "LTTng", lttng, f"at most 1/{share}", wisp <= lttng / share)


def system_calls(side: Side) -> float:
    """What strace counts more for 2 million events than for 1 million, per event."""
    trace = side.begin(RINGS)
    counts = []
    for events in (1_000_000, 2_000_000):
        strace = side.command("strace", "-fc", "-o", "/dev/stdout")
        table = run(*strace, side.probe[-1], 1, 1, events, 0, env=side.env)
        counts.append(int(re.findall(r"(\d+)\s+(?:\d+\s+)?total", table)[0]))
    require(side.name, side.end(trace)[0], 3_000_000)
    return (counts[1] - counts[0]) / 1_000_000


def start_cost(side: Side) -> float:
    """Milliseconds that a program with one event takes more, in a session, than untraced."""
    def lifetime(command: Sequence[object], env: dict[str, str]) -> float:
        loop = 'i=0; while [ $i -lt 100 ]; do "$@" >/dev/null; i=$((i + 1)); done'
        begin = time.perf_counter()
        run(*side.command("sh", "-c", loop, "sh", *command, 1, 1, 1, 0), env=env)
        return (time.perf_counter() - begin) * 10

    trace = side.begin()
    bare = {**side.env, "LD_PRELOAD": ""}
    added = statistics.median(lifetime(side.probe[-1:], side.env) -
                              lifetime([BUILD / "bench/probe-wisp"], bare) for _ in range(5))
    require(side.name, side.end(trace)[0], 500)
    return added


def ending_cost(side: Side) -> float:
    """Milliseconds for `stop` and `destroy`, after 100,000 events."""
    times = []
    for _ in range(5):
        trace = side.begin()
        side.fire(1, 1, 100_000, 0)
        begin = time.perf_counter()
        side("stop")
        side("destroy")
        times.append((time.perf_counter() - begin) * 1000)
        require(side.name, count_back(trace), 100_000)
    return statistics.median(times)


def rows() -> Iterator[Row]:
    with both() as sides:
        (wisp, wisp_bytes), (lttng, lttng_bytes) = cost(sides)
        yield within("enabled probe, warm ring", wisp, lttng, 5)
        yield Row("bytes on disk for that event", "B", wisp_bytes, "LTTng", lttng_bytes,
                  "at most 18", wisp_bytes <= 18)
        native, sides[0].probe = sides[0].probe, [str(BUILD / "bench/probe-rebuilt")]
        (wisp, _), = cost(sides[:1])
        sides[0].probe = native
        yield within("LTTng-style probe, rebuilt against wisp", wisp, lttng, 4)
        turns = [[side.fire(1, 1, 100_000_000, 0)[0] for side in sides] for _ in range(15)]
        wisp, lttng = (statistics.median(turn[side] for turn in turns) for side in (0, 1))
        yield Row("disabled probe", "ns", wisp, "LTTng", lttng, "within 0.5 ns",
                  wisp <= lttng + 0.5)
        wisp, lttng = (1_000_000 * system_calls(side) for side in sides)
        yield Row("system calls for a million events", "", wisp, "LTTng", lttng,
                  "none for an event, only for 128 KiB", wisp <= 2 * 17e6 / 2**17)
        wisp, lttng = map(start_cost, sides)
        yield Row("added to a program's start", "ms", wisp, "LTTng", lttng, "at most 1 ms",
                  wisp <= 1)
        wisp, lttng = map(ending_cost, sides)
        yield Row("stop plus destroy", "ms", wisp, "LTTng", lttng, "at most 50 ms", wisp <= 50)
