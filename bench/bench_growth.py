"""Whether the cost of every report follows the trace, along each thing that can grow.

Each shape is a made trace in which one thing has N instances, or ten times as many. Every report
that takes the trace reads both, and so do the page and the Perfetto export. A row has the one whose
CPU time grew most, the best of three runs each. A cache serves the larger trace worse, so a linear
cost grows somewhat more than tenfold; a quadratic one grows a hundredfold.
"""
import importlib
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any, Callable, Iterator

from measure import BUILD, Failure, Row, run, sized

sys.path.append(str(Path(__file__).parent.parent / "tests"))
made = importlib.import_module("read.made")

WISP = BUILD / "bin/wisp"
N = int(sized(10_000))
GROWTH_MAX = 25
SHORTEST = 0.02  # seconds; less is mostly the start of the process
ABOUT_JOBS = [["latency", "--from=job:begin", "--to=job:end", "--by=id"],
              ["agg", "--event=job:begin", "--by=id", "--of=id", "--histogram"],
              ["calltime", "--entry=job:begin", "--return=job:end", "--name=id"]]


class Shape:
    """Call it to add a thread's event, a microsecond after the last."""

    def __init__(self, path: Path):
        self.trace, self.now, self.events = made.WispTrace(path), 0, 0

    def __call__(self, tid: int, event: str, pid: int = 0, /, **fields: Any) -> None:
        self.now += 1000
        self.events += 1
        self.trace(self.now, event, 0, made.by(tid, pid=pid), **fields)

    def call(self, tid: int, name: str, result: int, /, **fields: Any) -> None:
        self(tid, f"syscall_entry_{name}", **fields)
        self(tid, f"syscall_exit_{name}", ret=result)

    def hand_over(self, before: int, after: int) -> None:
        self(before, "sched_waking", tid=after, interrupt=0)
        self(before, "sched_switch", prev_tid=before, next_tid=after, prev_state=1)

    def lock(self, tid: int, address: int, waited: int) -> None:
        self(tid, "pthread:mutex_lock", 1, lock=address, waited_ns=waited, caller=address)
        self(tid, "pthread:mutex_unlock", 1, lock=address)


def threads(shape: Shape, count: int) -> None:
    for tid in range(1, count):
        shape.call(tid, "futex", 0)
        shape.hand_over(tid, tid + 1)


def threads_and_losses(shape: Shape, count: int) -> None:
    threads(shape, count)
    for _ in range(count):
        shape.trace.lose()
        shape.hand_over(1, 2)
        shape.hand_over(2, 1)


def generations_of_forks(shape: Shape, count: int) -> None:
    shape(1, "function:mapping", start=0, size=4096, offset=0, path="/gone", build_id="")
    for tid in range(1, count):
        shape(tid, "sched_process_fork", child_tid=tid + 1, child_pid=tid + 1)
        shape(tid + 1, "function:entry", addr=made.Hex(8))
        shape(tid + 1, "libc:malloc", size=1, ptr=8)


def lives_of_one_pid(shape: Shape, count: int) -> None:
    for _ in range(count):
        shape(1, "sched_process_fork", child_tid=2, child_pid=2, child_vtid=1, child_pid_ns=7)
        shape(2, "sched_process_exec", filename="/bin/true", tid=2, old_tid=2)
        shape.call(2, "futex", 0)
        shape(2, "sched_process_exit", tid=2)


def descriptors_and_forks(shape: Shape, count: int) -> None:
    for fd in range(count):
        shape.call(1, "openat", fd, dfd=-100, filename=f"/data/{fd}", flags=0)
    for pid in range(2, count):
        shape(1, "sched_process_fork", child_tid=pid, child_pid=pid)
        shape.call(pid, "close_range", 0, fd=pid, max_fd=2**32 - 1, flags=4 * (pid % 2))
        shape(pid, "sched_process_exec", filename="/bin/true", tid=pid, old_tid=pid)
        shape(pid, "mm_filemap_add_to_page_cache", order=0)
        shape.call(pid, "read", 1, fd=1)


def jobs_that_end_first_in_first_out(shape: Shape, count: int) -> None:
    for event in ("job:begin", "job:end"):
        for number in range(count):
            shape(1, event, id=number)


def open_calls_and_stray_returns(shape: Shape, count: int) -> None:
    for number in range(count):
        shape(1, "function:entry", addr=made.Hex(number + 1))
        shape(1, "function:return", addr=made.Hex(0))
        shape(1, "libc:malloc", size=1, ptr=number + 1)


def locks(shape: Shape, count: int) -> None:
    for address in range(count):
        shape.lock(1, address, 0)
        shape.lock(2, address, 2500)


def waiters_for_one_lock(shape: Shape, count: int) -> None:
    for tid in range(1, count):
        shape.lock(tid, 8, shape.now)


def mappings(shape: Shape, count: int) -> None:
    for number in range(count):
        shape(1, "symbols:mapping", start=number << 13, size=4096, offset=0, path="/gone")
        shape(1, "libc:mmap", length=4096, flags=0, ptr=number << 13)
        shape.now += 1
        shape.events += 1
        shape.trace(shape.now, "profile:sample", 0, made.by(1, callstack_user=[number << 13]))


def sockets_and_disk_requests(shape: Shape, count: int) -> None:
    for event, old, new in [("block_bio_queue", 7, 2), ("block_rq_issue", 2, 1),
                            ("block_rq_complete", 1, 7)]:
        for number in range(count):
            shape(1, event, dev=1, sector=8 * number, nr_sector=8)
            shape(1, "inet_sock_set_state", skaddr=number, oldstate=old, newstate=new)


SHAPES = [threads, threads_and_losses, generations_of_forks, lives_of_one_pid,
          descriptors_and_forks, jobs_that_end_first_in_first_out, open_calls_and_stray_returns,
          locks, waiters_for_one_lock, mappings, sockets_and_disk_requests]


def cpu_seconds(*words: object) -> float:
    """The least of three runs."""
    times = []
    for _ in range(3):
        child = subprocess.Popen([WISP, *map(str, words)], stdout=subprocess.DEVNULL,
                                 stderr=subprocess.DEVNULL)
        _, child.returncode, usage = os.wait4(child.pid, 0)
        if child.returncode:
            raise Failure(f"wisp {words} exited with {child.returncode}")
        times.append(usage.ru_utime + usage.ru_stime)
    return min(times)


def summary_of(trace: Path) -> Any:
    return json.loads(run(WISP, "report", "summary", "--json", trace))


def make(folder: Path, draw: Callable[[Shape, int], None], count: int) -> Path:
    shape = Shape(folder / f"{draw.__name__}-{count}")
    draw(shape, count)
    trace = Path(shape.trace.flush())
    if summary_of(trace)["events"] != shape.events:
        raise Failure(f"wisp does not find the {shape.events} events of {trace}")
    return trace


def growth_row(folder: Path, draw: Callable[[Shape, int], None]) -> Row:
    small, large = make(folder, draw, N), make(folder, draw, 10 * N)
    summary = summary_of(small)
    commands = [["report", "--json", *question] for question in
                [["summary"], ["agg", "--by=tid"], *([name] for name in summary["reports"]),
                 *(ABOUT_JOBS if "job:begin" in summary["by_event"] else [])]]
    commands += [["report", "summary", "-o", str(folder / "page.html")],
                 ["export", "--format=perfetto"]]
    costs = [(cpu_seconds(*words, large), max(cpu_seconds(*words, small), SHORTEST), words)
             for words in commands]
    longer, shorter, words = max(costs, key=lambda cost: cost[0] / cost[1])
    name = words[2] if "--json" in words else "the page" if "-o" in words else "the export"
    return Row(f"{10 * N:,} {draw.__name__.replace('_', ' ')}: {name}", "s", longer,
               "a tenth of them", shorter, f"at most {GROWTH_MAX}×", longer <= GROWTH_MAX * shorter)


def rows() -> Iterator[Row]:
    for draw in SHAPES:
        with tempfile.TemporaryDirectory(prefix="wisp-bench-") as name:
            yield growth_row(Path(name), draw)
