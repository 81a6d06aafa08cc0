"""Servers on loopback that last for a `with` block: each tracer's collector, and any other."""
import signal
import socket
import subprocess
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Iterator

from measure import BUILD, Failure, run
from pair import Side


@dataclass
class Collector:
    pid: int
    url: str  # for `create --set-url`
    live_url: str  # for a viewer of the session `bench`
    traces: Path  # where this host's arrive


def free_ports(count: int) -> list[int]:
    holders = [socket.create_server(("127.0.0.1", 0)) for _ in range(count)]
    ports = [holder.getsockname()[1] for holder in holders]
    for holder in holders:
        holder.close()
    return ports


@contextmanager
def serving(port: int, *command: object, end: int = signal.SIGTERM) -> Iterator[int]:
    """Yields the server's pid, once it listens."""
    with subprocess.Popen([str(word) for word in command], stderr=subprocess.DEVNULL) as server:
        try:
            while not run("ss", "-Hltn", f"sport = {port}"):
                if server.poll() is not None:
                    raise Failure(f"{command} exited with {server.returncode}")
                time.sleep(0.01)
            yield server.pid
        finally:
            server.send_signal(end)


@contextmanager
def wisp_collector(side: Side, *options: object) -> Iterator[Collector]:
    folder, (port,) = next(side.traces), free_ports(1)
    url = f"wisp://127.0.0.1:{port}"
    with serving(port, BUILD / "bin/wisp-collectord", "-o", folder, "--listen",
                 f"127.0.0.1:{port}", *options) as pid:
        yield Collector(pid, url, url, folder / socket.gethostname())


@contextmanager
def lttng_collector(side: Side) -> Iterator[Collector]:
    folder, host = next(side.traces), socket.gethostname()
    control, data, live = ports = free_ports(3)
    options = (f"--{name}-port=tcp://127.0.0.1:{port}"
               for name, port in zip(("control", "data", "live"), ports))
    with serving(live, *side.command("lttng-relayd", "-o", folder, *options)) as pid:
        yield Collector(pid, f"net://127.0.0.1:{control}:{data}",
                        f"net://127.0.0.1:{live}/host/{host}/bench", folder / host)
