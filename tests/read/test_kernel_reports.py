"""Reports on real kernel events: through the module in the guest, and without it on the host."""
import json
import os
import re
import shutil
import tempfile
from functools import partial
from pathlib import Path

import pytest

from harness import BUILD, PATIENCE, program
from read.made import MS, row

WORKLOAD = program("known_answers")
STATES = ["running_ns", "runnable_ns", "disk_ns", "lock_ns", "sleep_ns"]


class Machine:
    """Runs scripts in a folder that the tests can read. `disk` is a folder on a real disk."""

    def __init__(self, run, folder, disk, ask):
        self.run, self.folder, self.disk, self.ask = run, folder, disk, ask

    def record(self, report, command, options=""):
        self.trace = self.folder / report
        output = self.run(f"wisp record --for {report} {options} -o {self.trace} -- {command}")
        self.answer = self.ask(report, self.trace)
        # Some hosts hide their own agents' switches from perf, and then a gap is the truth.
        withheld = "the kernel withheld" in output.stderr
        assert not self.answer["lost"] and (withheld or not self.answer["warnings"])
        return output.stdout


@pytest.fixture(params=[pytest.param("guest", marks=pytest.mark.guest),
                        pytest.param("host", marks=pytest.mark.alone)])
def machine(request, wisp, ask, tmp):
    if request.param == "guest":
        guest = request.getfixturevalue("guest")
        guest.run("modprobe ext4; mkdir -p /tmp/disk; mount /dev/vda /tmp/disk || "
                  "{ mkfs.ext4 -q -F -b 4096 /dev/vda; mount /dev/vda /tmp/disk; }")
        yield Machine(partial(guest.run, timeout=PATIENCE), guest.new_folder(), "/tmp/disk", ask)
        guest.run("umount /tmp/disk", status=None)
        return
    if os.geteuid():
        pytest.skip("the host's kernel events need root; the guest runs the same test")
    disk = Path(tempfile.mkdtemp(dir=BUILD))
    path = {"PATH": f"{BUILD}/bin:{os.environ['PATH']}"}
    yield Machine(lambda script: wisp.run("sh", "-ec", script, env=path), tmp, disk, ask)
    shutil.rmtree(disk)


def test_exec(machine):
    machine.record("exec", "sh -c '/bin/true one \"two words\"; /no/such || /bin/true'")
    shell, first, second = machine.answer["execs"]
    assert first["arguments"] == ["/bin/true", "one", "two words"] and first["ppid"] == shell["pid"]
    assert second["arguments"] == ["/bin/true"]
    assert row(machine.ask("exec", machine.trace, "--failed")["execs"], path="/no/such",
               error="ENOENT")


def test_open_fileslow_and_syscalls_agree_with_strace(machine):
    path = f"{machine.disk}/seven"
    log = machine.folder / "log"
    machine.record("syscalls", f"strace -o {log} {WORKLOAD} files {path}")
    traced = log.read_text()
    for call in ("openat", "write", "fsync", "mmap"):
        results = re.findall(rf"^{call}\(.* = (-?\w+)", traced, re.MULTILINE)
        assert row(machine.answer["processes"], process="known_answers", name=call,
                   calls=len(results), errors=results.count("-1"))
    machine.record("open", f"env -u LD_PRELOAD {WORKLOAD} files {path}")
    machine.run(f"strace -o {log} {WORKLOAD} files {path}")
    assert [(each["path"], each["error"] or "") for each in machine.answer["opens"]
            if each["process"] == "known_answers"] == re.findall(
        r'^openat\(AT_FDCWD, "(.*)".* = (?:\d+|-1 (\w+))', log.read_text(), re.MULTILINE)
    machine.record("fileslow", f"{WORKLOAD} files {path}")
    operations = machine.ask("fileslow", machine.trace, "--threshold=0")["operations"]
    assert [each["operation"] for each in operations if each["path"] == path] == [
        "openat", "write", "fsync"] * 7


def test_bio(machine):
    machine.run(f"dd if=/dev/zero of={machine.disk}/blocks bs=1M count=1 conv=fsync")
    machine.run(f"{WORKLOAD} direct {machine.disk}/blocks")
    machine.record("bio", f"{WORKLOAD} direct {machine.disk}/blocks")
    assert row(machine.answer["processes"], process="known_answers", count=25, bytes=25 * 4096)
    assert machine.answer["latency"]["count"] == len(machine.answer["requests"]) >= 25


def test_cache(machine):
    machine.run(f"dd if=/dev/zero of={machine.disk}/pages bs=1M count=2 conv=fsync")
    machine.record("cache", f"{WORKLOAD} reread {machine.disk}/pages")
    assert machine.answer["misses"] == pytest.approx(512, abs=8), "the loader reads a little too"
    assert machine.answer["hits"] == pytest.approx(1024, abs=8)


def test_tcp(machine):
    port = int(machine.record("tcp", f"{WORKLOAD} connections"))
    ours = [each for each in machine.answer["connections"]
            if port in (each["local_port"], each["remote_port"])]
    assert sorted(each["event"] for each in ours) == [
        "accept"] * 3 + ["close"] * 6 + ["connect"] * 3 + ["failed"]
    assert {(each["process"], each["remote"]) for each in ours} == {("known_answers", "127.0.0.1")}
    assert all(each["duration_ns"] >= 50 * MS for each in ours if each["event"] == "close")


def test_tcp_retransmits_agree_with_proc(guest, ask):
    """A listener whose queue is full drops the SYN of the third connection."""
    folder = guest.new_folder()
    (folder / "full.py").write_text("""import socket
listener = socket.create_server(("127.0.0.1", 0), backlog=1)
held = [socket.create_connection(listener.getsockname()) for _ in range(2)]
try:
    socket.create_connection(listener.getsockname(), timeout=1.5)
except TimeoutError:
    pass
""")
    count = "awk '/^Tcp: [0-9]/ { print $13 }' /proc/net/snmp"
    before, after = guest.run(f"{count}; wisp record --for tcp -o trace -- python3 -S full.py; "
                              f"{count}", cwd=folder).stdout.split()
    assert ask("tcp", folder / "trace")["retransmits"] == int(after) - int(before) > 0


def test_states_and_runq_agree_with_schedstat(machine):
    counted = machine.record("states", f"{WORKLOAD} rivals")
    waits = machine.ask("runq", machine.trace)["threads"]
    missing = machine.answer["missing_switches"]
    assert len(machine.answer["threads"]) == 3
    for thread in machine.answer["threads"]:
        unknown = thread["unknown_ns"] if missing else 0
        assert sum(thread[state] for state in STATES) + unknown == thread["lifetime_ns"]
    for name, running, waiting, _ in map(str.split, counted.splitlines()):
        thread = row(machine.answer["threads"], name=name)
        # The kernel's figures stop just before the thread ends, and leave out stolen time.
        assert thread["running_ns"] >= 0.98 * int(running) or missing
        assert thread["runnable_ns"] >= 0.9 * int(waiting) > 50 * MS
        assert thread["running_ns"] + thread["runnable_ns"] <= 1.5 * (int(running) + int(waiting))
        assert row(waits, name=name)["total_ns"] == thread["runnable_ns"] or missing


def test_watch_counts_waits_and_requests_as_their_events_show_them(machine):
    def both(report, command):
        output = machine.run(f"wisp record -q --for {report} -o {machine.folder}/{report} -- "
                             f"wisp watch {report} --count --json -- {command}").stdout
        return json.loads(output.splitlines()[-1]), machine.ask(report, machine.folder / report)

    counted, recorded = both("runq", f"{WORKLOAD} rivals")
    assert len(counted["threads"]) == 3
    for thread in sorted(counted["threads"], key=lambda each: each["total_ns"])[1:]:
        judged = row(recorded["threads"], tid=thread["tid"])
        assert thread["name"] == judged["name"]
        assert thread["total_ns"] == pytest.approx(judged["total_ns"], rel=0.2)
    counted, recorded = both("bio", f"dd if=/dev/zero of={machine.disk}/file bs=64k count=20 "
                                    "oflag=direct conv=fsync status=none")
    ours, judged = (row(answer["processes"], process="dd") for answer in (counted, recorded))
    assert 20 * 65536 <= ours["bytes"] == judged["bytes"]


def test_states_tell_a_lock_from_sleep(machine):
    machine.record("states", f"{WORKLOAD} hog")
    holder, waiter = (row(machine.answer["threads"], name=name)
                      for name in ("known_answers", "waiter"))
    assert holder["sleep_ns"] >= 90 * MS and waiter["lock_ns"] > 0 == waiter["sleep_ns"]


def test_offcpu_names_the_kernel_function(machine):
    machine.record("offcpu", f"{WORKLOAD} jobs")
    nap = row([each for each in machine.answer["stacks"] if "do_nanosleep" in each["stack"]])
    assert nap["count"] == 1 and nap["total_ns"] >= 250 * MS and nap["state"] == "sleep"


def test_tar_waits_for_gzip(machine):
    machine.run(f"mkdir -p {machine.disk}/tree; head -c 3M /dev/urandom >{machine.disk}/tree/a")
    machine.record("wakeup", f"sh -c 'tar cf - -C {machine.disk} tree | gzip -9 >/dev/null'")
    longest = next(pair for pair in machine.answer["pairs"] if pair["waiter"] == "tar")
    assert longest["waker"] == "gzip" and longest["count"] > 10


def test_latency_finds_the_slow_job_and_its_sleep(machine):
    machine.run(f"wisp record --for latency -o {machine.folder}/trace -- {WORKLOAD} jobs")
    answer = machine.ask("latency", machine.folder / "trace", "--from=job:begin", "--to=job:end",
                         "--by=id")
    slow = row(answer["worst"], key="17")
    assert answer["latency"]["count"] == 40 and slow["duration_ns"] >= 300 * MS
    assert sum(slow[state] for state in STATES) == slow["duration_ns"]
    assert any("sleep in clock_nanosleep" in episode for episode in slow["meanwhile"])


def test_watch_shows_a_row_while_it_records(machine):
    output = machine.folder / "rows"
    machine.run(f"""export TMPDIR=$(mktemp -d)
        wisp watch exec -o {output} &
        until grep -qs 'true marker' {output}; do /bin/true marker; sleep 0.1; kill -0 $!; done
        kill $!; wait $!; rmdir $TMPDIR""")
    assert "Programs started:" in output.read_text().splitlines()[-1]


def test_watch_repeats_totals_and_ends_with_the_command(machine):
    answers = [json.loads(line) for line in machine.run(
        f"wisp watch syscalls --json -i 50ms -- {WORKLOAD} connections").stdout.splitlines()
        if line.startswith("{")]
    counts = [answer["latency"]["count"] for answer in answers]
    assert counts == sorted(counts) and row(answers[-1]["calls"], name="connect", calls=4, errors=1)
