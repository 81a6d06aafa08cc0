"""What benchmarks share. Each bench_NAME.py has a rows() that yields Row."""
import os
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Optional

ROOT = Path(__file__).resolve().parent.parent
BUILD = Path(os.environ.get("WISP_BUILD", ROOT / "build"))


@dataclass
class Row:
    what: str
    unit: str
    wisp: float
    peer_name: str = ""
    peer: Optional[float] = None
    target: str = ""
    met: Optional[bool] = None

    def figure(self, value: float) -> str:
        return f"{value:,.{0 if value >= 100 else 1 if value >= 20 else 2}f} {self.unit}".strip()

    def __str__(self) -> str:
        peer = "" if self.peer is None else f"{self.peer_name} {self.figure(self.peer)}"
        ratio = f"{self.wisp / self.peer:.3g}" if self.peer else ""
        met = {None: "", True: "yes", False: "NO"}[self.met]
        cells = (self.what, self.figure(self.wisp), peer, ratio, self.target, met)
        return "| " + " | ".join(cells) + " |"


def run(*command: object, **options: Any) -> str:
    """A command's standard output. Its failure ends the benchmark."""
    done = subprocess.run([str(word) for word in command], capture_output=True, text=True,
                          timeout=600, **options)
    if done.returncode:
        raise SystemExit(f"{command} exited with {done.returncode}:\n{done.stderr}")
    return done.stdout


def count_back(trace: Path) -> int:
    """How many events babeltrace2 finds in a trace."""
    counted = run("babeltrace2", trace, "-c", "sink.utils.counter", "-p", "step=+0")
    return int(re.findall(r"(\d+) Event message", counted)[0])


def machine() -> str:
    model = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text()) or ["unknown"]
    return f"{model[0]}, {os.cpu_count()} CPUs, Linux {os.uname().release}"
