"""The methods by which the daemon could move sub-buffers into a file, beside the one that it uses.

write/methods.c stores 512 MiB from a ring of shared memory, 256 KiB and a header at a time, and
waits until the disk has it all. Its CPU time leaves out the kernel's own threads, which favours the
methods that go through the page cache. Runs are interleaved, and a figure is their median, with the
range.
"""
import tempfile
from dataclasses import dataclass
from functools import partial
from typing import Iterator, Sequence

from measure import BUILD, Failure, Median, figure, interleave, left_out, repeats, run, sized

MEBIBYTES = int(sized(512))
METHODS = {"direct-batch": "**direct, four sub-buffers at a time**",
           "direct": "direct, one at a time",
           "uring-direct": "io_uring, direct, four in flight",
           "uring": "io_uring",
           "splice": "`vmsplice` and `splice`",
           "writev": "`writev`",
           "writev-batch": "`writev`, four at a time",
           "writev-drop": "`writev`, dropping pages behind it"}


@dataclass
class Method:
    HEADINGS = ("method", "to the disk", "CPU for each GiB", "left in the page cache")

    name: str
    runs: list[list[float]]

    def cells(self) -> Sequence[str]:
        seconds, cpu, cached = zip(*self.runs)
        return (METHODS[self.name], figure(Median(MEBIBYTES / each for each in seconds), "MiB/s"),
                figure(Median(1024_000 * each / MEBIBYTES for each in cpu), "ms"),
                f"{Median(cached) / MEBIBYTES / 2**20:.0%}")


def store(method: str, folder: str, mebibytes: int = MEBIBYTES) -> list[float]:
    return list(map(float, run(BUILD / "bench/write/methods", method, f"{folder}/file",
                               mebibytes).split()))


def works(method: str, folder: str) -> bool:
    try:
        return bool(store(method, folder, 1))
    except Failure as failure:
        left_out(METHODS[method], failure.reason())
        return False


def rows() -> Iterator[Method]:
    with tempfile.TemporaryDirectory(dir=BUILD) as folder:
        variants = {method: partial(store, method, folder)
                    for method in METHODS if works(method, folder)}
        for method, runs in interleave(variants, repeats(5)).items():
            yield Method(method, runs)
