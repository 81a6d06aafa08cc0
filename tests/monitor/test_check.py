"""`wisp check` on the host and on made-up machines. test_faults.py has the real faults."""
import json
import os
import re
import shutil
import time

import pytest

from harness import ROOT, WISP, run
from monitor.fake import process_stat

SHORT_OF_MEMORY = {"proc/meminfo": "MemTotal: 1000 kB\nMemAvailable: 10 kB\n"}
SHORT_OF_FILES = {"proc/sys/fs/file-nr": "990 0 1000\n"}
DISK = {"proc/diskstats": "8 0 sda 1 0 0 0 0 0 0 0 0 0 0\n"}
CPUFREQ = "sys/devices/system/cpu/cpu0/cpufreq/"
CLOCK = "sys/devices/system/clocksource/clocksource0/current_clocksource"
LINK = {"proc/net/dev": "eth0: 1 1 0 0 0 0 0 0 1 1 0 0\n", "sys/class/net/eth0/device/uevent": "A"}
HUGE = "sys/kernel/mm/transparent_hugepage/"


def test_it_needs_no_root_and_says_what_it_could_not_see(tmp):
    copy = shutil.copy(WISP, tmp)
    user = {"user": 65534, "group": 65534, "extra_groups": []} if os.getuid() == 0 else {}
    verdict = json.loads(run(copy, "check", "--json", "-d", "200ms", **user).stdout)
    assert verdict["counters"]["cpu"]["busy_percent"] is not None
    assert {"cpus", "cpu", "memory", "filesystem", "tcp", "pids"} \
        <= {resource["kind"] for resource in verdict["resources"]}
    assert "CAP_NET_ADMIN" in verdict["unknown"]["process.sleeps"]


def test_the_screen_shows_a_few_devices_unless_asked_for_all(wisp, fake):
    fake.write({"proc/diskstats": "".join(f"8 0 sd{n} 1 0 0 0 0 0 0 0 0 0 0\n" for n in range(40))})
    few, every = (wisp("check", "--root", fake.root, "-d", "100ms", *options).stdout
                  for options in ([], ["--all"]))
    assert (few.count("\ndisk sd"), every.count("\ndisk sd")) == (3, 40)
    assert "37 less used" in few


def test_a_name_cannot_reach_the_terminal_as_an_escape(wisp, plant):
    plant("\x1b[2J\n", "leak", 20)
    screen = wisp("check", "-d", "100ms").stdout
    assert "\\x1b[2J\\x0a" in screen and "\x1b" not in screen


def test_findings_come_worst_first_with_evidence_threshold_and_command(fake):
    fake.write(SHORT_OF_MEMORY | SHORT_OF_FILES)
    first, second = fake.check()["findings"]
    assert (first["id"], first["severity"]) == ("descriptors", "critical")
    assert (second["id"], second["severity"]) == ("memory-pressure", "warning")
    assert second["evidence"].startswith("memory.used 99%, memory.available 10.0 KiB")
    assert second["threshold"] == "memory.used >= 95%"
    assert second["command"].startswith("wisp monitor --show memory")


@pytest.mark.parametrize("files, options, status", [
    (SHORT_OF_MEMORY, [], 0), (SHORT_OF_MEMORY, ["--exit-status"], 1),
    (SHORT_OF_FILES, ["--exit-status"], 2), ({}, ["--exit-status", "-d", "soon"], 3),
    (SHORT_OF_FILES | SHORT_OF_MEMORY, ["--exit-status", "--ignore", "descriptors"], 1)])
def test_the_exit_status_is_for_monitoring_only_when_asked(wisp, fake, files, options, status):
    fake.write(files)
    wisp("check", "--root", fake.root, "-d", "100ms", *options, status=status)


@pytest.mark.parametrize("message, found", [
    ("Buffer I/O error on dev sda1", ["disk-errors"]),
    ("INFO: task a:1 blocked for more than 120 seconds.", ["lockup"]),
    ("acpi: a harmless complaint", [])])
def test_of_past_errors_in_the_log_only_the_grave_count(fake, message, found):
    stamp = int((time.monotonic() - 5) * 1e6)
    fake.write({"dev/kmsg": f"3,7,{stamp},-,more;{message}\n DEVICE=b8:1\n"})
    assert [finding["id"] for finding in fake.check()["findings"]] == found


def mounted(options):
    return {"proc/self/mountinfo": f"1 0 8:1 / / rw,{options} - ext4 /dev/sda1 rw\n"}


@pytest.mark.parametrize("name, costly, good", [
    ("cpu-governor", {CPUFREQ + "scaling_governor": "powersave\n"},
     {CPUFREQ + "energy_performance_preference": "balance_performance\n"}),
    ("clock-source", {CLOCK: "hpet\n"}, {CLOCK: "kvm-clock\n"}),
    ("link-speed", LINK | {"sys/class/net/eth0/speed": "100\n"},
     {"sys/class/net/eth0/speed": "-1\n"}),
    ("io-scheduler", DISK | {"sys/block/sda/queue/scheduler": "none [bfq]\n"},
     {"sys/block/sda/queue/rotational": "1\n"}),
    ("huge-pages", {HUGE + "defrag": "[always] madvise\n"}, {HUGE + "defrag": "always [defer]\n"}),
    ("mount-options", mounted("relatime,sync"), mounted("noatime")),
    ("mount-options", mounted("nosuid"), mounted("relatime"))])
def test_costly_configuration_is_flagged_with_its_remedy(fake, name, costly, good):
    fake.write(costly)
    advice, = fake.check()["configuration"]
    assert advice["id"] == name and advice["remedy"]
    fake.write(good)
    assert fake.check()["configuration"] == []


@pytest.mark.parametrize("options, words", [
    (["-d", "5ms"], "'5ms' is out of range"), (["-d", "soon"], "'soon' is not a duration"),
    (["--ignore", "hot-tread"], "did you mean 'hot-thread'"), (["--root", "/usr"], "has no proc/")])
def test_bad_options_are_refused(wisp, options, words):
    assert words in wisp.refuses("check", *options)


def test_the_manual_lists_every_finding():
    source = "".join(path.read_text() for path in ROOT.glob("monitor/check/*.c"))
    ids = {*re.findall(r'\.id = "([a-z-]+)"', source), *re.findall(r'\{ "(\w+-[a-z-]+)",', source)}
    assert len(ids) > 25
    assert {name for name in ids if f"`{name}`" not in (ROOT / "doc/check.md").read_text()} == set()


def test_warnings_do_not_crowd_out_a_critical_finding_of_their_id(fake):
    for pid in (1, 2, 3):
        fake.write({f"proc/{pid}/stat": process_stat(pid, "leak"),
                    f"proc/{pid}/limits": "Max open files 20 20 files\n"}
                   | {f"proc/{pid}/fd/{fd}": "" for fd in range(19)})
    fake.write(SHORT_OF_FILES)
    assert [finding["severity"] for finding in fake.check()["findings"]] \
        == ["critical", "warning", "warning"]


def test_an_old_message_does_not_hide_a_table_that_is_full_now(fake):
    if time.monotonic() < 100:
        pytest.skip("the machine has not been up for long enough to have an old message")
    stamp = int((time.monotonic() - 100) * 1e6)
    fake.write({"dev/kmsg": f"4,7,{stamp},-;nf_conntrack: table full, dropping packet\n",
                "proc/sys/net/netfilter/nf_conntrack_count": "100\n",
                "proc/sys/net/netfilter/nf_conntrack_max": "100\n"})
    finding, = fake.check()["findings"]
    assert (finding["id"], finding["severity"]) == ("flow-table-full", "critical")


@pytest.mark.parametrize("errors, found", [(0, False), (2, True)])
def test_a_read_only_file_system_counts_only_if_it_has_errors(fake, errors, found):
    fake.write({"proc/self/mountinfo": "1 0 8:1 / / rw,relatime - ext4 /dev/sda1 ro\n",
                "sys/fs/ext4/sda1/errors_count": f"{errors}\n", "sys/dev/block/8:0": ""})
    (fake.root / "sys/dev/block/8:1").symlink_to("../../block/sda/sda1")
    verdict = fake.check()
    assert bool(verdict["counters"]["filesystem"]) == found
    assert ("filesystem-errors" in [finding["id"] for finding in verdict["findings"]]) == found
