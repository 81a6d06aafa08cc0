"""The ways in which the daemon could move sub-buffers into a file, beside the one that it takes.

write/ways.c stores 512 MiB from a ring of shared memory, 256 KiB and a header at a time, and waits
until the disk has it all. Its CPU time leaves out the kernel's own threads, which flatters the ways
that go through the page cache. Ways are interleaved, and a figure is their median, with the range.
"""
import tempfile
from dataclasses import dataclass
from functools import partial
from typing import Iterator, Sequence

from measure import BUILD, Failure, Median, figure, interleave, left_out, repeats, run, sized

MEBIBYTES = int(sized(512))
WAYS = {"direct-batch": "**direct, four sub-buffers at a time**",
        "direct": "direct, one at a time",
        "uring-direct": "io_uring, direct, four in flight",
        "uring": "io_uring",
        "splice": "`vmsplice` and `splice`",
        "writev": "`writev`",
        "writev-batch": "`writev`, four at a time",
        "writev-drop": "`writev`, dropping pages behind it"}


@dataclass
class Way:
    HEADINGS = ("way", "to the disk", "CPU for each GiB", "left in the page cache")

    name: str
    runs: list[list[float]]

    def cells(self) -> Sequence[str]:
        seconds, cpu, cached = zip(*self.runs)
        return (WAYS[self.name], figure(Median(MEBIBYTES / each for each in seconds), "MiB/s"),
                figure(Median(1024_000 * each / MEBIBYTES for each in cpu), "ms"),
                f"{Median(cached) / MEBIBYTES / 2**20:.0%}")


def store(way: str, folder: str, mebibytes: int = MEBIBYTES) -> list[float]:
    return list(map(float, run(BUILD / "bench/write/ways", way, f"{folder}/file",
                               mebibytes).split()))


def works(way: str, folder: str) -> bool:
    try:
        return bool(store(way, folder, 1))
    except Failure as failure:
        left_out(WAYS[way], failure.reason())
        return False


def rows() -> Iterator[Way]:
    with tempfile.TemporaryDirectory(dir=BUILD) as folder:
        variants = {way: partial(store, way, folder) for way in WAYS if works(way, folder)}
        for way, runs in interleave(variants, repeats(5)).items():
            yield Way(way, runs)
