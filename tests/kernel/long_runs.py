"""Checks that take minutes. `make test-kernel-long` runs them."""
import json
import os
import re
from contextlib import closing

from guest.machine import CHECKED, Guest
from harness import LIBRARY, program
from kernel.test_module import cycles_leak
from kernel.tracing import CALLS, Tracing
from measure import count_back

SECONDS = int(os.environ.get("WISP_LONG_SECONDS", 600))
CPUS = int(os.environ.get("WISP_LONG_CPUS", 8))
NODES = min(CPUS, 4)
ROUNDS = 10000


def test_a_hundred_cycles_leak_nothing(module):
    areas, kilobytes = cycles_leak(module, 100)
    assert areas == 0
    assert kilobytes < 16 * 1024


def test_probes_still_sort_between_calls_after_ten_minutes(module, perf):
    for way in module, perf:
        way.sh("""
            wisp create one -o trace; wisp enable-event -u 'calls:*'
            wisp enable-event -k --syscall getppid,getpgrp --filter '$ctx.procname == "kernel_*"'
            wisp start
        """)
    perf.sh(f"sleep {SECONDS}", timeout=2 * SECONDS + 60)
    for way in module, perf:
        way.sh(f"LD_PRELOAD={LIBRARY} {CALLS} interleave 2000")
    for way in module, perf:
        way.sh("wisp destroy")
        story = " ".join(event["name"] for event in way.events())
        assert story.count("exit_getppid calls:between syscall_entry_getpgrp") == 2000


def node_of(cpu):
    return cpu * NODES // CPUS


def numa_guest():
    layout = [word for node in range(NODES) for word in (
        "-object", f"memory-backend-ram,id=memory{node},size=512M",
        "-numa", f"node,memdev=memory{node}" + "".join(
            f",cpus={cpu}" for cpu in range(CPUS) if node_of(cpu) == node))]
    # A socket each, or the kernel warns of a cache that spans nodes.
    return Guest(cpus=f"{CPUS},sockets={CPUS}", memory=f"{512 * NODES}M", qemu=layout)


def start_marks(sizes):
    """Starts a session that takes what `kernel_calls mark` gives."""
    return f"""
        wisp create one -o trace
        wisp enable-channel -k marks {sizes}
        wisp enable-event -k -c marks --syscall fremovexattr
        wisp enable-channel -u marks {sizes}; wisp enable-event -u -c marks calls:mark
        wisp start
    """


def assert_marks_add_up(tracing, marks):
    for domain, events in ("kernel", 2 * marks), ("ust", marks):
        trace = tracing.folder / "trace" / domain
        summary = tracing.reader.summary(trace)
        recorded = sum(count for name, count in summary["by_event"].items()
                       if not name.startswith("lttng_statedump_"))
        assert recorded + summary["lost"] == events, domain
        assert count_back(trace) == summary["events"]


def test_rings_lie_on_their_nodes_and_cpus_come_and_go(wisp):
    mark = f"env LD_PRELOAD={LIBRARY} {CALLS} mark {ROUNDS}"
    switch = "echo %d >/sys/devices/system/cpu/cpu%s/online"
    with closing(numa_guest()) as guest, Tracing(guest, wisp, "module") as module:
        # The last CPU arrives after the session has started.
        module.sh(f"""
            {switch % (0, CPUS - 1)}
            {start_marks("--subbuf-size 256k --num-subbuf 8")}
            {switch % (1, CPUS - 1)}
            for cpu in $(seq 0 {CPUS - 1}); do taskset -c $cpu {mark} & done; wait
            wisp stop; wisp daemon status --json >daemon
        """)
        daemon = json.loads((module.folder / "daemon").read_text())["pid"]
        pages = module.sh(f"{program('kernel_nodes')} {daemon}").stdout.splitlines()
        found = {(file == "/dev/wisp", int(cpu), int(node))
                 for cpu, node, file in map(str.split, pages)}
        assert found == {(in_module, cpu, node_of(cpu))
                         for in_module in (False, True) for cpu in range(CPUS)}

        # Each CPU has a writer that goes on until all but the first have left and come back.
        runs = module.sh(f"""
            wisp start
            for cpu in $(seq 0 {CPUS - 1}); do
                taskset -c $cpu sh -c 'until [ -e /tmp/enough ]; do {mark}; echo run; done' &
            done
            for cpu in $(seq 1 {CPUS - 1}); do {switch % (0, "$cpu")}; {switch % (1, "$cpu")}; done
            touch /tmp/enough; wait
            for cpu in $(seq 0 {CPUS - 1}); do taskset -c $cpu {mark}; echo run; done
            wisp destroy
        """, timeout=900).stdout.split().count("run")
        assert runs > CPUS
        assert_marks_add_up(module, (CPUS + runs) * ROUNDS)


def test_an_isolated_cpu_gets_no_interrupts_from_wisp(wisp):
    def interrupts(cpu):
        """How many of each kind come while that CPU fills its rings several times over."""
        printed = module.sh(f"LD_PRELOAD={LIBRARY} taskset -c {cpu} {CALLS} interrupts {marks} "
                            ">/tmp/counts; cat /tmp/counts").stdout
        rows = re.findall(r"^ *(LOC|IWI|RES|CAL|TLB):([ \d]+)", printed, re.M)
        counts = [(kind, int(row.split()[cpu])) for kind, row in rows]
        return {kind: after - before
                for (kind, before), (_, after) in zip(counts, counts[len(counts) // 2:])}

    isolated, marks = CPUS - 1, 5 * ROUNDS
    guest = Guest(cpus=CPUS, command_line=f"{CHECKED} isolcpus={isolated} nohz_full={isolated}")
    with closing(guest), Tracing(guest, wisp, "module") as module:
        module.sh(start_marks("--subbuf-size 64k --num-subbuf 8"))
        ordinary, spared = interrupts(0), interrupts(isolated)
        module.sh("wisp destroy")
        assert ordinary["IWI"] > 0 and spared["IWI"] == 0
        # The kernel has a few reasons of its own to interrupt an isolated CPU.
        assert sum(spared.values()) < sum(ordinary.values()) / 10
        assert_marks_add_up(module, 2 * marks)
