"""The four workloads: how each is run, and what is read from it."""
import getpass
import signal
from dataclasses import dataclass
from typing import Callable, Optional

from measure import CPUS, Figures, plural, run_workload, sized
from server import free_ports, serving

HELLO_EVENTS = int(sized(10_000_000))  # for each thread
HELLO_THREADS = sorted({1, CPUS, 8 * CPUS})

Launcher = Callable[..., Figures]  # runs a program with probes, as Side.workload does


@dataclass
class Outcome:
    cost: float  # nanoseconds for each piece of work
    tail: Optional[float] = None  # the 99.9th percentile of single pieces, in nanoseconds
    events: float = 0  # fired; of the kernel's, the least that there must have been


class Workload:
    name: str
    piece: str  # of work
    kernel = False  # whether the kernel is traced, rather than the program
    bare = False  # whether it does nothing but fire, so that a percentage would mean nothing
    unit: str
    tail_unit = ("ns", 1)
    rounds = 5
    trace_bytes = 0  # of a run, where that may be more than a disk has

    def run(self, launch: Launcher) -> Outcome:
        raise NotImplementedError

    def shown(self, cost: float) -> float:
        """A cost, in `unit`."""
        return cost


class Memcached(Workload):
    name, piece, kernel = "memcached", "request", True
    unit, tail_unit = "k requests/s", ("µs", 1000)

    def __init__(self, seconds: float = sized(0.8)):
        self.seconds = seconds

    def run(self, launch: Launcher) -> Outcome:
        port, = free_ports(1)
        connections = 4 * CPUS
        with serving(port, "memcached", "--listen=127.0.0.1", f"--port={port}", f"--threads={CPUS}",
                     f"--conn-limit={1024 + 16 * CPUS}", f"--user={getpass.getuser()}",
                     end=signal.SIGKILL):  # it would take up to a second over any other
            figures = run_workload("requests", dict(port=port, workers=connections,
                                                    warm=self.seconds / 5, seconds=self.seconds))
        # Each end sends and receives, and each call has an entry and an exit.
        return Outcome(1e9 / figures["rate"], figures["tail"], 8 * figures["requests"])

    def shown(self, cost: float) -> float:
        return 1e6 / cost


class Dragon(Workload):
    name, piece, kernel, unit = "dragon", "drawing", True, "ms"

    def __init__(self, segments: float = sized(3e8)):
        self.segments = segments

    def run(self, launch: Launcher) -> Outcome:
        figures = run_workload("dragon", dict(workers=CPUS, segments=self.segments))
        return Outcome(figures["seconds"] * 1e9, events=CPUS)

    def shown(self, cost: float) -> float:
        return cost / 1e6


class Hello(Workload):
    piece, bare, unit = "event", True, "ns"

    def __init__(self, threads: int, events: int = HELLO_EVENTS, spin: float = 0):
        self.name = f"hello, {plural(threads, 'thread')}"
        self.threads, self.events, self.spin = threads, events, spin
        self.rounds = 3 if threads <= CPUS else 2
        self.trace_bytes = 20 * threads * events

    def run(self, launch: Launcher) -> Outcome:
        figures = launch("hello", workers=self.threads, warm=self.events // 20, rest=0.05,
                         events=self.events, singly=self.events // 50, spin=self.spin)
        busy_ns = figures["seconds"] * 1e9 * min(self.threads, CPUS)
        return Outcome(busy_ns / (self.threads * self.events), figures["tail"],
                       figures["fired"] + self.threads * (self.events // 20))


class Packets(Workload):
    name, piece, unit, rounds = "packet processor", "packet", "M packets/s", 8

    def __init__(self, seconds: float = sized(0.4)):
        self.seconds = seconds

    def run(self, launch: Launcher) -> Outcome:
        figures = launch("packets", warm=self.seconds / 4, seconds=self.seconds)
        return Outcome(1e9 / figures["rate"], events=figures["fired"])

    def shown(self, cost: float) -> float:
        return 1e3 / cost
