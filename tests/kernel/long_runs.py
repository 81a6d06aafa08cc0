"""Checks that take minutes. `make test-kernel-long` runs them."""
import os
import re

from guest.machine import Guest
from harness import LIBRARY
from kernel.test_module import cycles_leak
from kernel.tracing import CALLS, Tracing, named

SECONDS = int(os.environ.get("WISP_LONG_SECONDS", 600))
CPUS = int(os.environ.get("WISP_LONG_CPUS", 8))
NODES = 4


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


def test_rings_lie_on_their_nodes_and_cpus_come_and_go(wisp):
    each = CPUS // NODES
    layout = [word for node in range(NODES) for word in (
        "-object", f"memory-backend-ram,id=memory{node},size=512M",
        "-numa", f"node,memdev=memory{node},cpus={node * each}-{node * each + each - 1}")]
    guest = Guest(cpus=CPUS, memory=f"{512 * NODES}M", qemu=layout)
    with Tracing(guest, wisp, "module") as module:
        free = "cat /sys/devices/system/node/node*/meminfo | grep MemFree"
        last = f"/sys/devices/system/cpu/cpu{CPUS - 1}/online"
        done = module.sh(f"""
            wisp create one -o trace
            wisp enable-channel -k wide --subbuf-size 1M --num-subbuf 16
            {free}; wisp enable-event -k -c wide --syscall close --filter 'fd >= 1000'; {free}
            wisp start
            for cpu in $(seq 0 {CPUS - 1}); do taskset -c $cpu {CALLS} close 20000 & done
            sleep 1; echo 0 >{last}; echo 1 >{last}; wait
            taskset -c {CPUS - 1} {CALLS} close 20000
            wisp destroy
        """)
        closes = named(module.events(), "syscall_entry_close")
        assert len(closes) + module.lost() == (CPUS + 1) * 20000
        assert {event["cpu"] for event in closes} == set(range(CPUS))
        sizes = [int(size) >> 10 for size in re.findall(r"MemFree: *(\d+)", done.stdout)]
        for before, after in zip(sizes[:NODES], sizes[NODES:]):
            assert abs(before - after - each * 3 * 16) < 12
    guest.close()
