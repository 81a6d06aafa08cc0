"""The part of /sys from which a daemon learns the machine's CPUs, for a machine that is made up."""
from pathlib import Path
from typing import Iterable, Optional, Sequence

SYSTEM = "/sys/devices/system"
CLOCK = "clocksource/clocksource0/current_clocksource"


def listed(cpus: Iterable[int]) -> str:
    return ",".join(map(str, cpus))


def evenly(cpus: int, nodes: int) -> list[range]:
    return [range(node * cpus // nodes, (node + 1) * cpus // nodes) for node in range(nodes)]


def make_sysfs(folder: Path, nodes: Sequence[Iterable[int]], isolated: Iterable[int] = (),
               possible: Optional[int] = None) -> None:
    """`nodes` has the CPUs of each. Mount the folder over SYSTEM."""
    present = sorted(cpu for node in nodes for cpu in node)
    files = {"cpu/possible": f"0-{possible or present[-1]}", "cpu/present": listed(present),
             "cpu/isolated": listed(isolated), "node/has_cpu": listed(range(len(nodes))),
             CLOCK: Path(SYSTEM, CLOCK).read_text().strip(),
             **{f"node/node{number}/cpulist": listed(node) for number, node in enumerate(nodes)}}
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text + "\n")
