"""What benchmarks share. Each bench_NAME.py has a rows() that yields Row."""
import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Callable, Iterable, Mapping, Optional, Sequence, TypeVar

ROOT = Path(__file__).resolve().parent.parent
BUILD = Path(os.environ.get("WISP_BUILD", ROOT / "build"))
WISP = BUILD / "bin/wisp"
CPUS = len(os.sched_getaffinity(0))
SHORT = os.environ.get("SHORT", "") not in ("", "0")  # only to see that a benchmark works

Figures = dict[str, float]
Key = TypeVar("Key")
Result = TypeVar("Result")


class Failure(SystemExit):
    """Ends the benchmark with one message, unless somebody has another way."""

    def reason(self) -> str:
        """The first line of a failed command's complaint."""
        return str(self).split("\n")[:2][-1].rstrip(".")


def digits(value: float) -> str:
    size = abs(value)
    return f"{value:,.{0 if size >= 100 else 1 if size >= 20 else 3 if 0 < size < 0.1 else 2}f}"


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + "s" * (count != 1)


class Median(float):
    """The median of several runs, which prints with their range."""

    runs: list[float]

    def __new__(cls, runs: Iterable[float]) -> "Median":
        runs = list(runs)
        median = super().__new__(cls, statistics.median(runs))
        median.runs = runs
        return median

    def spread(self) -> str:
        return f"({digits(min(self.runs))} to {digits(max(self.runs))})"


def figure(value: float, unit: str) -> str:
    spread = value.spread() if isinstance(value, Median) and len(value.runs) > 1 else ""
    return " ".join(filter(None, (digits(value), unit, spread)))


@dataclass
class Row:
    HEADINGS = ("what", "wisp", "peer", "ratio", "target", "met")

    what: str
    unit: str
    wisp: float
    peer_name: str = ""
    peer: Optional[float] = None
    target: str = ""
    met: Optional[bool] = None

    def cells(self) -> Sequence[str]:
        peer = "" if self.peer is None else f"{self.peer_name} {figure(self.peer, self.unit)}"
        ratio = f"{self.wisp / self.peer:.3g}" if self.peer else ""
        met = {None: "", True: "yes", False: "NO"}[self.met]
        return self.what, figure(self.wisp, self.unit), peer, ratio, self.target, met


def run(*command: object, **options: Any) -> str:
    """A command's standard output. Its failure ends the benchmark."""
    done = subprocess.run([str(word) for word in command], capture_output=True, text=True,
                          timeout=600, **options)
    if done.returncode:
        raise Failure(f"{command} exited with {done.returncode}:\n{done.stderr}")
    return done.stdout


def run_workload(name: str, settings: Mapping[str, float], under: Sequence[object] = (),
                 **options: Any) -> Figures:
    """What a program of workloads/ prints."""
    words = (f"{key}={value:f}" for key, value in settings.items())
    return json.loads(run(*under, BUILD / "bench/workloads" / name, *words, **options))


def count_back(trace: Path) -> int:
    """How many events babeltrace2 finds in a trace."""
    counted = run("babeltrace2", trace, "-c", "sink.utils.counter", "-p", "step=+0")
    return int(re.findall(r"(\d+) Event message", counted)[0])


def count_quickly(trace: Path, condition: str = "") -> tuple[int, int]:
    """A trace's events, and those that it says were lost.

    wisp's reader counts either tracer's: babeltrace2 would take minutes. bench_read.py checks that
    the two agree.
    """
    only = ["--filter", condition] if condition else []
    summary = json.loads(run(WISP, "report", "summary", "--json", *only, trace))
    return summary["events"], summary["lost"]


def require(tracer: str, found: float, fired: float) -> None:
    if found != fired:
        raise Failure(f"{tracer}'s trace has {found:,.0f} of {fired:,.0f} events")


def files_of(folder: Path) -> list[Path]:
    return [file for file in folder.rglob("*") if file.is_file()]


def size_of(folder: Path) -> int:
    return sum(file.stat().st_size for file in files_of(folder))


def cpu_ns(pids: Iterable[int]) -> int:
    """The CPU time that these processes have used."""
    return sum(time.clock_gettime_ns(~pid << 3 | 2) for pid in pids)  # clock_getcpuclockid(3)


def warm_page_cache(folder: Path, mebibytes: int) -> None:
    """A virtual machine's first touch of a page can cost more than all that is measured."""
    with tempfile.TemporaryFile(dir=folder) as file:
        block = bytes(1 << 20)
        for _ in range(mebibytes):
            file.write(block)


def repeats(default: int) -> int:
    """How often to run each variant. REPEATS in the environment overrides it."""
    wanted = os.environ.get("REPEATS") or str(1 if SHORT else default)
    if not wanted.isdecimal() or not int(wanted):
        raise Failure(f"REPEATS is '{wanted}'; it must be a number of runs, from 1 up")
    return int(wanted)


def sized(full: float) -> float:
    """A run's length, in any unit."""
    return full / 10 if SHORT else full


def interleave(variants: Mapping[Key, Callable[[], Result]],
               rounds: int) -> dict[Key, list[Result]]:
    """Runs each once a round, in an order that reverses, so that drift favours none."""
    results: dict[Key, list[Result]] = {key: [] for key in variants}
    for number in range(rounds):
        for key in list(variants)[::-1 if number % 2 else 1]:
            results[key].append(variants[key]())
    return results


def left_out(what: str, why: str) -> None:
    print(f"Left out: {what}, since {why}.", file=sys.stderr, flush=True)


def machine() -> str:
    model = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text()) or ["unknown"]
    return f"{model[0]}, {os.cpu_count()} CPUs, Linux {os.uname().release}"
