"""What real hosts put in /proc and /sys."""
import json

import pytest
from pytest import approx

from harness import WISP, wait_until
from monitor.fake import growth, process_stat, rows


def about(value):
    return approx(value, rel=1e-3)


def disk(reads=10, time_reading=10, more=" 0 0 0 0 7 0", name="sda"):
    return f"   8 0 {name} {reads} 0 {reads * 8} {time_reading} 1 0 8 1 0 10 10{more}\n"


@pytest.mark.parametrize("name", ["a b", "x) R 1 (y", ")", "two\nlines", "", "\x1b[2J", "é\udcff"])
def test_any_process_name_is_read_whole(wisp, plant, name):
    child = plant(name, "leak", 20)
    verdict = wisp.json("check", "-d", "100ms")
    process, = rows(verdict["counters"], "process", pid=child.pid)
    assert process["comm"] == name.replace("\udcff", "\ufffd")
    assert (process["threads"], process["files_limit"]) == (1, 20)


def test_processes_that_end_while_they_are_read_do_no_harm(wisp, plant):
    plant("churn", "churn")
    done = wisp("monitor", "--json", "-i", "100ms", "-d", "1s")
    processes = [row for line in done.stdout.splitlines() for row in json.loads(line)["process"]]
    assert done.stderr == ""
    assert "churn" in {row["comm"] for row in processes}
    assert all(row["cpu_percent"] is None or row["cpu_percent"] >= 0 for row in processes)


def test_a_process_with_no_stat_or_half_of_one_is_left_out(fake):
    fake.write({"proc/1/stat": process_stat(1, "whole"), "proc/2/io": "", "proc/3/stat": "",
                "proc/4/stat": "4 (cut) S 1 1", "proc/5/stat": "5 (cu"})
    assert [row["comm"] for row in fake.check()["counters"]["process"]] == ["whole"]


def test_a_reused_pid_does_not_inherit_the_old_totals(fake):
    fake.write({"proc/7/stat": process_stat(7, "old", ticks=900)})
    samples = fake.samples_across({"proc/7/stat": process_stat(7, "new", ticks=950, start=2**40)})
    assert growth(samples, "process", "cpu_percent", comm="new") == about(9.5)


def test_a_parent_is_charged_only_with_what_its_children_did_in_the_interval(fake):
    # Both generations of files lie ready, so that one rename shows them all at once.
    fake.write({"before/1/stat": process_stat(1, "shell", state="D"),
                "before/2/stat": process_stat(2, "make", ticks=100, parent=1),
                "before/3/stat": process_stat(3, "job", ticks=90000, parent=2),
                "after/1/stat": process_stat(1, "shell", state="D", reaped=90130)})
    (fake.root / "now").symlink_to("before")
    for pid in "123":
        (fake.root / "proc" / pid).symlink_to(f"../now/{pid}")
    monitor = fake.wisp.spawn(WISP, "monitor", "--json", "--root", fake.root, "-i", "100ms")
    samples = [json.loads(monitor.stdout.readline())]
    (fake.root / "next").symlink_to("after")
    (fake.root / "next").replace(fake.root / "now")
    while not (charged := growth(samples, "process", "children_percent", pid=1)):
        samples.append(json.loads(monitor.stdout.readline()))
    assert charged == about(0.3)


def test_a_32_bit_counter_wraps(fake):
    fake.write({"proc/diskstats": disk(time_reading=2**32 - 100)})
    samples = fake.samples_across({"proc/diskstats": disk(reads=20, time_reading=400)})
    assert growth(samples, "disk", "reading_percent") == about(0.5)
    assert max(row["await_seconds"] for sample in samples for row in sample["disk"]) == about(0.05)


def test_a_counter_that_starts_over_is_unknown_for_one_interval(fake):
    fake.write({"proc/diskstats": disk(reads=5000, time_reading=9000)})
    samples = fake.samples_across({"proc/diskstats": disk(reads=3, time_reading=3)})
    for field in ("reads_per_s", "reading_percent"):
        assert [row[field] for sample in samples for row in sample["disk"] if row[field] != 0] \
            == [None]


def test_devices_come_and_go(fake):
    fake.write({"proc/diskstats": disk(name="sda"), "sys/class/block/sdb1/partition": "1\n"})
    samples = fake.samples_across({"proc/diskstats": disk(name="sdb") + disk(name="sdb1")})
    assert [[row["device"] for row in samples[end]["disk"]] for end in (0, -1)] \
        == [["sda"], ["sdb"]]


@pytest.mark.parametrize("more, flushes", [("", None), (" 0 0 0 0", None), (" 0 0 0 0 7 0", 0),
                                           (" 0 0 0 0 7 0 1 2 3", 0)])
def test_disks_have_more_or_fewer_columns(fake, more, flushes):
    fake.write({"proc/diskstats": disk(more=more) + disk(more=more, name="sdb")})
    found = fake.check()["counters"]["disk"]
    assert [(row["reads_per_s"], row["flushes_per_s"]) for row in found] == [(0, flushes)] * 2


def test_cpu_times_survive_old_columns_offline_cpus_and_iowait_stepping_back(fake):
    fake.write({"proc/stat": "cpu  0 0 0 0\ncpu0 0 0 0 0 50\ncpu1 0 0 0 0\ncpu3 0 0 0 0\n"})
    samples = fake.samples_across(
        {"proc/stat": "cpu  30 0 10 60\ncpu0 30 0 0 10 48\ncpu2 5 5 5 5\ncpu3 0 0 10 90\n"})
    changed, = (sample for sample in samples if sample["cpu"]["busy_percent"] is not None)
    assert (changed["cpu"]["busy_percent"], changed["cpu"]["steal_percent"]) == (40, None)
    assert {row["core"]: row["busy_percent"] for row in changed["core"]} == {0: 75, 2: None, 3: 10}


def test_protocol_counters_are_found_by_name_and_interfaces_need_no_blank(fake):
    def files(n):
        return {"proc/net/snmp": f"Tcp: New RetransSegs MaxConn OutSegs\nTcp: 9 {n} -1 {9 * n}\n",
                "proc/net/dev": f"Inter-|\n face |\nenp0s31f6:{n}000 1 0 0 0 0 0 0 5 1 0 0\n",
                "proc/net/softnet_stat": f"00000001 {n:08x} 00000000\n" * 2}
    fake.write(files(1))
    samples = fake.samples_across(files(17))
    assert growth(samples, "tcp", "retransmits_per_s") == about(16)
    assert growth(samples, "tcp", "segments_in_per_s") is None
    assert growth(samples, "network", "received_bytes_per_s", interface="enp0s31f6") == about(16000)
    assert growth(samples, "packets", "backlog_drops_per_s") == about(32)


def test_interrupts_are_summed_over_the_cpus_that_the_heading_names(fake):
    table = "  CPU0 CPU2\n  9:  {0}  {0}  IO-APIC   9-fasteoi   acpi\nERR: {0}\n 10: 1 1 8 pin\n"
    fake.write({"proc/interrupts": table.format(1)})
    samples = fake.samples_across({"proc/interrupts": table.format(6)})
    assert growth(samples, "interrupt", "served_per_s", irq="9",
                  description="IO-APIC 9-fasteoi acpi") == about(10)
    assert growth(samples, "interrupt", "served_per_s", irq="ERR") == about(5)


def test_version_1_cgroups_share_a_row_and_a_mount_of_a_subtree_keeps_its_path(fake):
    fake.write({
        "proc/self/mountinfo":
            "1 0 0:1 /docker/a /sys/c\\040g/cpu rw shared:1 - cgroup cgroup rw,cpu,cpuacct\n"
            "2 0 0:2 /docker/a /sys/c\\040g/memory rw - cgroup  rw,memory\n",
        "proc/self/cgroup": "2:memory:/docker/a\n1:cpu,cpuacct:/docker/a\n0::/\n",
        "sys/c g/cpu/cpu.cfs_quota_us": "150000\n", "sys/c g/cpu/cpu.cfs_period_us": "100000\n",
        "sys/c g/memory/memory.limit_in_bytes": "1000\n",
        "sys/c g/memory/memory.usage_in_bytes": "990\n",
        "sys/c g/memory/memory.stat": "total_inactive_file 500\ntotal_active_file 90\n"})
    verdict = fake.check()
    assert verdict["container"] == {"cpu_limit": 1.5, "memory_limit_bytes": 1000}
    cgroup, = verdict["counters"]["cgroup"]
    assert (cgroup["path"], cgroup["memory_used_percent"]) == ("/docker/a", 40)


def test_missing_files_give_unknown_with_the_reason_and_never_zero(wisp, fake):
    fake.write({"proc/stat": None, "proc/meminfo": "MemTotal: 1000 kB\n", "proc/loadavg": None})
    verdict = fake.check()
    assert verdict["status"] == "unknown"
    assert "/proc/stat: No such file" in verdict["unknown"]["cpu"]
    assert "MemAvailable" in verdict["unknown"]["memory.available"]
    known = {(group, field) for group, row in verdict["counters"].items() if isinstance(row, dict)
             for field, value in row.items() if value is not None and group != "sample"}
    assert known == {("memory", "size_bytes")}
    screen = wisp("check", "--root", fake.root, "-d", "100ms", "--exit-status", status=3).stdout
    assert "0%" not in screen and "No verdict" in screen


@pytest.mark.parametrize("switch, wait", [("0\n", None), ("1\n", 0)])
def test_waits_are_unknown_while_delay_accounting_is_off(fake, switch, wait):
    fake.write({"proc/sys/kernel/task_delayacct": switch, "proc/1/stat": process_stat(1, "init")})
    verdict = fake.check()
    assert verdict["counters"]["process"][0]["io_wait_percent"] == wait
    assert ("task_delayacct=1" in verdict["unknown"]["process.io_wait"]) == (wait is None)


def test_a_change_under_an_idle_cgroup_is_seen_in_the_end(wisp, fake):
    fake.write({"proc/self/mountinfo": "1 0 0:1 / /sys/cg rw - cgroup2 none rw\n",
                "sys/cg/a/b/cpu.max": "50000 100000\n"}
               | {f"sys/cg/{path}/cpu.stat": "usage_usec 5\n" for path in (".", "a", "a/b")})
    monitor = wisp.spawn(WISP, "monitor", "--json", "--root", fake.root, "-i", "100ms")

    def limit():
        cgroup, = json.loads(monitor.stdout.readline())["cgroup"]
        return cgroup["cpu_limit"]

    assert [limit(), limit()] == [0.5, 0.5]
    fake.write({"sys/cg/a/b/cpu.max": "25000 100000\n"})
    wait_until(lambda: limit() == 0.25, "the new limit is seen")


def test_only_the_cgroup_that_has_the_limit_hits_it(fake):
    def events(hits):
        return {f"sys/cg/{name}": f"high 0\nmax {hits}\n" for name in (
            "a/memory.events", "a/b/memory.events", "a/b/memory.events.local", "old/memory.events")}
    fake.write({"proc/self/mountinfo": "1 0 0:1 / /sys/cg rw - cgroup2 none rw\n",
                "sys/cg/a/memory.events.local": "high 0\nmax 0\n"} | events(0)
               | {f"sys/cg/{path}/memory.{name}": value for path in ("a", "a/b", "old")
                  for name, value in (("current", "1\n"), ("max", "9\n"))})
    samples = fake.samples_across(events(7))
    assert [growth(samples, "cgroup", "limit_hits_per_s", path=path)
            for path in ("/a", "/a/b", "/old")] == [0, about(7), about(7)]


def test_only_hardware_has_a_speed_to_saturate(fake):
    fake.write({"proc/net/dev": "eth0: 1 1\ntun0: 1 1\n", "sys/class/net/eth0/device/uevent": "",
                "sys/class/net/eth0/speed": "8\n", "sys/class/net/tun0/speed": "10\n"})
    assert {row["interface"]: row["speed_bytes"] for row in fake.check()["counters"]["network"]} \
        == {"eth0": 1e6, "tun0": None}
