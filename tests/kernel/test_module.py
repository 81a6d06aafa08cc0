import json

import pytest

from harness import program
from kernel.tracing import CALLS, fields, named
from measure import count_back

IOCTL = program("kernel_ioctl")

# Kills the daemon in the middle of a recording, and unloads as soon as the kernel allows.
CYCLE = r"""
    wisp record -o /tmp/cycle -k sched_switch,local_timer_entry --syscall=getppid \
        -e kretprobe:vfs_read -- sh -c 'test -e /dev/wisp && touch /tmp/killed &&
            kill -KILL $(wisp daemon status --json | sed "s/.*\"pid\": *\([0-9]*\).*/\1/")' || :
    until rmmod wisp 2>/dev/null; do sleep 0.01; done
    rm -r /tmp/cycle /tmp/killed
"""


def cycles_leak(module, count):
    """What some cycles add: vmalloc areas whose owner is gone, and KiB in use."""
    look = """
        sync; echo 3 >/proc/sys/vm/drop_caches
        grep -c ' 0xffffffffc[0-9a-f]* ' /proc/vmallocinfo || true
        awk '/^MemFree/ { free = $2 } /^ *count:/ { free += 4 * $2 } END { print free }' \\
            /proc/meminfo /proc/zoneinfo  # with the pages that CPUs keep at hand
    """
    done = module.sh(f"{CYCLE}{look}for _ in $(seq {count}); do {CYCLE}done{look}", timeout=3000)
    areas_before, free_before, areas, free = map(int, done.stdout.split()[-4:])
    return areas - areas_before, free_before - free


def test_it_loads_on_demand_and_unloads_right_after_the_daemon_is_killed(module):
    areas, kilobytes = cycles_leak(module, 3)
    assert areas == 0
    assert kilobytes < 24 * 1024  # the rings of a single cycle are twice that


def test_only_a_privileged_user_can_open_it(module):
    module.record("--syscall=sync -- true")
    done = module.sh("""
        stat -c %a /dev/wisp; chmod 666 /dev/wisp
        setpriv --reuid 1000 cat /dev/wisp || chmod 600 /dev/wisp
    """)
    assert done.stdout == "600\n"
    assert "Operation not permitted" in done.stderr


def test_malformed_requests_get_an_errno(module):
    module.record("--syscall=sync -- true")
    printed = module.sh(f"{IOCTL} refusals").stdout
    answers = dict(line.rsplit(": ", 1) for line in printed.splitlines())
    special = {"create": "ok", "HEADER->id = 2": "ok", "create again": "EEXIST",
               "start before create": "ENXIO", "map before create": "ENXIO", "no request": "EFAULT",
               "request.recipe = 0": "EFAULT", "shape.subbuf_shift = 30": "ENOMEM",
               "unknown command": "ENOTTY", "follow nobody": "ESRCH", "unbind nothing": "ENOENT",
               "HEADER->subjects[0] = 4000": "ERANGE", "watch no bitmap": "EFAULT",
               "recipe.steps[0].from = sizeof(struct wisp_raw_syscall)": "ERANGE",
               "track all": "ok"}
    assert len(answers) == 38
    assert answers == {**dict.fromkeys(answers, "EINVAL"), **special}


def test_a_watch_is_readable_for_its_own_cpus_only(module):
    module.record("--syscall=sync -- true")
    assert module.sh(f"{IOCTL} watches").stdout == "0: 0 1 1\n"


def test_damaged_programs_are_refused_or_run_harmlessly(module):
    module.record("--syscall=sync -- true")
    taken, refused = map(int, module.sh(f"{IOCTL} random 1 20000").stdout.split())
    assert taken > 2000 and refused > 2000


def test_a_module_of_another_version_is_a_clear_error(module):
    version = json.loads(module.sh("wisp version --json").stdout)["version"].encode()
    other = module.guest.module.read_bytes().replace(version, b"9" * len(version))
    (module.folder / "other.ko").write_bytes(other)
    module.sh("until [ ! -e /dev/wisp ] || rmmod wisp; do sleep 0.1; done; insmod other.ko")
    line = module.refuses("record -k sched_switch -- true")
    module.sh("until rmmod wisp; do sleep 0.1; done")
    assert f"wisp.ko is version '{'9' * len(version)}'" in line and "rmmod wisp" in line


def test_a_profile_reads_the_symbols_of_a_module_that_loads_later(perf):
    done = perf.sh("""wisp -q create late --no-output; wisp -q enable-event --profile=1
        wisp -q start
        io=/proc/$(wisp daemon status --json | sed 's/.*"pid": *\\([0-9]*\\).*/\\1/')/io
        has_read() { sed -n 's/^rchar: //p' $io; }
        before=$(has_read); modprobe veth
        until [ $(($(has_read) - before)) -gt 2000000 ]; do sleep 0.1; done
        wisp -q destroy; echo $(($(has_read) - before)) $(wc -c </proc/kallsyms)""")
    read_since, symbols = map(int, done.stdout.split())
    assert read_since > 0.9 * symbols


def test_a_cpu_that_comes_online_is_traced(every):
    online = "/sys/devices/system/cpu/cpu1/online"
    every.sh(f"echo 0 >{online}")
    # The first has a direct probe and the second is bridged, which catches up a moment later.
    events = every.session("wisp enable-event -k sched_process_exec,vm_unmapped_area", f"""
        for name in arrived returned; do
            cp /bin/true /tmp/$name; echo 0 >{online}; echo 1 >{online}
            for _ in $(seq 12); do taskset 2 /tmp/$name; sleep 0.05; done
        done
    """)
    on_second = [event for event in events if event["cpu"] == 1]
    for name in "/tmp/arrived", "/tmp/returned":
        runs = [index for index, event in enumerate(on_second)
                if event["fields"].get("filename") == name]
        assert 0 < len(runs) <= 12
        assert named(on_second[runs[0]:runs[-1]], "vm_unmapped_area")


def test_kernel_events_stream_to_a_collector(module):
    module.sh(f"""
        wisp-collectord --new-key /tmp/key
        wisp-collectord -o collected --listen 127.0.0.1:5346 --key-file /tmp/key 2>/tmp/log &
        until grep -q listening /tmp/log; do kill -0 $!; sleep 0.05; done
        wisp record -o wisp://127.0.0.1 --key-file /tmp/key --syscall=close -- {CALLS} close 5000
        kill $!; wait
    """)
    trace, = module.folder.glob("collected/*/kernel_calls")
    closed = [call["fd"] for call in fields(module.events(trace), "syscall_entry_close")]
    assert closed[-5000:] == list(range(1000, 6000))
    assert module.lost(trace) == 0


@pytest.mark.ends_guest
def test_everything_at_once_under_load_is_readable(module):
    module.sh(f"""
        wisp create one -o trace
        wisp enable-event -k --all
        wisp add-context -k -t tid -t procname -t vpid -t cgroup -t uid -t net_ns
        wisp start
        {CALLS} flood 200 & ls -lR /usr/include/netinet >/dev/null; ping -c1 127.0.0.1; wait
        dd if=/dev/zero of=/dev/vda count=64 oflag=direct
        wisp destroy
        wisp record -o next -k vm_unmapped_area -- true
    """)
    summary = module.reader.summary(module.folder / "trace")
    assert count_back(module.folder / "trace") == summary["events"]
    assert len(summary["by_event"]) > 150
    assert (module.folder / "trace/kernel/metadata").read_text().count("\nevent {") > 2000
    assert named(module.events("next"), "vm_unmapped_area")
    module.guest.close()  # or letting go of so many tracepoints would hold up the next tests
