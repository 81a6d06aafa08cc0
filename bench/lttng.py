"""A private LTTng, the peer of the benchmarks and a reference in tests."""
import os
import signal
import subprocess
import time
from pathlib import Path

from measure import run


class Lttng:
    """Runs a session daemon for the length of a `with` block. Call it to run `lttng`."""

    def __init__(self, home: Path, kernel: bool = False):
        home.mkdir(exist_ok=True)
        self.home = home
        self.kernel = kernel
        self.env = {**os.environ, "LTTNG_HOME": str(home)}

    def __enter__(self) -> "Lttng":
        command = ["lttng-sessiond", "--sig-parent", "--quiet"]
        if not self.kernel:
            command.append("--no-kernel")
        if os.geteuid() == 0:
            # Root's daemon ignores LTTNG_HOME, so it gets its own /run and /dev/shm.
            private = 'mount -t tmpfs none /run && mount -t tmpfs none /dev/shm && exec "$@"'
            command = ["unshare", "--mount", "sh", "-c", private, "sh", *command]
        # Blocking the signal would not do: another thread could still take it, and die.
        ready: list[int] = []
        signal.signal(signal.SIGUSR1, lambda number, frame: ready.append(number))
        self.daemon = subprocess.Popen(command, env=self.env)
        deadline = time.monotonic() + 60
        while not ready and time.monotonic() < deadline:
            time.sleep(0.01)
        if not ready:
            self.daemon.kill()
            raise RuntimeError("lttng-sessiond did not start")
        return self

    def __exit__(self, *exception: object) -> None:
        self.daemon.terminate()
        self.daemon.wait()

    def command(self, *words: object) -> list[str]:
        """A command line that sees this daemon. Run it with `env`."""
        enter = ["nsenter", "--mount", "--target", self.daemon.pid] if os.geteuid() == 0 else []
        return [str(word) for word in (*enter, *words)]

    def run(self, *words: object) -> str:
        return run(*self.command(*words), env=self.env)

    def __call__(self, *arguments: object) -> str:
        return self.run("lttng", "--no-sessiond", *arguments)
