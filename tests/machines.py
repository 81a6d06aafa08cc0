"""A daemon that believes itself on a larger machine, by a /sys of its own."""
import os
from pathlib import Path

from harness import WISP
from writers import daemon_pid

SYSTEM = "/sys/devices/system"
CLOCK = "clocksource/clocksource0/current_clocksource"


def listed(cpus):
    return ",".join(map(str, cpus))


def start_daemon_on(wisp, nodes, isolated=(), possible=None, before=":"):
    """`nodes` has the CPUs of each. `before` is a command to run in the daemon's mounts."""
    present = sorted(cpu for node in nodes for cpu in node)
    files = {"cpu/possible": f"0-{possible or present[-1]}", "cpu/present": listed(present),
             "cpu/isolated": listed(isolated), "node/has_cpu": listed(range(len(nodes))),
             CLOCK: Path(SYSTEM, CLOCK).read_text().strip(),
             **{f"node/node{number}/cpulist": listed(node) for number, node in enumerate(nodes)}}
    for name, text in files.items():
        path = wisp.home / "system" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text + "\n")
    wisp.run("unshare", "--mount", "sh", "-ec", f"""
             mount --bind {wisp.home}/system {SYSTEM}; {before}
             {WISP} create first --no-output; {WISP} destroy first""")


def evenly(cpus, nodes):
    return [range(node * cpus // nodes, (node + 1) * cpus // nodes) for node in range(nodes)]


def threads(wisp):
    """The name of each of the daemon's threads, and the CPUs that it may run on."""
    return [((task / "comm").read_text().strip(), os.sched_getaffinity(int(task.name)))
            for task in Path(f"/proc/{daemon_pid(wisp)}/task").iterdir()]
