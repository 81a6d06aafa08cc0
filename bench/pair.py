"""One interface to wisp and LTTng, which take the same commands."""
import itertools
import json
import os
import shutil
import tempfile
from contextlib import contextmanager
from pathlib import Path
from typing import Iterator, Sequence

from lttng import Lttng
from measure import BUILD, WISP, Figures, count_back, run, run_workload, size_of


class Side:
    """One tracer. Call it to run its command."""

    name: str
    env: dict[str, str]
    probe: list[str]  # the command line of the benchmark's program, built for this tracer

    def __init__(self, folder: Path):
        self.folder = folder
        self.traces = (folder / f"{self.name}-{number}" for number in itertools.count())

    def command(self, *words: object) -> list[str]:
        return [str(word) for word in words]

    def __call__(self, *arguments: object) -> str:
        raise NotImplementedError

    def daemons(self) -> list[int]:
        raise NotImplementedError

    def fire(self, *arguments: object) -> list[float]:
        """Nanoseconds per event, for each batch."""
        return [float(line) for line in run(*self.probe, *arguments, env=self.env).split()]

    def workload(self, name: str, *under: object, **settings: float) -> Figures:
        """Runs the program of that name that is built for this tracer."""
        return run_workload(f"{name}-{self.name.lower()}", settings, self.command(*under),
                            env=self.env)

    def begin(self, channel: Sequence[object] = (), event: Sequence[object] = (),
              contexts: Sequence[str] = (), session: Sequence[str] = ()) -> Path:
        trace = next(self.traces)
        self("create", "bench", "-o", trace, *session)
        self("enable-channel", "-u", "rings", *channel)
        for context in contexts:
            self("add-context", "-u", "-t", context)
        self("enable-event", "-u", "-c", "rings", "bench:hit", *event)
        self("start")
        return trace

    def end(self, trace: Path) -> tuple[int, int]:
        """The trace's events, as babeltrace2 counts them, and its bytes."""
        self("destroy")
        events, size = count_back(trace), size_of(trace)
        shutil.rmtree(trace)
        return events, size


class WispSide(Side):
    name = "wisp"

    def __init__(self, folder: Path):
        super().__init__(folder)
        self.env = {**os.environ, "WISP_HOME": str(folder / "wisp-home"),
                    "LD_PRELOAD": str(BUILD / "lib/libwisp.so.1")}
        self.probe = self.command(BUILD / "bench/probe-wisp")

    def __call__(self, *arguments: object) -> str:
        return run(WISP, *arguments, env={**self.env, "LD_PRELOAD": ""})

    def daemons(self) -> list[int]:
        return [json.loads(self("daemon", "status", "--json"))["pid"]]


class LttngSide(Side):
    name = "LTTng"

    def __init__(self, folder: Path, lttng: Lttng):
        super().__init__(folder)
        self.lttng = lttng
        self.env = lttng.env
        self.probe = self.command(BUILD / "bench/probe-lttng")

    def command(self, *words: object) -> list[str]:
        return self.lttng.command(*words)

    def __call__(self, *arguments: object) -> str:
        return self.lttng(*arguments)

    def daemons(self) -> list[int]:
        pid = self.lttng.daemon.pid
        return [pid, *map(int, run("pgrep", "--parent", pid).split())]


@contextmanager
def both(place: Path = BUILD, kernel: bool = False) -> Iterator[tuple[Side, Side]]:
    """Traces go under the build folder, which is on a disk where /tmp may not be."""
    with tempfile.TemporaryDirectory(dir=place) as name, \
            Lttng(Path(name) / "lttng-home", kernel) as lttng:
        wisp = WispSide(Path(name))
        try:
            yield wisp, LttngSide(Path(name), lttng)
        finally:
            wisp("daemon", "stop")
