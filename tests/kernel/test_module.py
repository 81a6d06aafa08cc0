import json

from harness import program
from kernel.tracing import CALLS, named
from measure import count_back

IOCTL = program("kernel_ioctl")

# Kills the daemon in the middle of a recording, and unloads as soon as the kernel allows.
CYCLE = """
    wisp create one -o /tmp/cycle >/dev/null
    wisp enable-event -k sched_switch,local_timer_entry >/dev/null
    wisp enable-event -k --syscall getppid >/dev/null
    wisp enable-event -e kretprobe:vfs_read >/dev/null
    wisp start >/dev/null
    kill -KILL $(wisp daemon status --json | sed 's/.*"pid": *\\([0-9]*\\).*/\\1/')
    until rmmod wisp 2>/dev/null; do sleep 0.01; done
    rm -r /tmp/cycle
"""


def cycles_leak(module, count):
    """What the module still holds of vmalloc space, and how many pages went, over some cycles."""
    free = "sync; echo 3 >/proc/sys/vm/drop_caches; awk '/^MemFree/ { print $2 }' /proc/meminfo"
    done = module.sh(f"{CYCLE}\n{free}\nfor _ in $(seq {count}); do {CYCLE} done\n{free}\n"
                     "grep -c 'wisp\\| 0xffffffffc.* pages=' /proc/vmallocinfo || true",
                     timeout=3000)
    before, after, areas = map(int, done.stdout.split()[-3:])
    return areas, before - after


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
               "HEADER->subjects[0] = 4000": "ERANGE",
               "recipe.steps[0].from = sizeof(struct wisp_raw_syscall)": "ERANGE"}
    assert len(answers) == 33
    assert answers == {**dict.fromkeys(answers, "EINVAL"), **special}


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


def test_a_cpu_that_comes_online_is_traced(either):
    online = "/sys/devices/system/cpu/cpu1/online"
    either.sh(f"echo 0 >{online}")
    # The first has a direct probe and the second is bridged, which catches up a moment later.
    events = either.session("wisp enable-event -k sched_process_exec,vm_unmapped_area", f"""
        echo 1 >{online}; echo 0 >{online}; echo 1 >{online}
        cp /bin/true /tmp/moved
        for _ in $(seq 20); do taskset 2 /tmp/moved; sleep 0.05; done
    """)
    on_second = [event for event in events if event["cpu"] == 1]
    assert any(event["fields"]["filename"] == "/tmp/moved"
               for event in named(on_second, "sched_process_exec"))
    assert named(on_second, "vm_unmapped_area")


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
