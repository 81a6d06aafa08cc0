"""A daemon that believes itself on a larger machine, by a /sys of its own."""
import os
from pathlib import Path

from harness import WISP
from sysfs import SYSTEM, make_sysfs
from writers import daemon_pid


def start_daemon_on(wisp, nodes, isolated=(), possible=None, before=":"):
    """`nodes` has the CPUs of each. `before` is a command to run in the daemon's mounts."""
    make_sysfs(wisp.home / "system", nodes, isolated, possible)
    wisp.run("unshare", "--mount", "sh", "-ec", f"""
             mount --bind {wisp.home}/system {SYSTEM}; {before}
             {WISP} create first --no-output; {WISP} destroy first""")


def threads(wisp):
    """The name of each of the daemon's threads, and the CPUs that it may run on."""
    return [((task / "comm").read_text().strip(), os.sched_getaffinity(int(task.name)))
            for task in Path(f"/proc/{daemon_pid(wisp)}/task").iterdir()]
