"""What a tracer does to caches, TLBs and the page cache, beside LTTng-UST.

Shared lines. workloads/lines.c finds, with watchpoints, each 128 bytes of a program that one CPU's
probes write and another's use. The rings are two sub-buffers of 4 KiB, so that every burst of
probes goes round them. A control adds one such line. This does not see the daemon or the module,
and it can miss a write that few bursts make, such as the one that wakes a sleeping daemon.

Page faults are one thread's, on a ring of 32 MiB that is drained to disk: over its first lap; over
laps 5 and 6, in which wisp's daemon moves the ring to huge pages; and over two laps of a ring
that has settled. The kernel counts pages that are mapped in bulk too. What a tracer maps
before `main` is left out.

Huge pages. workloads/chase.c is timed untraced and in settled flight recorders, after a lap; one
of them is of a wisp daemon that is denied huge pages. Its timed events must all be in a snapshot.
TLB misses are those of a run, less those of one that only warms up. They come from the processor's
counters if it has any. Otherwise cachegrind simulates them, as the misses of a cache whose lines
are pages, in sets of 8: 2,048 small pages or 512 huge ones. The workload alone fits either. That
shows what huge pages would do even where the rings got none. Under cachegrind wisp takes its path
without rseq.

Page cache is what fincore finds of a trace of 10 million events, when the program ends and again
when the session has been destroyed. Writers wait rather than lose events.
"""
import ctypes
import re
import shutil
import tempfile
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Callable, Iterator, Optional, Sequence

from bench_probe import RINGS
from bench_scale import BLOCKING, LAP, MAY_BLOCK, held_in_memory, medians
from measure import (WISP, Failure, Figures, Row, count_quickly, files_of, interleave, left_out,
                     repeats, require, run, run_workload, size_of, sized)
from pair import Side, WispSide, both

PR_SET_THP_DISABLE = 41
TINY_RINGS = ("--subbuf-size", "4k", "--num-subbuf", 2)
BURST = 512  # events; a little more than those hold
STEPS = sized(1_500_000)
SMALL_PAGE, HUGE_PAGE = 4 << 10, 2 << 20
TLB_EVENTS = "dTLB-load-misses:u,dTLB-store-misses:u"
TLB_ENTRIES = 2048
LARGEST_CACHE = 1 << 30  # that cachegrind takes


class SmallPages(WispSide):
    """A wisp whose daemon is denied huge pages, which it inherits from the command."""

    def __call__(self, *arguments: object) -> str:
        deny = partial(ctypes.CDLL(None).prctl, PR_SET_THP_DISABLE, 1, 0, 0, 0)
        return run(WISP, *arguments, env={**self.env, "LD_PRELOAD": ""}, preexec_fn=deny)


@contextmanager
def small_pages(place: Path) -> Iterator[Side]:
    side = SmallPages(Path(tempfile.mkdtemp(dir=place)))
    try:
        yield side
    finally:
        side("daemon", "stop")


def settle(side: Side) -> int:
    """Gives a ring its laps and its time to get huge pages. Returns how many events that took."""
    laps = (8.25, 1.25)  # the page under the head has to wait until the head has moved
    for each in laps:
        side.workload("hello", *MAY_BLOCK, pinned=1, warm=each * LAP, rest=1.2)
    return int(sum(laps) * LAP)


def end_with(side: Side, trace: Path, fired: float) -> None:
    side("destroy")
    require(side.name, sum(count_quickly(trace)), fired)
    shutil.rmtree(trace)


def shared_lines(side: Side, snapshot: bool, share: int = 0) -> Figures:
    trace = side.begin(TINY_RINGS, session=["--snapshot"] * snapshot)
    try:
        figures = side.workload("lines", burst=BURST, share=share)
    except Failure:
        side("destroy")
        raise
    if snapshot:
        side("snapshot", "record")
        side("destroy")
        require(side.name, min(count_quickly(trace)[0], BURST // 2), BURST // 2)
    else:
        end_with(side, trace, figures["fired"])
    return figures


def line_rows(wisp: Side) -> Iterator[Row]:
    try:
        control = shared_lines(wisp, snapshot=True, share=1)
    except Failure as failure:
        return left_out("shared cache lines", failure.reason())
    memory, disk = shared_lines(wisp, snapshot=True), shared_lines(wisp, snapshot=False)
    yield Row(f"cache lines that two CPUs share, of {memory['written']:,} written, to memory", "",
              memory["shared"], "control", control["shared"], "none",
              not memory["shared"] and control["shared"] == 1)
    yield Row("cache lines that two CPUs share, to disk", "", disk["shared"])
    yield Row(f"writes to the busiest of those, in {BURST} events and 2 sub-buffers", "",
              disk["most_writes"], target="none for an event, only for a sub-buffer",
              met=disk["most_writes"] <= 3)


def page_faults(side: Side, warm: int, settled: bool = False, **settings: float) -> float:
    trace = side.begin([*RINGS, *BLOCKING])
    earlier = settle(side) if settled else 0
    figures = side.workload("hello", *MAY_BLOCK, pinned=1, warm=warm, **settings)
    end_with(side, trace, earlier + warm + figures["fired"])
    return figures["faults"]


def fault_rows(sides: Sequence[Side]) -> Iterator[Row]:
    ours, theirs = (page_faults(side, 1, events=LAP) for side in sides)
    yield Row("page faults in the first lap of a ring", "", ours, "LTTng", theirs)
    ours, theirs = (page_faults(side, 4 * LAP, events=2 * LAP, pace=1.5e9 / LAP) for side in sides)
    yield Row("page faults in laps 5 and 6", "", ours, "LTTng", theirs)
    ours, theirs = (page_faults(side, LAP, True, events=2 * LAP) for side in sides)
    yield Row("page faults once warm", "", ours, "LTTng", theirs, "none", not ours)


def chase(side: Optional[Side], *under: object, **settings: float) -> Figures:
    settings = {"warm": LAP, "steps": STEPS, **settings}
    if side:
        return held_in_memory(side, "chase", *under, **settings)
    return run_workload("chase-wisp", settings, under)


def counted_misses(output: Path, side: Optional[Side], steps: float) -> int:
    chase(side, "perf", "stat", "-x,", "-o", output, "-e", TLB_EVENTS, steps=steps)
    return sum(map(int, re.findall(r"^(\d+),", output.read_text(), re.MULTILINE)))


def simulated_misses(output: Path, page: int, side: Optional[Side], steps: float) -> int:
    size = min(TLB_ENTRIES * page, LARGEST_CACHE)
    caches = (f"--{name}={size},8,{page}" for name in ("I1", "D1", "LL"))
    chase(side, "valgrind", "--tool=cachegrind", "--cache-sim=yes", *caches,
          f"--cachegrind-out-file={output}", warm=1000, steps=steps)
    names, totals = (re.findall(f"^{key}: (.*)", output.read_text(), re.MULTILINE)[0].split()
                     for key in ("events", "summary"))
    return sum(int(total) for name, total in zip(names, totals) if name in ("D1mr", "D1mw"))


def added_misses(count: Callable[[Optional[Side], float], int], side: Side) -> float:
    """For 1,000 steps."""
    traced, untraced = (count(each, STEPS) - count(each, 0) for each in (side, None))
    return 1000 * (traced - untraced) / STEPS


def tlb_rows(wisp: Side, small: Side, lttng: Side) -> Iterator[Row]:
    output = wisp.folder / "misses"
    how, in_small = "counted", partial(counted_misses, output)
    in_huge = in_small
    try:
        has_counters = in_small(None, 0) > 0
    except Failure:
        has_counters = False
    if not has_counters:
        how = "simulated"
        in_small, in_huge = (partial(simulated_misses, output, page)
                             for page in (SMALL_PAGE, HUGE_PAGE))
    what, ours = f"TLB misses added to 1,000 steps, {how}", added_misses(in_small, small)
    yield Row(f"{what}, small pages", "", ours, "LTTng", added_misses(in_small, lttng))
    yield Row(f"{what}, huge pages", "", added_misses(in_huge, wisp), "small pages", ours)


def huge_page_rows(wisp: Side, small: Side, lttng: Side) -> Iterator[Row]:
    for side in wisp, small, lttng:
        side.begin(RINGS, session=["--snapshot"])
    settle(wisp)
    sides = {"wisp": wisp, "small pages": small, "untraced": None, "LTTng": lttng}
    runs = interleave({name: partial(chase, side) for name, side in sides.items()}, repeats(9))
    yield Row("mapped in huge pages, of 32,768 KiB", "KiB", medians(runs["wisp"], "huge_kib"),
              "denied them", medians(runs["small pages"], "huge_kib"))
    for peer in "small pages", "untraced", "LTTng":
        yield Row("a step of the cache-sensitive workload", "ns", medians(runs["wisp"], "ns"), peer,
                  medians(runs[peer], "ns"))
    yield from tlb_rows(wisp, small, lttng)
    for side in wisp, small, lttng:
        side("destroy")


def cached_mib(trace: Path) -> float:
    sizes = run("fincore", "--bytes", "--noheadings", "--output=RES", *files_of(trace))
    return sum(map(int, sizes.split())) / 2**20


def page_cache(side: Side) -> Figures:
    """In MiB."""
    trace = side.begin([*RINGS, *BLOCKING])
    fired = side.workload("hello", *MAY_BLOCK, events=sized(10_000_000))["fired"]
    running = cached_mib(trace)
    side("destroy")
    figures = {"running": running, "ended": cached_mib(trace), "size": size_of(trace) / 2**20}
    require(side.name, count_quickly(trace)[0], fired)
    shutil.rmtree(trace)
    return figures


def page_cache_rows(sides: Sequence[Side]) -> Iterator[Row]:
    runs = interleave({side: partial(page_cache, side) for side in sides}, repeats(3))
    for what, key in (("a trace's size", "size"),
                      ("its page cache, as the program ends", "running"),
                      ("its page cache, after `destroy`", "ended")):
        ours, theirs = (medians(runs[side], key) for side in sides)
        yield Row(what, "MiB", ours, "LTTng", theirs)


def rows() -> Iterator[Row]:
    with both() as (wisp, lttng), small_pages(wisp.folder) as small:
        yield from line_rows(wisp)
        yield from fault_rows([wisp, lttng])
        yield from huge_page_rows(wisp, small, lttng)
        yield from page_cache_rows([wisp, lttng])
