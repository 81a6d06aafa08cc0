"""What a kernel event costs with the module, beside LTTng 2.13 and ftrace.

It runs in a guest of one CPU under QEMU's -icount, where a nanosecond is one instruction.
A workload times itself untraced and under each tracer; the difference, divided by its events, is
what an event adds. These are instructions, not time. Each tracer records the same event, with no
context unless the row says so, into memory that holds the whole run, and the events are counted
back afterwards. A system call's figure covers its entry and its exit. The bridge is measured on
sched_switch, with the direct probes turned off. The kernel is Debian's oldest 6.1, on which its
lttng-modules builds.
"""
import os
import re
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Iterator

from measure import BUILD, ROOT, Row, run

sys.path.append(str(ROOT / "tests"))
from guest.kernels import Kernel  # noqa: E402
from guest.machine import Guest  # noqa: E402
from guest.packages import unpack  # noqa: E402

LOAD = BUILD / "bench/kernel/load"
ROUNDS = 10000
TRACEFS = "/sys/kernel/tracing"


@dataclass
class Case:
    what: str
    workload: str
    rule: str  # for `enable-event -k`, of wisp and LTTng alike
    ftrace: str = ""
    counted: str = "sched_switch"  # the end of the name of the event that each round must leave
    per_round: int = 1
    parameters: str = ""  # of wisp.ko
    contexts: str = ""
    share: float = 1 / 4  # of the peer's cost, at most


def call_case(name: str, what: str, share: float) -> Case:
    return Case(what, name, f"--syscall {name}",
                f"syscalls/sys_enter_{name} syscalls/sys_exit_{name}", name, share=share)


CASES = [
    Case("sched_switch", "switch", "sched_switch", "sched/sched_switch", per_round=2),
    call_case("getppid", "system call (getppid)", 1 / 4),
    call_case("write", "system call with three arguments (write)", 1 / 3),
    call_case("openat", "system call with a path (openat)", 1 / 3),
    Case("system call with pid, tid and procname (write)", "write", "--syscall write",
         counted="write", contexts="-t pid -t tid -t procname", share=1 / 3),
    Case("system call that is not selected", "getppid", "--syscall sync",
         "syscalls/sys_enter_sync syscalls/sys_exit_sync", counted="", share=1),
    Case("kprobe", "getppid", "hit --probe __x64_sys_getppid", counted="hit", share=1),
    Case("bridged tracepoint", "switch", "sched_switch", per_round=2, parameters="direct=0",
         share=1),
]


def lttng_modules(kernel: Kernel) -> Path:
    """A module tree with Debian's lttng-modules in it, built once and kept beside the kernel."""
    root = kernel.root / "lttng"
    tree = root / "lib/modules" / kernel.release
    if not (tree / "modules.dep").exists():
        print("Building lttng-modules, which takes some minutes once", file=sys.stderr)
        unpack(["lttng-modules-dkms"], root)
        source, = root.glob("usr/src/lttng-modules-*")
        run("make", f"-j{os.cpu_count()}", "-C", source, f"KERNELDIR={kernel.headers}",
            "CONFIG_DEBUG_INFO_BTF_MODULES=", "KCFLAGS=-g0", env={**os.environ, "MAKEFLAGS": ""})
        tree.mkdir(parents=True, exist_ok=True)
        for module in [*source.glob("**/*.ko"), *kernel.modules.glob("modules.builtin*")]:
            shutil.copy(module, tree)
        run("/sbin/depmod", "-b", root, kernel.release)
    return tree


class Counter:
    """A guest that counts instructions."""

    def __init__(self) -> None:
        self.guest = Guest("6.1-oldest", cpus=1, qemu=["-icount", "shift=0,sleep=off"],
                           command_line="sysctl.kernel.sched_rt_runtime_us=-1")
        shutil.copytree(lttng_modules(self.guest.kernel), self.guest.shared / "lttng")
        self.guest.run(f"cp {LOAD} /tmp/load; mount -t tracefs tracefs {TRACEFS}")

    def cost(self, case: Case, before: str = ":", after: str = ":") -> float:
        """Instructions for each event, with the workload's own."""
        self.folder = self.guest.new_folder()
        self.guest.run(f"{before}\n/tmp/load {case.workload} 100\n"
                       f"/tmp/load {case.workload} {ROUNDS} >/tmp/cost\n{after}\ncp /tmp/cost .",
                       cwd=self.folder)
        return float((self.folder / "cost").read_text()) / case.per_round

    def count_back(self, case: Case, text: str) -> None:
        found = len(re.findall(rf"{case.counted}[:(]", text))
        if case.counted and found < ROUNDS * case.per_round:
            raise SystemExit(f"only {found} events came back for '{case.what}'")

    def session(self, tool: str, case: Case) -> float:
        cost = self.cost(case, f"""
            {tool} create bench --snapshot -o /tmp/trace
            {tool} enable-channel -k roomy --subbuf-size 1M --num-subbuf 8
            {tool} enable-event -k -c roomy {case.rule}
            {case.contexts and f"{tool} add-context -k -c roomy {case.contexts}"}
            {tool} start
        """, f"{tool} stop; {tool} snapshot record; {tool} destroy; mv /tmp/trace .")
        self.count_back(case, run("babeltrace2", self.folder / "trace"))
        return cost

    def wisp(self, case: Case) -> float:
        self.guest.run(f"insmod {self.guest.module} {case.parameters}")
        cost = self.session("wisp", case)
        self.guest.run("until rmmod wisp; do sleep 0.01; done")
        return cost

    def ftrace(self, case: Case) -> float:
        switch = f"for event in {case.ftrace}; do echo %d >{TRACEFS}/events/$event/enable; done"
        cost = self.cost(case, f"echo 8192 >{TRACEFS}/buffer_size_kb; {switch % 1}",
                         f"{switch % 0}; cp {TRACEFS}/per_cpu/cpu0/stats .; : >{TRACEFS}/trace")
        found = int(re.findall(r"entries: (\d+)", (self.folder / "stats").read_text())[0])
        if case.counted and found < ROUNDS * case.per_round:
            raise SystemExit(f"only {found} of ftrace's events came back for '{case.what}'")
        return cost

    def start_lttng(self) -> None:
        self.guest.run(f"mount --bind {self.guest.shared}/lttng /lib/modules/$(uname -r)\n"
                       "lttng-sessiond --daemonize")


def rows() -> Iterator[Row]:
    counter = Counter()
    try:
        untraced = {case.what: counter.cost(case) for case in CASES}
        wisp = {case.what: counter.wisp(case) for case in CASES}
        peers = {(case.what, "ftrace"): counter.ftrace(case) for case in CASES if case.ftrace}
        counter.guest.run("wisp daemon stop")
        counter.start_lttng()
        peers |= {(case.what, "LTTng"): counter.session("lttng", case) for case in CASES}
    finally:
        counter.guest.close()
    for case in CASES:
        for name in "LTTng", "ftrace":
            if (case.what, name) in peers:
                ours = wisp[case.what] - untraced[case.what]
                theirs = peers[case.what, name] - untraced[case.what]
                target = "less" if case.share == 1 else f"at most 1/{1 / case.share:.0f}"
                yield Row(f"guest: {case.what}", "instructions", ours, name, theirs, target,
                          ours <= theirs * case.share)
