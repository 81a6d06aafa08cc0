"""Streaming to wisp-collectord, beside lttng-relayd.

Both sides have a live session and the same rings (32 sub-buffers of 256 KiB for each CPU), on which
writers wait rather than lose events. wisp compresses as it does by default, which is where the link
needs it, and its collector stores plain CTF. Sender and collector share this machine's CPUs, in a
network namespace of their own, which takes root. The slow link is that loopback with an MTU of
1500, shaped by tc to 100 Mbit/s.

wisp uses TLS, except in the first row for the collector's CPU, since lttng-relayd has no
encryption. wisp's collector syncs all that it stores, and lttng-relayd nothing. So this program
syncs lttng-relayd's files once, at the end, and that CPU time counts as lttng-relayd's.

The real traces are all heap calls of Python parsing its own library, and of Perl counting the words
in it, through each tracer's own malloc wrapper. The loop is the probe of bench_probe.py.

Bytes are what the interface counted, both ways, with all headers. A rate is the events that
babeltrace2 counts at the collector, over the time from the program's start to the collector's last
write; so what waits in wisp's spool does not count as delivered. A run that lost any fails. Before
each run of either side, a large file is written and deleted, so that free memory is warm. The
delay is from an event's timestamp to its line leaving the viewer: `wisp view --follow URL`, or
babeltrace2 on the relay's live port.
"""
import ctypes
import json
import os
import re
import shutil
import statistics
import subprocess
import sys
import sysconfig
import time
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Callable, Iterator, Sequence

from disk import synced_size
from measure import (BUILD, WISP, Median, Row, count_back, cpu_ns, interleave, repeats, run,
                     warm_page_cache)
from pair import Side, both
from server import Collector, lttng_collector, wisp_collector

CLONE_NEWNET = 0x40000000
RINGS = ("--subbuf-size", "256k", "--num-subbuf", 32, "--blocking-timeout", "inf")
LIVE_EVENTS, LIVE_PAUSE_NS = 60, 53_000_000
IDLE_SENDERS = 100
WARM_MIB = 600

SOURCES = sorted(Path(sysconfig.get_path("stdlib")).glob("[a-h]*.py"))
PYTHON = (sys.executable, "-c", "import ast, sys\nfor name in sys.argv[1:]:\n"
          "    ast.parse(open(name, 'rb').read())", *SOURCES)
PERL = ("perl", "-ne", r"push @{$seen{lc $_}}, $ARGV . $. for /\w+/g", *SOURCES)


@dataclass
class Delivered:
    events: int
    rate: float  # millions a second
    wire_bytes: float  # each event's
    collector_ns: float  # of CPU, each event's


@dataclass
class Route:
    """A tracer and its collector."""

    side: Side
    collector: Collector
    heap_wrapper: str
    viewer: list[str]
    time_of: Callable[[str], float]
    session: Sequence[object] = ()  # further options

    def begin(self) -> None:
        self.side("create", "bench", "--live", "--set-url", self.collector.url, *self.session)
        self.side("enable-channel", "-u", "rings", *RINGS)
        self.side("enable-event", "-u", "-c", "rings", "-a")
        self.side("start")

    def end(self) -> tuple[int, float, int]:
        """The events at the collector, when it last wrote, and the CPU time to sync them."""
        if re.search("[1-9][0-9,]* (events were discarded|lost)", self.side("stop")):
            raise SystemExit(f"{self.side.name} lost events")
        written = max(file.stat().st_mtime for file in self.collector.traces.rglob("rings_*"))
        self.side("destroy")
        syncing = time.thread_time_ns()
        synced_size(self.collector.traces)
        syncing = time.thread_time_ns() - syncing
        events = count_back(self.collector.traces)
        shutil.rmtree(self.collector.traces)
        return events, written, syncing

    def deliver(self, *command: object, preload: str = "") -> Delivered:
        settings = ["LTTNG_UST_ALLOW_BLOCKING=1", "WISP_ALLOW_BLOCKING=1", "PYTHONMALLOC=malloc",
                    f"LD_PRELOAD={preload} {self.side.env.get('LD_PRELOAD', '')}"]
        self.begin()
        warm_page_cache(self.side.folder, WARM_MIB)
        before, spent, began = interface_bytes(), cpu_ns([self.collector.pid]), time.time()
        run(*self.side.command("env", *settings, *command),
            env={**self.side.env, "LD_PRELOAD": ""})
        events, written, syncing = self.end()
        spent = cpu_ns([self.collector.pid]) - spent + syncing
        return Delivered(events, events / (written - began) / 1e6,
                         (interface_bytes() - before) / events, spent / events)

    def heap_calls(self, command: Sequence[object]) -> Delivered:
        return self.deliver(*command, preload=self.heap_wrapper)

    def loop(self, count: int) -> Delivered:
        delivered = self.deliver(self.side.probe[-1], 1, 1, count, 0)
        if delivered.events < count:
            raise SystemExit(f"{self.side.name} delivered {delivered.events} of {count} events")
        return delivered

    def delay_ms(self) -> float:
        self.begin()
        self.side.fire(1, 1, 1, 0)
        with subprocess.Popen(self.viewer, stdout=subprocess.PIPE, text=True,
                              env={**self.side.env, "LD_PRELOAD": ""}) as viewer:
            assert viewer.stdout
            time.sleep(1.5)
            began, delays = time.time(), list[float]()
            with subprocess.Popen([*self.side.probe, "1", str(LIVE_EVENTS), "1",
                                   str(LIVE_PAUSE_NS)], env=self.side.env,
                                  stdout=subprocess.DEVNULL):
                while len(delays) < LIVE_EVENTS:
                    line = viewer.stdout.readline()
                    if self.time_of(line) > began and "bench:hit" in line:
                        delays.append(time.time() - self.time_of(line))
            viewer.terminate()
        self.end()
        return 1000 * statistics.median(delays)


def interface_bytes() -> int:
    return int(re.findall(r"lo:\s*(\d+)", Path("/proc/thread-self/net/dev").read_text())[0])


@contextmanager
def own_network() -> Iterator[None]:
    libc = ctypes.CDLL(None)
    with open("/proc/thread-self/ns/net") as home:
        if libc.unshare(CLONE_NEWNET):
            raise SystemExit("cannot make a network namespace")
        try:
            run("ip", "link", "set", "lo", "up")
            yield
        finally:
            libc.setns(home.fileno(), CLONE_NEWNET)


@contextmanager
def wisp_route(side: Side, tls: bool) -> Iterator[Route]:
    key: list[object] = ["--key-file", side.folder / "key"] if tls else []
    if tls:
        run(BUILD / "bin/wisp-collectord", "--new-key", key[1])
    with wisp_collector(side, *key) as collector:
        yield Route(side, collector, str(BUILD / "lib/wisp/with-malloc.so"),
                    side.command(WISP, "view", "--follow", "--json", *key, collector.live_url),
                    lambda line: float(json.loads(line)["time"] / 1e9), key)


@contextmanager
def lttng_route(side: Side) -> Iterator[Route]:
    viewer = ["stdbuf", "-oL", "babeltrace2", "--clock-seconds", "--input-format=lttng-live"]
    with lttng_collector(side) as collector:
        yield Route(side, collector, "liblttng-ust-libc-wrapper.so.1",
                    [*viewer, collector.live_url], lambda line: float(line[1:line.index("]")]))


def faster(what: str, wisp: Delivered, lttng: Delivered, times: int) -> Row:
    return Row(f"streaming with none lost, {what}", "M events/s", wisp.rate, "LTTng", lttng.rate,
               f"at least {times}x", wisp.rate >= times * lttng.rate)


def idle_sender_cost(route: Route) -> Iterator[Row]:
    def resident() -> int:
        status = Path(f"/proc/{route.collector.pid}/status").read_text()
        return int(re.findall(r"VmRSS:\s*(\d+)", status)[0])

    before = resident()
    for number in range(IDLE_SENDERS):
        route.side("create", f"idle{number}", "--set-url", route.collector.url, *route.session)
    yield Row("collector's memory for each connected sender", "KiB",
              (resident() - before) / IDLE_SENDERS)
    route.side("destroy", "--all")


def collector_rows(wisp: Route, unencrypted: Route, lttng: Route) -> Iterator[Row]:
    routes = {"both unencrypted and synced": unencrypted, "wisp with TLS": wisp,
              "wisp with TLS and --compress": replace(wisp, session=[*wisp.session, "--compress"])}
    runs = interleave({name: partial(route.heap_calls, PYTHON)
                       for name, route in {**routes, "LTTng": lttng}.items()}, repeats(3))
    theirs = Median(run.collector_ns for run in runs["LTTng"])
    for name, route in routes.items():
        ours = Median(run.collector_ns for run in runs[name])
        verdict = ("at most 1", ours <= theirs) if route is unencrypted else ("", None)
        yield Row(f"collector's CPU per event, {name}", "ns", ours, "LTTng", theirs, *verdict)


def compare(wisp: Route, unencrypted: Route, lttng: Route) -> Iterator[Row]:
    yield from idle_sender_cost(wisp)
    yield from collector_rows(wisp, unencrypted, lttng)
    yield faster("loopback, the loop", wisp.loop(25_000_000), lttng.loop(10_000_000), 2)
    delays = wisp.delay_ms(), lttng.delay_ms()
    yield Row("from probe to live viewer, median", "ms", delays[0], "LTTng", delays[1],
              "at most 50 ms", delays[0] <= 50)

    run("ip", "link", "set", "lo", "mtu", 1500)
    run(*"tc qdisc add dev lo root tbf rate 100mbit burst 128k latency 50ms".split())
    yield faster("100 Mbit/s, the loop", wisp.loop(15_000_000), lttng.loop(1_500_000), 4)
    for name, command, times in ("Perl", PERL, 4), ("Python", PYTHON, 8):
        ours = [wisp.heap_calls(command) for _ in range(repeats(5))]
        ours.sort(key=lambda run: run.rate)
        middle, theirs = ours[len(ours) // 2], lttng.heap_calls(command)
        yield faster(f"100 Mbit/s, {name}'s heap calls", middle, theirs, times)
        size = Median(run.wire_bytes for run in ours)
        yield Row(f"bytes on the wire per event, 100 Mbit/s, {name}'s heap calls", "B",
                  size, "LTTng", theirs.wire_bytes, "at most 1/5", size <= theirs.wire_bytes / 5)


def rows() -> Iterator[Row]:
    if os.geteuid():
        print("streaming is left out: its network namespace takes root", file=sys.stderr)
        return
    with own_network(), both() as (wisp, lttng), wisp_route(wisp, tls=True) as ours, \
            wisp_route(wisp, tls=False) as unencrypted, lttng_route(lttng) as theirs:
        yield from compare(ours, unencrypted, theirs)
