"""What sampling counters costs.

CPU for each sample: `wisp monitor --archive` (every counter, written to disk) runs beside
`sadc -S XALL` (to disk) and `pidstat -urdwv` (to /dev/null). All take six readings a second apart.
Each one's whole CPU time, start-up included, is divided by six, and wisp's samples are counted
back from its archive. Extra processes either sleep, which wisp finds out with one system call each,
or all run between any two samples, which leaves it no shortcut. "Linear" compares the cost of one
extra process among 10,000 with that among 1,000.

The monitor's share of a CPU is its CPU time over 20 seconds, start-up included, with an archive
and a scrape every five seconds.
"""
import contextlib
import json
import os
import re
import subprocess
import tempfile
import time
import urllib.request
from pathlib import Path
from typing import Any, Iterator

from measure import BUILD, WISP, Row, run

READINGS = 6
MONITOR_SECONDS = 20


def start(*command: object, **options: Any) -> subprocess.Popen:
    options.setdefault("stdout", subprocess.DEVNULL)
    return subprocess.Popen([str(word) for word in command], text=True, **options)


def cpu_seconds(child: subprocess.Popen) -> float:
    _, status, usage = os.wait4(child.pid, 0)
    child.returncode = status
    if status:
        raise SystemExit(f"{child.args!r} failed")
    return usage.ru_utime + usage.ru_stime


def anonymous_mib(child: subprocess.Popen) -> float:
    status = Path(f"/proc/{child.pid}/status").read_text()
    return int(re.findall(r"RssAnon:\s*(\d+)", status)[0]) / 1024


def process_count() -> int:
    return sum(name.isdigit() for name in os.listdir("/proc"))


@contextlib.contextmanager
def crowd(count: int, wake_ms: int) -> Iterator[None]:
    before = process_count()
    parent = start(BUILD / "tests/programs/fault", "crowd", "crowd", count, wake_ms,
                   stdout=subprocess.PIPE)
    try:
        if not parent.stdout or parent.stdout.readline() != "ready\n":
            raise SystemExit(f"cannot start {count} processes; see ulimit -u")
        yield
    finally:
        parent.kill()
        parent.wait()
        deadline = time.monotonic() + 20
        while process_count() > before + 100 and time.monotonic() < deadline:
            time.sleep(0.1)


def sample_costs() -> tuple[float, float, float]:
    """Milliseconds for each sample, wisp's and then sysstat's; and wisp's MiB."""
    with tempfile.TemporaryDirectory() as folder:
        wisp = start(WISP, "monitor", "--archive", f"{folder}/wisp", "-d", READINGS - 1)
        peers = [start("/usr/lib/sysstat/sadc", "-S", "XALL", 1, READINGS, f"{folder}/sa"),
                 start("pidstat", "-urdwv", 1, READINGS - 1)]
        time.sleep(READINGS - 2.5)
        memory = anonymous_mib(wisp)
        ours, theirs = cpu_seconds(wisp), sum(map(cpu_seconds, peers))
        summary = json.loads(run(WISP, "report", "summary", "--json", f"{folder}/wisp"))
    return (1000 * ours / (summary["by_event"]["counters:sample"] + 1), 1000 * theirs / READINGS,
            memory)


def check_row(where: str) -> Row:
    began = time.monotonic()
    run(WISP, "check")
    seconds = time.monotonic() - began
    return Row(f"`wisp check`, {where}", "s", seconds, target="within 5 s", met=seconds <= 5)


def sample_rows() -> Iterator[Row]:
    costs = {}
    for count, wake_ms in ((0, 0), (1000, 0), (1000, 800), (10000, 0), (10000, 800)):
        where = f"{count:,} more processes, {'all running' if wake_ms else 'asleep'}" \
            if count else f"{process_count()} processes"
        with crowd(count, wake_ms):
            ours, theirs, memory = sample_costs()
            costs[count, wake_ms] = ours
            yield Row(f"CPU for each sample of counters, {where}", "ms", ours, "sadc + pidstat",
                      theirs, "at most 1", ours <= theirs)
            if count == 10000 and wake_ms:
                yield Row(f"`wisp monitor` RssAnon, {where}", "MiB", memory)
                yield check_row(where)
    for wake_ms in (0, 800):
        few, many = (1000 * (costs[count, wake_ms] - costs[0, 0]) / count
                     for count in (1000, 10000))
        yield Row(f"CPU for each {'running' if wake_ms else 'sleeping'} process, among 10,000",
                  "µs", many, "among 1,000", few, "linear (at most 1.5)", many <= 1.5 * few)


def monitor_rows() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        monitor = start(WISP, "monitor", "--archive", folder, "--listen", 0, "-d", MONITOR_SECONDS,
                        stderr=subprocess.PIPE)
        assert monitor.stderr
        address = monitor.stderr.readline().split()[-1]
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        for _ in range(MONITOR_SECONDS // 5):
            time.sleep(4.5)
            direct.open(address).read()
        memory = anonymous_mib(monitor)
        share = 100 * cpu_seconds(monitor) / MONITOR_SECONDS
    yield Row("`wisp monitor` at one sample a second, CPU", "%", share, target="under 0.5%",
              met=share < 0.5)
    yield Row("`wisp monitor` RssAnon", "MiB", memory, target="under 10 MiB", met=memory < 10)


def rows() -> Iterator[Row]:
    yield from monitor_rows()
    yield check_row("default")
    yield from sample_rows()
