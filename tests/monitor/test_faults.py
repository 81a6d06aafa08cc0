"""Each fault is planted in a guest. `wisp check` must put it first and name the process, and the
command that it suggests must show the cause."""
import json
import re

import pytest

from guest.machine import Guest
from harness import program


@pytest.fixture(scope="module")
def small_guest():
    guest = Guest(memory="176M")
    guest.run("""mountpoint -q /sys/fs/cgroup || mount -t cgroup2 none /sys/fs/cgroup
                 echo +cpu +memory +pids >/sys/fs/cgroup/cgroup.subtree_control
                 echo 1 >/proc/sys/kernel/task_delayacct
                 echo 200 >/proc/sys/vm/swappiness  # programs are slow to page back in""")
    yield guest
    guest.close()


class Scene:
    """The guest, with whatever a test plants taken away afterwards."""

    def __init__(self, guest):
        self.run = guest.run
        self.undo = []

    def prepare(self, script, undo):
        self.run(script)
        self.undo.append(undo)

    def cgroup(self, **limits):
        self.prepare("mkdir /sys/fs/cgroup/box; cd /sys/fs/cgroup/box\n" + "".join(
            f"echo '{value}' >{name.replace('_', '.', 1)}\n" for name, value in limits.items()),
            undo="until rmdir /sys/fs/cgroup/box; do sleep 0.1; done")
        return "echo 0 >/sys/fs/cgroup/box/cgroup.procs"

    def plant(self, name, fault, after=":"):
        pid = int(self.run(f"""rm -f ready; mkfifo ready
            ({after}; exec {program('fault')} {name} {fault}) >ready &
            read word <ready; echo $!""").stdout)
        self.undo.append(f"kill -9 {pid}; while [ -e /proc/{pid}/fd/0 ]; do sleep 0.1; done")
        return pid

    def check(self, through="", seconds=1):
        return json.loads(self.run(f"{through} wisp check --json -d {seconds}s").stdout)

    def first_finding(self, expected, name, pid, **how):
        self.verdict = self.check(**how)
        findings = self.verdict["findings"]
        assert [finding["id"] for finding in findings[:1]] == [expected], findings
        first = findings[0]
        assert [(named["comm"], named["pid"]) for named in first["processes"][:1]] == [(name, pid)]
        assert first["evidence"] and first["threshold"]
        return first

    def follow(self, finding):
        return self.run(finding["command"]).stdout


@pytest.fixture
def scene(small_guest):
    scene = Scene(small_guest)
    yield scene
    small_guest.run("set +e\n" + "\n".join(reversed(scene.undo)) + "\ndmesg -c >/dev/null")


def pinned_to(cpu):
    return f"read self _ </proc/self/stat; taskset -cp {cpu} $self >/dev/null"


def test_an_idle_guest_has_no_findings(scene):
    done = scene.run("wisp check --json --exit-status -d 1s", status=None)
    assert json.loads(done.stdout)["findings"] == []
    assert done.returncode == 0


def test_one_hot_thread(scene):
    pid = scene.plant("render", "spin 1", after=pinned_to(1))
    finding = scene.first_finding("hot-thread", "render", pid, through="taskset -c 0", seconds=2)
    assert "burner" in finding["processes"][0]["detail"]
    assert "burn_cycles" in scene.follow(finding)


def test_more_runnable_threads_than_cpus(scene):
    pid = scene.plant("compile", "spin 6")
    finding = scene.first_finding("cpu-saturated", "compile", pid)
    assert finding["figures"]["sched.runnable"] >= 5
    assert "burner" in scene.follow(finding)


def test_threads_pinned_to_one_cpu(scene):
    pid = scene.plant("pinned", "spin 3", after=pinned_to(1))
    scene.first_finding("cpu-contended", "pinned", pid, through="taskset -c 1")


def test_a_throttled_cgroup(scene):
    pid = scene.plant("service", "spin 1", after=scene.cgroup(cpu_max="20000 100000"))
    scene.plant("bystander", "spin 1")
    finding = scene.first_finding("cpu-throttled", "service", pid)
    assert (finding["subject"], finding["figures"]["cgroup.cpu_limit"]) == ("/box", 0.2)
    assert "burner" in scene.follow(finding)


def test_a_container_is_judged_by_its_own_limits(scene):
    enter = scene.cgroup(cpu_max="50000 100000", memory_max="100M")
    verdict = json.loads(scene.run(f"""({enter}; exec unshare -Cpfm --mount-proc sh -ec '
        umount /sys/fs/cgroup; mount -t cgroup2 none /sys/fs/cgroup; rm -f ready; mkfifo ready
        {program('fault')} tenant spin 2 >ready & read word <ready
        wisp check --json -d 1s')""").stdout)
    assert verdict["container"] == {"cpu_limit": 0.5, "memory_limit_bytes": 100 << 20}
    first = verdict["findings"][0]
    assert (first["id"], first["subject"]) == ("cpu-throttled", "/")
    assert first["processes"][0]["comm"] == "tenant"


def add_swap(scene):
    scene.prepare("mkswap /dev/vda; swapon /dev/vda", undo="swapoff /dev/vda")


def available_mib(scene):
    return int(scene.run("grep MemAvailable /proc/meminfo").stdout.split()[1]) // 1024


def test_memory_pressure(scene):
    add_swap(scene)
    # Setting most memory aside is instant, where filling it takes the emulator a long time.
    scene.prepare(f"echo {(available_mib(scene) - 40) // 2} >/proc/sys/vm/nr_hugepages",
                  undo="echo 0 >/proc/sys/vm/nr_hugepages")
    pid = scene.plant("glutton", f"touch {available_mib(scene) + 8}")
    finding = scene.first_finding("memory-pressure", "glutton", pid)
    assert "glutton" in scene.follow(finding)


def test_memory_pressure_in_a_cgroup(scene):
    add_swap(scene)
    scene.plant("bystander", "touch 40")
    pid = scene.plant("squeezed", "touch 24", after=scene.cgroup(memory_max="16M"))
    finding = scene.first_finding("cgroup-memory", "squeezed", pid)
    assert re.search(r"16.0 MiB .* /box", scene.follow(finding))


def test_an_oom_kill(scene):
    # The report of a kill has a stack trace, which on the console would pass for a kernel bug.
    scene.prepare("dmesg -n 3", undo="dmesg -n 5")
    enter = scene.cgroup(memory_max="8M")
    pid = int(scene.run(f"({enter}; exec {program('fault')} 'big (v2)' touch 40) & echo $!\n"
                        "wait").stdout)
    finding = scene.first_finding("oom-kill", "big (v2)", pid)
    assert f"Killed process {pid}" in scene.follow(finding)


def test_a_saturated_disk(scene):
    scene.prepare("modprobe null_blk irqmode=2 completion_nsec=10000000 hw_queue_depth=8", undo="")
    pid = scene.plant("backup", "hammer /dev/nullb0 8")
    finding = scene.first_finding("disk-saturated", "backup", pid)
    assert finding["subject"] == "nullb0"
    assert "backup" in scene.follow(finding)
    backup, = (row for row in scene.verdict["counters"]["process"] if row["pid"] == pid)
    assert backup["io_wait_percent"] > 100, "taskstats adds up the delays of all threads"


def test_a_nearly_full_file_system(scene):
    scene.prepare("mkdir '/tmp/log s'; mount -t tmpfs -o size=8M none '/tmp/log s'",
                  undo="umount '/tmp/log s'")
    pid = scene.plant("logger", "fill '/tmp/log s/debug.log'")
    finding = scene.first_finding("filesystem-full", "logger", pid)
    assert finding["subject"] == "/tmp/log s"
    assert "/tmp/log s/debug.log" in finding["processes"][0]["detail"]
    assert "debug.log" in scene.follow(finding)


def test_a_mount_that_another_covers_is_not_measured(scene):
    scene.prepare("mkdir -p /tmp/over; mount -t tmpfs -o size=1M none /tmp/over\n"
                  "mount -t tmpfs -o size=2M none /tmp/over", undo="umount /tmp/over /tmp/over")
    sizes = {row["mount"]: row["size_bytes"] for row in scene.check()["counters"]["filesystem"]}
    assert sizes["/tmp/over"] == 2 << 20


def test_tcp_retransmits(scene):
    pid = scene.plant("uploader", "stream")
    scene.prepare("modprobe -a sch_netem tcp_diag; tc qdisc add dev lo root netem loss 20%",
                  undo="tc qdisc del dev lo root")
    finding = scene.first_finding("tcp-retransmits", "uploader", pid)
    assert "127.0.0.1:7100" in finding["processes"][0]["detail"]
    assert "7100" in scene.follow(finding)


def test_a_full_accept_queue(scene):
    scene.run("modprobe tcp_diag")
    pid = scene.plant("server", "ignore")
    scene.first_finding("accept-queue-full", "server", pid)


def test_descriptors_running_out(scene):
    pid = scene.plant("proxy", "leak 64")
    finding = scene.first_finding("descriptors", "proxy", pid)
    assert finding["severity"] == "critical"
    assert "EMFILE" in scene.follow(finding)


def test_pids_running_out(scene):
    pid = scene.plant("pool", "crowd 9 0", after=scene.cgroup(pids_max=10))
    finding = scene.check()["findings"][0]
    assert (finding["id"], finding["subject"]) == ("pids", "/box")
    assert pid in [process["pid"] for process in finding["processes"]]


def test_an_error_logged_while_sampling(scene):
    verdict = json.loads(scene.run("""echo '<3>old news' >/dev/kmsg
        while echo '<3>link flaps' >/dev/kmsg && echo '<6>all is well' >/dev/kmsg; do
            sleep 0.2
        done &
        wisp check --json -d 1s; kill $!""").stdout)
    finding, = (found for found in verdict["findings"] if found["id"] == "kernel-errors")
    assert finding["evidence"].endswith("ago: link flaps")
    assert 0 < verdict["counters"]["kernel"]["errors_per_s"] \
        < verdict["counters"]["kernel"]["messages_per_s"]


def test_an_offline_cpu_is_left_out(scene):
    online = "/sys/devices/system/cpu/cpu1/online"
    scene.prepare(f"echo 0 >{online}", undo=f"echo 1 >{online}")
    counters = scene.check()["counters"]
    assert [core["core"] for core in counters["core"]] == [0]
    assert counters["cpu"]["online"] == 1
