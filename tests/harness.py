"""What every test needs: the built programs, a private tracer and waiting."""
import json
import os
import re
import shutil
import subprocess
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BUILD = Path(os.environ.get("WISP_BUILD", ROOT / "build"))
WISP = BUILD / "bin/wisp"
LIBRARY = BUILD / "lib/libwisp.so.1"
SANITIZER = os.environ.get("WISP_SANITIZER")  # "asan" or "tsan", under those make targets
SHM_VERSION = int(re.search(r"WISP_SHM_VERSION (\d+)", (ROOT / "core/shm.h").read_text())[1])
PATIENCE = 120  # seconds; only a hang should reach it


def program(name):
    return BUILD / "tests/programs" / name


def run(*command, status=0, **options):
    """Runs a command to its end, and checks its exit status unless that is None."""
    options.setdefault("timeout", PATIENCE)
    if "input" not in options:
        options.setdefault("stdin", subprocess.DEVNULL)
    done = subprocess.run([str(word) for word in command], capture_output=True, text=True,
                          errors="surrogateescape", **options)
    assert status is None or done.returncode == status, \
        f"{command} exited with {done.returncode}, not {status}:\n{done.stderr[-4000:]}"
    return done


def wait_until(condition, what, patience=PATIENCE):
    deadline = time.monotonic() + patience
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting until {what}"
        time.sleep(0.005)
    return result


def status_of(pid):
    """The first word of each value in /proc/PID/status, by key. Sizes are in KiB."""
    return dict(re.findall(r"^(\w+):[ \t]+(\S+)", Path(f"/proc/{pid}/status").read_text(), re.M))


class Tracer:
    """The wisp command with a WISP_HOME of its own. Call it to run a subcommand."""

    def __init__(self, home):
        self.home = Path(home)
        self.home.mkdir(exist_ok=True)
        self.env = {**os.environ, "WISP_HOME": str(home)}
        self.children = []

    def __call__(self, *arguments, **options):
        return self.run(WISP, *arguments, **options)

    def run(self, *command, env=None, **options):
        return run(*command, env={**self.env, **(env or {})}, **options)

    def json(self, command, *arguments, **options):
        return json.loads(self(command, "--json", *arguments, **options).stdout)

    def refuses(self, *arguments, **options):
        """The one line with which a command fails."""
        line, = self(*arguments, status=1, **options).stderr.splitlines()
        return line

    def events(self, trace, *arguments):
        return [json.loads(line)
                for line in self("view", "--json", *arguments, trace).stdout.split("\n") if line]

    def summary(self, trace):
        return self.json("report", "summary", trace)

    def spawn(self, *command, env=None, **options):
        """Starts a process, with pipes, that ends with the test at the latest."""
        options = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, **options}
        child = subprocess.Popen([str(word) for word in command],
                                 env={**self.env, **(env or {})}, **options)
        self.children.append(child)
        return child

    def close(self):
        for child in self.children:
            child.kill()
            child.wait()
            for pipe in (child.stdout, child.stderr):
                if pipe:
                    pipe.close()
        self("daemon", "stop", status=None)
        logs = ""
        for folder in Path("/dev/shm").glob(f"wisp-{self.tag():x}-*"):
            if (folder / "log").exists():
                logs += (folder / "log").read_text(errors="replace")
            shutil.rmtree(folder, ignore_errors=True)
        assert not logs, f"the daemon complained:\n{logs}"

    def tag(self):
        """What names this tracer's folders in /dev/shm; see core/shm.h."""
        tag = SHM_VERSION
        for part in self.home.parts[1:]:
            hashed = 0xcbf29ce484222325
            for byte in os.fsencode(part):
                hashed = (hashed ^ byte) * 0x100000001b3 % 2**64
            tag = (tag * 31 + hashed) % 2**64
        return tag
