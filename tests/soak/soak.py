"""Rounds of sessions, rotation, snapshots, streaming and kills: python3 -m soak.soak MINUTES [SEED]

A kill would hide a leak, so there are two daemons and two collectors. One of each is killed at
random. The others live throughout, serve the killed ones too, and must not grow.
"""
import contextlib
import itertools
import os
import random
import shutil
import signal
import statistics
import struct
import sys
import tempfile
import time
from collections import Counter, defaultdict
from pathlib import Path

from harness import Tracer, program, run, status_of, wait_until
from stream.network import COLLECTORD, Collector, Host
from writers import NO_RSEQ, PRELOAD, daemon_pid, kill_daemon

from .accounts import Emitted, check_exact, check_excerpt

CREW = 4
BURSTS = 100  # of a writer in a round, which makes that about a second
ROUND_SECONDS = 2
GROWTH_KIB_MAX = 512  # about what malloc keeps for one more thread at a busy moment


class Writer:
    ids = itertools.count()

    def __init__(self, wisp, chance):
        self.id, self.judged = next(self.ids), 0
        self.file = wisp.home / f"tally-{self.id}"
        self.file.write_bytes(bytes(16))
        path = chance.choice([{}, {}, NO_RSEQ])
        self.process = wisp.spawn(program("soak_writer"), self.id, self.file,
                                  env={**PRELOAD, **path})
        self.has_one_ring = not path and chance.random() < 0.5
        if self.has_one_ring:
            os.sched_setaffinity(self.process.pid, [chance.choice(list(os.sched_getaffinity(0)))])

    def go(self, bursts, fuse=0):
        print(bursts, fuse, file=self.process.stdin, flush=True)

    def settle(self):
        """Waits until it has done or is dead, and says what it emitted since the last time."""
        if not self.process.stdout.readline():
            assert self.process.wait() == -signal.SIGKILL, f"a writer got {self.process.wait()}"
        begun, done = struct.unpack("QQ", self.file.read_bytes())
        numbers, self.judged = range(self.judged, done), done
        return Emitted(numbers, begun > done)


class Site(Tracer):
    """A daemon on the private host, and its writers. The first of those is never killed."""

    def __init__(self, home, host):
        super().__init__(home)
        self.host, self.crew = host, []

    def run(self, *command, **options):
        return super().run(*self.host.enter, *command, **options)

    def muster(self, chance):
        for dead in [writer for writer in self.crew if writer.process.poll() is not None]:
            self.crew.remove(dead)
            self.children.remove(dead.process)
            dead.process.communicate()
            dead.file.unlink()
        self.crew += [Writer(self, chance) for _ in range(CREW - len(self.crew))]

    def begin(self, name, chance, *create):
        self("create", name, "--clock", chance.choice(self.clocks()), *create)
        self("enable-channel", "-s", name, "-u", "c", "--subbuf-size",
             chance.choice(["4k", "16k", "256k"]), "--num-subbuf", chance.choice([2, 8]),
             "--switch-timer", chance.choice(["2ms", "50ms", "1s"]))
        if chance.random() < 0.5:
            self("add-context", "-s", name, "-u", "-t", "vpid,vtid")
        self("enable-event", "-s", name, "-u", "-c", "c", "soak:*")
        self("start", name)

    @staticmethod
    def clocks():
        source = Path("/sys/devices/system/clocksource/clocksource0/current_clocksource")
        return ["monotonic"] + ["cycles"] * (source.read_text() in ("tsc\n", "arch_sys_counter\n"))


class Round:
    """Sessions begin and end while the writers rest, so that what each must hold is known."""

    def __init__(self, soak, number):
        self.soak, self.name, self.totals = soak, f"round{number}", soak.totals
        self.chance = random.Random(f"{soak.seed} {number}")
        self.site = [soak.steady, soak.battered][number % 2]
        self.collector = self.chance.choice(soak.collectors)
        self.folder = self.site.home / self.name
        self.excerpts, self.daemon_killed = [], False

    def begin(self):
        site, chance = self.site, self.chance
        site.muster(chance)
        site.begin("local", chance, "-o", self.folder / "local")
        site.begin("flight", chance, "--snapshot", "-o", self.folder / "flight")
        site.begin("remote", chance, "--set-url", f"{self.collector.url}/{self.name}",
                   *self.soak.key)
        for session in ("local", "remote"):
            site("enable-rotation", "-s", session,
                 *chance.choice([("--timer", "150ms"), ("--size", "200k"), ("--timer", "1h")]))
        self.daemon = daemon_pid(site)

    def rotate(self):
        self.site("rotate", "--no-wait", self.chance.choice(["local", "remote"]))

    def snapshot(self):
        taken, = self.site.json("snapshot", "record", "-s", "flight")["snapshots"]
        self.excerpts.append(Path(taken["path"]))

    def brief_session(self):
        self.excerpts.append(self.folder / f"brief{len(self.excerpts)}")
        self.site.begin("brief", self.chance, "-o", self.excerpts[-1])
        self.site("destroy", "brief")

    def freeze_daemon(self):
        os.kill(self.daemon, signal.SIGSTOP)
        time.sleep(self.chance.uniform(0, 0.1))
        os.kill(self.daemon, signal.SIGCONT)

    def kill_collector(self):
        self.soak.collectors[1].kill()
        self.soak.collectors[1].start()

    def kill_daemon(self):
        kill_daemon(self.site, self.daemon)
        self.daemon_killed = True

    def disturb(self):
        chance = self.chance
        for writer in self.site.crew:
            doomed = writer is not self.site.crew[0] and chance.random() < 0.4
            self.totals["kill_writer"] += doomed
            writer.go(*(chance.randrange(BURSTS), chance.randrange(1, 100_000)) if doomed
                      else (BURSTS,))
        deeds = chance.choices([self.rotate, self.snapshot, self.brief_session, self.freeze_daemon,
                                self.kill_collector], k=4)
        if self.site is self.soak.battered and chance.random() < 0.7:
            deeds[chance.randrange(len(deeds)):] = [self.kill_daemon]
        for deed in deeds:
            time.sleep(chance.uniform(0, 0.3))
            deed()
            self.totals[deed.__name__] += 1

    def end(self):
        """Returns the traces of each session that must be exact."""
        site = self.site
        traces = {"local": [self.folder / "local"],
                  "remote": [self.collector.folder / site.host.name / self.name]}
        if self.daemon_killed:
            site("recover", "local")
            site("recover", "flight")
            site("recover", "remote", "-o", self.folder / "rest")
            traces["remote"].append(self.folder / "rest")
            self.excerpts += (self.folder / "flight").glob("recovered-*")
        else:
            for session in ("local", "flight", "remote"):
                site("destroy", session)
        wait_until(lambda: site("send", status=None).returncode == 0, "all is sent")
        if site is self.soak.steady:
            traces["lasting"] = [Path(site.json("rotate", "lasting")["chunk"])]
        return traces

    def play(self):
        self.begin()
        self.disturb()
        emitted = {writer.id: writer.settle() for writer in self.site.crew}
        traces = self.end()
        for session, parts in traces.items():
            recorded, lost = check_exact(f"session {session} of {self.name}", parts, emitted)
            self.totals.update(recorded=recorded, lost=lost)
        for trace in self.excerpts:
            self.totals["in_excerpts"] += check_excerpt(
                trace, trace, emitted, [each.id for each in self.site.crew if each.has_one_ring])
        self.totals.update(rounds=1, doubtful=sum(each.doubtful for each in emitted.values()))
        shutil.rmtree(self.folder)
        shutil.rmtree(traces["remote"][0], ignore_errors=True)


def footprint(pid):
    return {"KiB": int(status_of(pid)["RssAnon"]),
            "descriptors": len(os.listdir(f"/proc/{pid}/fd")),
            "threads": len(os.listdir(f"/proc/{pid}/task"))}


class Soak:
    def __init__(self, folder, seed, cleanup):
        self.seed, self.totals, self.samples = seed, Counter(), defaultdict(list)
        host = Host("soak")
        cleanup(host.close)
        self.key = "--key-file", folder / "key"
        run(COLLECTORD, "--new-key", folder / "key")
        self.collectors = [Collector(host, folder / name) for name in ("spared", "killed")]
        for port, collector in enumerate(self.collectors, Collector.PORT):
            cleanup(collector.start("--listen", f"127.0.0.1:{port}", *self.key).kill)
            collector.url = f"wisp://127.0.0.1:{port}"
        self.steady, self.battered = (Site(folder / name, host) for name in ("steady", "battered"))
        cleanup(self.steady.close)
        cleanup(self.battered.close)
        self.steady.begin("lasting", random.Random(seed), "-o", folder / "lasting")
        self.steady("enable-rotation", "-s", "lasting", "--keep-size", "8M")
        self.daemon = daemon_pid(self.steady)

    def play(self, number):
        Round(self, number).play()
        for who, pid in (("daemon", self.daemon), ("collector", self.collectors[0].process.pid),
                         ("writer", self.steady.crew[0].process.pid)):
            for unit, amount in footprint(pid).items():
                self.samples[who, unit].append(amount)
        self.samples["/dev/shm", "files"].append(sum(
            len(list(Path("/dev/shm").glob(f"wisp-{site.tag():x}-*/*")))
            for site in (self.steady, self.battered)))

    def check_flat(self):
        """The first quarter is for warming up. Medians pass over what is still being closed."""
        grown = []
        for (who, unit), amounts in self.samples.items():
            quarter = len(amounts) // 4
            early, late = map(statistics.median_low,
                              (amounts[quarter:2 * quarter], amounts[-quarter:]))
            print(f"{who}: {early} {unit} in the second quarter, {late} in the last")
            if late > early + (GROWTH_KIB_MAX if unit == "KiB" else 0):
                grown.append(f"{who} ({unit})")
        assert not grown, f"these grew: {', '.join(grown)}"


def main(minutes, seed=None):
    seed = seed or str(random.randrange(10**6))
    folder = Path(tempfile.mkdtemp(prefix="wisp-soak-"))
    print(f"seed {seed}; a failure leaves its traces in {folder}", flush=True)
    with contextlib.ExitStack() as stack:
        soak, start = Soak(folder, seed, stack.callback), time.monotonic()
        for number in itertools.count():
            if number >= 8 and time.monotonic() - start >= 60 * float(minutes):
                break
            soak.play(number)
            time.sleep(max(start + (number + 1) * ROUND_SECONDS - time.monotonic(), 0))
        print(", ".join(f"{what} {count:,}" for what, count in sorted(soak.totals.items())))
        soak.check_flat()
    shutil.rmtree(folder)


if __name__ == "__main__":
    main(*sys.argv[1:])
