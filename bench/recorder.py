"""A workload's run under each tracer, to each place, with the events counted back."""
import os
import re
import shutil
import socket
import subprocess
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Iterator

from measure import Failure, Figures, count_quickly, cpu_ns, require, run, run_workload
from pair import Side
from server import Collector, lttng_collector, wisp_collector
from workload import Outcome, Workload

PLACES = ("memory", "disk", "network")
RING_MIB = 8  # for each CPU, which is wisp's default
RINGS = ("--subbuf-size", "512k", "--num-subbuf", 2 * RING_MIB)
LEAST_HELD = (RING_MIB << 20) // 256  # events that a flight recorder holds, at the very least
TRACEPOINTS = {  # beside all system calls; LTTng's name, and the kernel's
    "sched_switch": "sched:sched_switch",
    "sched_waking": "sched:sched_waking",
    "irq_handler_entry": "irq:irq_handler_entry",
    "irq_handler_exit": "irq:irq_handler_exit",
    "irq_softirq_entry": "irq:softirq_entry",
    "irq_softirq_exit": "irq:softirq_exit",
    "timer_hrtimer_expire_entry": "timer:hrtimer_expire_entry",
    "timer_hrtimer_expire_exit": "timer:hrtimer_expire_exit",
}


@dataclass
class Run:
    outcome: Outcome
    events: int = 0
    lost: int = 0
    daemon_ns: int = 0  # of CPU, the collector's included

    def lost_share(self) -> float:
        return self.lost / max(self.events + self.lost, 1)


def untraced(workload: Workload) -> Run:
    def launch(name: str, **settings: float) -> Figures:
        return run_workload(f"{name}-wisp", settings)

    return Run(workload.run(launch))


class Recorder:
    name: str
    way = ""  # into the kernel, if it has several; known after obstacle()

    def obstacle(self, kernel: bool) -> str:
        """Why it cannot trace the kernel here, or programs. Empty if it can."""
        raise NotImplementedError

    def measure(self, workload: Workload, place: str) -> Run:
        raise NotImplementedError

    def record(self, workload: Workload, place: str) -> Run:
        """A run whose trace accounts for its events. Memory keeps only the latest."""
        done = self.measure(workload, place)
        found, fired = done.events + done.lost, done.outcome.events
        if place == "memory":
            fired = min(fired, LEAST_HELD)
        exact = place != "memory" and not workload.kernel
        require(self.name, found if exact else min(found, fired), fired)
        return done


class Sessions(Recorder):
    """wisp or LTTng."""

    def __init__(self, side: Side, collector: Collector):
        self.name, self.side, self.collector = side.name, side, collector

    def begin(self, kernel: bool, *output: object) -> None:
        domain = "-k" if kernel else "-u"
        self.side("create", "bench", *output)
        self.side("enable-channel", domain, "rings", *RINGS * (self.name != "wisp"))
        for rule in ([",".join(TRACEPOINTS)], ["--syscall", "-a"]) if kernel else (["bench:hit"],):
            self.side("enable-event", domain, "-c", "rings", *rule)
        self.side("start")

    def obstacle(self, kernel: bool) -> str:
        try:
            self.begin(kernel, "--no-output")
            if kernel and self.name == "wisp":
                self.way = "module" if "through wisp.ko" in self.side("status") else "no module"
        except Failure as failure:
            return failure.reason()
        finally:
            self.side("destroy")
        return ""

    def measure(self, workload: Workload, place: str) -> Run:
        trace = self.collector.traces if place == "network" else next(self.side.traces)
        outputs: dict[str, list[object]] = {"memory": ["--snapshot", "-o", trace],
                                            "disk": ["-o", trace],
                                            "network": ["--set-url", self.collector.url]}
        self.begin(workload.kernel, *outputs[place])
        if not workload.kernel:
            self.side.workload("hello")  # no events; LTTng makes its rings for the first program
        daemons = [*self.side.daemons(), self.collector.pid]
        before = cpu_ns(daemons)
        outcome = workload.run(self.side.workload)
        self.side("stop")
        spent = cpu_ns(daemons) - before
        if place == "memory":
            self.side("snapshot", "record")
        self.side("destroy")
        events, lost = count_quickly(trace)
        shutil.rmtree(trace)
        return Run(outcome, events, lost, spent)


@contextmanager
def sessions_of(wisp: Side, lttng: Side) -> Iterator[list[Recorder]]:
    with wisp_collector(wisp) as ours, lttng_collector(lttng) as theirs:
        yield [Sessions(wisp, ours), Sessions(lttng, theirs)]


class Perf(Recorder):
    """`perf record` of the whole machine. Over the network, its pipe format goes through TCP.

    It leaves out its own events: each of its writes would give it more to write.
    """

    name = "perf"

    def __init__(self, folder: Path):
        self.data = folder / "perf.data"

    def command(self, *options: object) -> list[str]:
        events = [*TRACEPOINTS.values(), "raw_syscalls:sys_enter", "raw_syscalls:sys_exit"]
        mounted = ('mountpoint -q /sys/kernel/tracing || mount -t tracefs none /sys/kernel/tracing'
                   ' && exec "$@"')
        return ["unshare", "--mount", "sh", "-c", mounted, "sh", "perf", "record", "--all-cpus",
                "--quiet", "--no-buildid", "--no-bpf-event", "--synth=no", f"-m{RING_MIB}M",
                *(word for event in events for word in ("-e", event, "--exclude-perf")),
                *map(str, options)]

    def obstacle(self, kernel: bool) -> str:
        if os.geteuid():
            return "it takes root"
        try:
            run(*self.command("-o", self.data, "true"))
        except Failure as failure:
            return failure.reason()
        self.data.unlink()
        return ""

    def start_receiver(self, stack: ExitStack) -> tuple[socket.socket, int]:
        """A connection whose bytes end up in the data file, and who puts them there."""
        with socket.create_server(("127.0.0.1", 0)) as server, self.data.open("wb") as file:
            sender = socket.create_connection(server.getsockname())
            with server.accept()[0] as far_end:
                cat = subprocess.Popen("cat", stdin=far_end.fileno(), stdout=file)
        stack.enter_context(cat)
        return stack.enter_context(sender), cat.pid

    def measure(self, workload: Workload, place: str) -> Run:
        with ExitStack() as stack:
            control, far_end = (stack.enter_context(end) for end in socket.socketpair())
            options = ["--delay=-1", f"--control=fd:{far_end.fileno()},{far_end.fileno()}",
                       "-o", "-" if place == "network" else self.data]
            output, daemons = None, []
            if place == "network":
                sender, receiver = self.start_receiver(stack)
                output, daemons = sender.fileno(), [receiver]
            perf = stack.enter_context(subprocess.Popen(
                self.command(*options, *["--overwrite"] * (place == "memory")), stdout=output,
                stderr=subprocess.DEVNULL, pass_fds=[far_end.fileno()]))
            stack.callback(perf.terminate)
            far_end.close()
            daemons.append(perf.pid)
            control.sendall(b"enable\n")
            if not control.recv(64):
                raise Failure("perf ended before it recorded")
            before = cpu_ns(daemons)
            outcome = untraced(workload).outcome
            if place != "memory":  # there its end is its snapshot, which is not counted
                perf.terminate()  # a busy perf does not look for further orders
                os.waitid(os.P_PID, perf.pid, os.WEXITED | os.WNOWAIT)  # its CPU clock stays
            spent = cpu_ns(daemons) - before
        return Run(outcome, *self.count(), spent)

    def count(self) -> tuple[int, int]:
        """`perf report --stats` would be quicker, but cannot read the pipe format."""
        text = run("perf", "script", "-i", self.data, "--fields=event", "--show-lost-events")
        self.data.unlink()
        losses = re.findall(r"PERF_RECORD_LOST lost (\d+)", text)
        return text.count("\n") - len(losses), sum(map(int, losses))
