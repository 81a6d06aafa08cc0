"""Hosts on a private network, collectors and senders on them, and judges of what arrived."""
import ctypes
import os
import re
import socket
import subprocess

from harness import (BUILD, LIBRARY, PATIENCE, SANITIZER, Tracer, program, run, status_of,
                     wait_until)

COLLECTORD = BUILD / "bin/wisp-collectord"
CLONE_NEWNET = 0x40000000


def can_make_namespaces():
    return run("unshare", "--net", "--uts", "--mount", "true", status=None).returncode == 0


class Host:
    """Network, name and mounts of its own, which last as long as one sleeping process."""

    def __init__(self, name):
        self.name = name
        script = f"echo {name} >/proc/sys/kernel/hostname && ip link set lo up && echo && exec cat"
        self.holder = subprocess.Popen(["unshare", "--net", "--uts", "--mount", "sh", "-c", script],
                                       stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        assert self.holder.stdout.readline()
        self.enter = ["nsenter", "--net", "--uts", "--mount", f"--target={self.holder.pid}"]

    def run(self, *command, **options):
        return run(*self.enter, *command, **options)

    def connect(self, address, port):
        """A socket belongs to the namespace in which it was made."""
        libc = ctypes.CDLL(None)
        with open("/proc/thread-self/ns/net") as home, \
                open(f"/proc/{self.holder.pid}/ns/net") as there:
            assert libc.setns(there.fileno(), CLONE_NEWNET) == 0
            try:
                return socket.create_connection((address, port), timeout=PATIENCE)
            finally:
                assert libc.setns(home.fileno(), CLONE_NEWNET) == 0

    def close(self):
        self.holder.communicate()


class Collector:
    PORT = 5346

    def __init__(self, host, folder):
        self.host, self.folder = host, folder
        self.log_file = folder.with_name(folder.name + ".log")
        self.log_file.touch()
        self.process, self.arguments = None, ()

    def log(self):
        return self.log_file.read_text(errors="replace")

    def start(self, *arguments):
        """With no arguments, as the last time."""
        self.arguments = arguments or self.arguments
        before = len(self.log())
        with self.log_file.open("a") as log:
            command = [*self.host.enter, COLLECTORD, "-o", self.folder, *self.arguments]
            self.process = subprocess.Popen(list(map(str, command)), stderr=log)
        wait_until(lambda: "listening" in self.log()[before:] or self.process.poll() is not None,
                   "the collector listens")
        assert self.process.poll() is None, self.log()
        return self

    def logs(self, text):
        wait_until(lambda: text in self.log(), f"the collector logs '{text}'")

    def kill(self):
        self.process.kill()
        self.process.wait()

    def stop(self):
        self.process.terminate()
        return self.process.wait(PATIENCE)

    def assert_peak_memory_under(self, limit):
        peak = 1024 * int(status_of(self.process.pid)["VmHWM"])
        assert peak < limit or SANITIZER, "only a sanitizer's shadow memory may take it past this"


class Sender(Tracer):
    """The wisp command on a host that has a cable to the collector's."""

    def __init__(self, home, host, collector, number):
        super().__init__(home)
        self.host, self.collector = host, collector
        self.address, self.address6 = f"10.53.{number}.1", f"fd53:{number}::1"
        self.url = f"wisp://{self.address}"
        self.env["TMPDIR"] = str(self.home)
        self.far_end = f"to{number}"
        host.run("ip", "link", "add", "name", "cable", "type", "veth", "peer", "name", self.far_end,
                 "netns", collector.host.holder.pid)
        for side, device, last in ((collector.host, self.far_end, 1), (host, "cable", 2)):
            side.run("ip", "-batch", "-", input=f"""
                address add 10.53.{number}.{last}/24 dev {device}
                address add fd53:{number}::{last}/64 dev {device} nodad
                link set {device} up""".strip() + "\n")

    def run(self, *command, **options):
        return super().run(*self.host.enter, *command, **options)

    def spawn(self, *command, **options):
        return super().spawn(*self.host.enter, *command, **options)

    def connect(self):
        return self.host.connect(self.address, Collector.PORT)

    def cut(self):
        """At the far end, so that this side is told nothing and its packets just vanish."""
        self.collector.host.run("ip", "address", "del", f"{self.address}/24", "dev", self.far_end)

    def mend(self):
        self.collector.host.run("ip", "address", "add", f"{self.address}/24", "dev", self.far_end)

    def begin(self, name, *options, url=None):
        self("create", name, "--set-url", url or self.url, *options)
        self("enable-event", "-u", "load:*")
        self("start")

    def load(self, *wrapper):
        """A function that has one program emit so many more events, and gives its total."""
        child = self.spawn(*wrapper, "env", f"LD_PRELOAD={LIBRARY}", program("stream_load"))

        def emit(count):
            print(count, file=child.stdin, flush=True)
            return int(child.stdout.readline())
        return emit

    def record(self, count, *options, url=None, **more):
        return self("record", "-u", "load:*", "-o", url or self.url, *options, "--",
                    program("stream_load"), input=str(count), **more)

    def delivery(self, *session):
        return self.json("status", *session)["delivery"]

    def spools(self):
        return os.listdir(self.home / ".wisp/spool")


def read_back(trace, host=None, gaps=0):
    """The events' numbers in order, and the count of losses, according to babeltrace2."""
    done = (host.run if host else run)("babeltrace2", "--no-delta", "--clock-cycles", trace)
    assert done.stderr.count(" packet") == gaps and "may have" not in done.stderr, done.stderr
    lost = sum(map(int, re.findall(r"discarded (\d+) event", done.stderr)))
    return sorted(map(int, re.findall(r"number = (\d+)", done.stdout))), lost


def assert_whole(trace, count, host=None, gaps=0):
    numbers, lost = read_back(trace, host, gaps)
    assert (len(numbers), lost) == (count, 0)
    assert all(number == place for place, number in enumerate(numbers))
