"""Reading traces, beside babeltrace2 on the same files.

Two traces are read. In wisp's, two threads on two CPUs fire a 12-byte probe at once, so the merge
changes stream at almost every event. LTTng's holds the allocations of a Python loop, with the
contexts vpid, vtid and procname. Each figure is the best of three runs, in wall time, from a warm
page cache; text goes to /dev/null. To decode, wisp reads every field into a checksum, and
babeltrace2 feeds its dummy sink. Both must count the same events.

The rows on growth make the page of all reports from a real recording of system calls and
scheduling, and from one ten times as long.
"""
import os
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Iterator

from lttng import Lttng
from measure import BUILD, Row, count_back, run

WISP = BUILD / "bin/wisp"
CHECKSUM = BUILD / "bench/read/checksum"
ROOMY = ("--subbuf-size=4M", "--num-subbuf=32")


def cost(*command: object) -> tuple[float, float]:
    """The least seconds of three runs, and the peak memory in MiB."""
    runs = []
    for _ in range(3):
        start = time.perf_counter()
        done = subprocess.run(["time", "-f", "%M", *map(str, command)], check=True, text=True,
                              stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
        runs.append((time.perf_counter() - start, int(done.stderr.split()[-1]) / 1024))
    return min(runs)


def record(trace: Path, *words: object) -> Path:
    env = {**os.environ, "WISP_HOME": str(trace.parent)}
    run(WISP, "record", "-o", trace, *ROOMY, *words, env=env)
    run(WISP, "daemon", "stop", env=env)
    return trace


def record_with_lttng(trace: Path) -> Path:
    with Lttng(trace.parent / "lttng-home") as lttng:
        lttng("create", "read", "-o", trace)
        lttng("enable-channel", "-u", "roomy", *ROOMY)
        lttng("enable-event", "-u", "-a", "-c", "roomy")
        lttng("add-context", "-u", "-t", "vpid", "-t", "vtid", "-t", "procname")
        lttng("start")
        lttng.run("env", "LD_PRELOAD=liblttng-ust-libc-wrapper.so.1", "PYTHONMALLOC=malloc",
                  "/usr/bin/python3", "-c", "for i in range(600000): str(i)")
        lttng("destroy")
    return trace


def speed_rows(whose: str, trace: Path) -> Iterator[Row]:
    events = count_back(trace)
    if int(run(CHECKSUM, trace).split()[0]) != events:
        raise SystemExit(f"wisp and babeltrace2 count different events in {whose} trace")
    pairs: list[tuple[str, list[object], list[str], int]] = [
        ("decode and merge", [CHECKSUM], ["-o", "dummy"], 10),
        ("print as text", [WISP, "view"], [], 5)]
    for what, ours, theirs, times in pairs:
        rate = events / 1e6 / cost(*ours, trace)[0]
        peer = events / 1e6 / cost("babeltrace2", *theirs, trace)[0]
        yield Row(f"{what}, {whose} trace", "M events/s", rate, "babeltrace2", peer,
                  f"at least {times}×", rate >= times * peer)


def growth_rows(folder: Path) -> Iterator[Row]:
    costs = []
    for events in (10**6, 10**7):
        trace = record(folder / str(events), "--for", "latency", "--",
                       BUILD / "bench/read/orders", events // 6, "with system calls")
        costs.append(cost(WISP, "report", "summary", trace, "-o", folder / "page.html"))
    (short_time, short_memory), (long_time, long_memory) = costs
    events = int(run(CHECKSUM, trace).split()[0])
    yield Row(f"the HTML page of {events:,} events", "s", long_time, "a tenth of them", short_time,
              "at most about 10×", long_time <= 11 * short_time)
    yield Row("memory to make that page", "MiB", long_memory, "a tenth of them", short_memory,
              "about the same", long_memory <= 1.5 * short_memory)
    yield Row("size of that page", "MiB", (folder / "page.html").stat().st_size / 2**20)


def rows() -> Iterator[Row]:
    with tempfile.TemporaryDirectory(prefix="wisp-bench-") as name:
        folder = Path(name)
        yield from speed_rows("wisp's", record(folder / "wisp", "-u", "shop:*", "--",
                                               BUILD / "bench/read/orders", 2_000_000))
        yield from speed_rows("LTTng's", record_with_lttng(folder / "lttng"))
        yield from growth_rows(folder)
