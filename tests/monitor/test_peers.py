"""wisp's figures beside sysstat's and procps', over exactly the same interval.

Two tools never sample at one instant. So the machine's files are copied before and after some
work, and both tools are shown those copies; and a process is measured while it is stopped.
"""
import json
import os
import signal
import socket
import time
from pathlib import Path

import pytest
from pytest import approx

from harness import WISP, run, wait_until
from monitor.fake import growth, rows

FILES = ("stat", "uptime", "loadavg", "meminfo", "vmstat", "diskstats", "net/dev", "net/snmp",
         "net/sockstat", "sys/fs/file-nr")
PLAIN = {**os.environ, "LC_ALL": "C"}

# wisp's group and field, sadf's path, and how many of wisp's units make one of sysstat's.
RATES = [
    ("sched", "switches_per_s", "process-and-context-switch/cswch", 1),
    ("sched", "forks_per_s", "process-and-context-switch/proc", 1),
    ("paging", "faults_per_s", "paging/fault", 1),
    ("paging", "major_faults_per_s", "paging/majflt", 1),
    ("paging", "in_bytes_per_s", "paging/pgpgin", 1024),
    ("paging", "out_bytes_per_s", "paging/pgpgout", 1024),
    ("tcp", "connects_per_s", "network/net-tcp/active", 1),
    ("tcp", "segments_out_per_s", "network/net-tcp/oseg", 1),
    ("tcp", "retransmits_per_s", "network/net-etcp/retrans", 1),
]
LEVELS = [
    ("memory", "available_bytes", "memory/avail", 1024),
    ("memory", "cached_bytes", "memory/cached", 1024),
    ("memory", "dirty_bytes", "memory/dirty", 1024),
    ("memory", "committed_bytes", "memory/commit", 1024),
    ("sched", "load1", "queue/ldavg-1", 1),
    ("limits", "tasks", "queue/plist-sz", 1),
    ("tcp", "time_wait", "network/net-sock/tcp-tw", 1),
]


def copy_of_proc():
    """sar adds up the CPUs' rounded ticks, where the kernel rounds their sum. Here both agree."""
    copy = {f"proc/{name}": Path("/proc", name).read_text() for name in FILES}
    _, *rest = copy["proc/stat"].splitlines(keepends=True)
    cpus = [map(int, line.split()[1:]) for line in rest if line.startswith("cpu")]
    copy["proc/stat"] = f"cpu  {' '.join(str(sum(ticks)) for ticks in zip(*cpus))}\n{''.join(rest)}"
    return copy


def do_some_work(folder):
    start = int(time.time())
    with socket.create_server(("127.0.0.1", 0)) as server, open(folder / "data", "wb") as file:
        with socket.create_connection(server.getsockname()) as client:
            client.send(bytes(10000))
        file.write(bytes(1 << 20))
        os.fsync(file.fileno())
    wait_until(lambda: run("true") and time.time() >= start + 1.1, "sadc would see a new second")


def shown(fake, *command):
    """Runs a command with the copy in place of /proc."""
    return run("unshare", "-rm", "sh", "-c", 'mount --bind "$0" /proc && exec "$@"',
               fake.root / "proc", *command, env=PLAIN).stdout


def pick(tree, path):
    for step in path.split("/"):
        tree = tree[step]
    return tree


@pytest.mark.alone
def test_the_machines_figures_are_sars_and_frees(fake, tmp):
    if run("unshare", "-rm", "true", status=None).returncode:
        pytest.skip("this user may not make a mount namespace")
    (fake.root / "sys").symlink_to("/sys")
    sadc = ("/usr/lib/sysstat/sadc", "-S", "DISK,SNMP", "1", "1", tmp / "sa")
    before = copy_of_proc()
    fake.write(before)
    shown(fake, *sadc)
    do_some_work(tmp)
    after = copy_of_proc()
    samples = fake.samples_across(after)
    shown(fake, *sadc)
    sar, = json.loads(run("sadf", "-j", tmp / "sa", "--", "-A", env=PLAIN).stdout)[
        "sysstat"]["hosts"][0]["statistics"]
    seconds = float(after["proc/uptime"].split()[0]) - float(before["proc/uptime"].split()[0])

    def same_rate(group, field, theirs, scale=1, **labels):
        assert growth(samples, group, field, **labels) / scale / seconds \
            == approx(theirs, rel=1e-3, abs=0.011), (group, field, labels)

    for group, field, path, scale in RATES:
        same_rate(group, field, pick(sar, path), scale)
    for group, field, path, scale in LEVELS:
        assert samples[-1][group][field] == pick(sar, path) * scale, (group, field)
    for link in sar["network"]["net-dev"]:
        same_rate("network", "received_bytes_per_s", link["rxkB"], 1024, interface=link["iface"])
        same_rate("network", "packets_out_per_s", link["txpck"], interface=link["iface"])
    for disk in sar["disk"]:
        name = {"device": disk["disk-device"]}
        same_rate("disk", "written_bytes_per_s", disk["wkB"], 1024, **name)
        same_rate("disk", "weighted_percent", disk["aqu-sz"], **name)

    changed, = (sample for sample in samples if sample["cpu"]["busy_percent"] is not None)
    for cpu in sar["cpu-load"]:
        ours = changed["cpu"] if cpu["cpu"] == "all" else rows(changed, "core",
                                                               core=int(cpu["cpu"]))[0]
        for field, theirs in (("user", cpu["usr"] + cpu["guest"]), ("system", cpu["sys"]),
                              ("iowait", cpu["iowait"]), ("idle", cpu["idle"])):
            assert ours[f"{field}_percent"] == approx(theirs, abs=0.02), (cpu["cpu"], field)

    size, used, free, *_ = map(int, shown(fake, "free", "-b").splitlines()[1].split()[1:])
    memory = samples[-1]["memory"]
    assert (memory["size_bytes"], memory["free_bytes"]) == (size, free)
    assert memory["used_percent"] == approx(100 * used / size, abs=1e-4)


def test_a_processs_figures_are_pidstats_and_pss(wisp, plant):
    child = plant("worker", "touch", 40)

    def stop():
        child.send_signal(signal.SIGSTOP)
        os.waitpid(child.pid, os.WUNTRACED)
        table = run("pidstat", "-u", "-T", "CHILD", "-p", child.pid, env=PLAIN).stdout
        return sum(map(int, table.splitlines()[-1].split()[3:5])) / 1000

    def read_until(moment):
        while not samples or samples[-1]["time"] < moment:
            samples.append(json.loads(monitor.stdout.readline()))

    samples, before = [], stop()
    monitor = wisp.spawn(WISP, "monitor", "--json", "--show", "process", "-i", "100ms")
    read_until(0)
    child.send_signal(signal.SIGCONT)
    while growth(samples, "process", "cpu_percent", pid=child.pid) < 0.3:
        read_until(samples[-1]["time"] + 1)
    seconds = stop() - before
    read_until(time.time_ns())

    def ours(field):
        return growth(samples, "process", f"{field}_percent", pid=child.pid)

    assert ours("user") + ours("system") == approx(seconds, abs=0.001)
    assert ours("cpu") == approx(seconds, abs=0.021), "pidstat's ticks are 10 ms each"
    last, = rows(samples[-1], "process", pid=child.pid)
    listed = run("ps", "-o", "rss=,vsz=,nlwp=", child.pid).stdout
    resident, mapped, threads = map(int, listed.split())
    assert (last["mapped_bytes"], last["threads"]) == (mapped * 1024, threads)
    assert last["resident_bytes"] == approx(resident * 1024, rel=0.03)
    assert last["files"] == len(os.listdir(f"/proc/{child.pid}/fd"))
