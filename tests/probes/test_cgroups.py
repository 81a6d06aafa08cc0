"""`--cgroup` on this machine's own kernel: programs' probes, uprobes, profiles and `watch`."""
import json
import os
from pathlib import Path

import pytest

from harness import PATIENCE, program, run, status_of, wait_until
from probes.tracing import Attached, as_root, record, release
from writers import PRELOAD, WRITER, Writer, frozen_daemon

MOUNT = run("findmnt", "-nfo", "TARGET", "-t", "cgroup2", status=None).stdout.strip()
CALLS = program("kernel_calls")
pytestmark = [as_root, pytest.mark.skipif(not os.access(MOUNT, os.W_OK),
                                          reason="cgroup v2 is not mounted for writing")]
with_perf = pytest.mark.skipif("perf_event" in Path("/proc/self/cgroup").read_text(),
                               reason="perf's controller is mounted as cgroup v1")


class Group:
    def __init__(self, folder):
        self.folder, self.path = folder, str(folder).removeprefix(MOUNT)
        folder.mkdir()

    def running(self, *command):
        return ("sh", "-c", f'echo $$ >"{self.folder}/cgroup.procs"; exec "$@"', "sh", *command)

    def take(self, pid):
        (self.folder / "cgroup.procs").write_text(str(pid))


@pytest.fixture
def top(tmp):
    """A cgroup under the test's own."""
    own = Path("/proc/self/cgroup").read_text().split("0::")[1].strip()
    group = Group(Path(f"{MOUNT}{own}") / tmp.name)
    yield group
    (group.folder / "cgroup.kill").write_text("1")
    wait_until(lambda: "populated 0" in (group.folder / "cgroup.events").read_text(), "it is empty")
    for folder, _, _ in os.walk(group.folder, topdown=False):
        os.rmdir(folder)


@pytest.fixture
def box(top):
    return Group(top.folder / ("a box " + "x" * 200))


@pytest.fixture
def beside(box):
    return Group(Path(f"{box.folder}2"))


def cpu_ticks(pid):
    return sum(map(int, Path(f"/proc/{pid}/stat").read_text().split()[13:15]))


def attach(wisp, group, *arguments):
    return Attached(wisp, group.path, *arguments, option="--cgroup")


def counts_by_cgroup(wisp, recording, event):
    rows = wisp.json("report", "agg", "--event", event, "--by=cgroup", recording.trace)["groups"]
    return {row["cgroup"]: row["count"] for row in rows}


def test_programs_in_the_cgroup_record_their_own_probes(wisp, box, beside):
    there, other = (Writer(wisp, command=group.running(WRITER)).do("levels")
                    for group in (box, beside))
    attached = attach(wisp, box, "-u", "test:count", "-k", "sched_process_exec")
    there.do("fire 1")
    other.do("fire 20")
    late = Group(box.folder / "late")
    wisp.run(*late.running(WRITER, 300), env=PRELOAD)
    wisp.run(*beside.running(WRITER, 4000), env=PRELOAD)
    recording = attached.stop()
    assert counts_by_cgroup(wisp, recording, "test:count") == {box.path: 1, late.path: 300}
    assert "gap" not in recording.messages and "missing" not in recording.messages


def test_the_first_program_of_an_empty_cgroup_is_not_said_to_be_missing(wisp, box):
    attached = attach(wisp, box, "-u", "test:count")
    wisp.run(*box.running(WRITER, 3), env=PRELOAD)
    recording = attached.stop()
    assert "missing" not in recording.messages
    assert counts_by_cgroup(wisp, recording, "test:count") == {box.path: 3}


def wait_for_note(wisp, words):
    def notes():
        session, = wisp.json("list")["sessions"]
        return " ".join(wisp.json("status", session["name"])["notes"])
    wait_until(lambda: words in notes(), f"the daemon notes '{words}'")


@with_perf
def test_a_running_program_learns_of_its_moves(wisp, box, beside):
    writer, other = Writer(wisp).do("levels"), Writer(wisp).do("levels")
    attached = attach(wisp, box, "-u", "test:count", "-e", "uprobe::fire")
    writer.do("fire 1")
    box.take(writer.pid)
    wait_for_note(wisp, "was moved into the cgroup")
    wait_for_note(wisp, "writer' was loaded later")
    writer.do("fire 2")
    other.do("fire 50")
    recording = attached.stop()
    assert recording.values("test:count", "number") == [1, 2]
    assert len(recording.events("uprobe:fire")) == 1
    assert wisp.summary(recording.trace)["gaps"] > 0

    attached = Attached(wisp, box.path, "-u", "test:count", option="--cgroup")
    writer.do("fire 1")
    beside.take(writer.pid)

    def is_silent():
        session, = wisp.json("list")["sessions"]
        before = wisp.json("status", session["name"])["events"]
        writer.do("fire 1")
        return wisp.json("status", session["name"])["events"] == before
    wait_until(is_silent, "the writer has stopped recording")


@with_perf
def test_a_program_that_is_moved_in_and_ends_at_once_leaves_a_gap(wisp, box):
    writer = Writer(wisp).do("levels")
    attached = attach(wisp, box, "-u", "test:count")
    writer.do("fire 1")
    with frozen_daemon(wisp):
        box.take(writer.pid)
        writer.do("fire 5").process.communicate()
    assert wisp.summary(attached.stop().trace)["gaps"] > 0


@with_perf
def test_shells_that_enter_and_end_leave_no_gap(wisp, box):
    attached = attach(wisp, box, "-u", "test:count")
    with frozen_daemon(wisp):
        wisp.run("sh", "-c", f'echo $$ >"{box.folder}/cgroup.procs"; /bin/true; true')
    assert wisp.summary(attached.stop().trace)["gaps"] == 0


@with_perf
def test_a_process_that_enters_and_ends_before_it_is_probed_leaves_a_gap(wisp, box):
    writer = Writer(wisp).do("levels")
    attached = attach(wisp, box, "-e", "uprobe::fire")
    with frozen_daemon(wisp):
        box.take(writer.pid)
        writer.do("fire 5").process.communicate()
    assert wisp.summary(attached.stop().trace)["gaps"] > 0


@with_perf
def test_a_newcomer_is_not_recorded_by_uprobes_too(wisp, box):
    Writer(wisp, env={"LD_PRELOAD": ""}, command=box.running(WRITER)).do("levels")
    writer = Writer(wisp).do("levels")
    attached = attach(wisp, box, "-u", "test:count")
    with frozen_daemon(wisp):
        box.take(writer.pid)
        writer.do("fire 5").process.communicate()
    assert attached.stop().values("test:count", "number") == list(range(5))


@with_perf
def test_a_process_that_comes_back_as_another_program_has_that_ones_name(wisp, box, beside):
    shell = wisp.spawn(*box.running("sh", "-c", f"echo; read x; exec {CALLS} ask {10**12}"))
    shell.stdout.readline()
    attached = attach(wisp, box, "--profile=999")
    beside.take(shell.pid)
    release(shell)
    wait_until(lambda: status_of(shell.pid)["Name"] == "kernel_calls", "it has execed")
    box.take(shell.pid)
    before = cpu_ticks(shell.pid)
    wait_until(lambda: cpu_ticks(shell.pid) > before + 10, "it has run for a while")
    recording = attached.stop()
    last = recording.events("profile:sample")[-1]
    assert last["context"]["procname"] == "kernel_calls"
    assert "ask_for_parent" in " ".join(recording.names(last))


@with_perf
@pytest.mark.parametrize("environment", [{}, PRELOAD], ids=["plain", "cut off"])
def test_a_container_with_its_own_files_and_ids_is_reached_by_uprobes(wisp, tmp, box, environment):
    (tmp / "root").mkdir()
    script = (f"mount -t tmpfs none /dev/shm; mount -t tmpfs none {tmp}/root; "
              f"cp {WRITER} {tmp}/root; exec env {' '.join(map('='.join, environment.items()))} "
              f"{tmp}/root/writer")
    writer = Writer(wisp, env={"LD_PRELOAD": ""},
                    command=box.running("unshare", "-mpfC", "sh", "-c", script)).do("levels")
    attached = attach(wisp, box, "-u", "test:count", "-e", "uprobe::fire")
    writer.do("fire 7")
    recording = attached.stop()
    assert recording.values("test:count", "number") == list(range(7))
    assert counts_by_cgroup(wisp, recording, "uprobe:fire") == {box.path: 1}


@with_perf
def test_a_cgroup_namespace_misleads_nobody(wisp, box, beside):
    inside, outside = (Writer(wisp, command=group.running("unshare", "-C", WRITER)).do("levels")
                       for group in (box, beside))
    attached = attach(wisp, box, "-u", "test:count")
    inside.do("fire 3")
    outside.do("fire 40")
    assert attached.stop().values("test:count", "number") == [0, 1, 2]


@with_perf
def test_a_path_in_a_probe_is_the_one_that_the_container_sees(wisp, tmp, box):
    (tmp / "root").mkdir()
    script = f"mount -t tmpfs none {tmp}/root; cp {WRITER} {tmp}/root; exec {tmp}/root/writer"
    writer = Writer(wisp, command=box.running("unshare", "-m", "sh", "-c", script)).do("levels")
    attached = attach(wisp, box, "-e", f"uprobe:{tmp}/root/writer:fire")
    writer.do("fire 1")
    assert len(attached.stop().events("uprobe:fire")) == 1


@with_perf
def test_uprobes_follow_tasks_in_and_out(wisp, tmp, top, box, beside):
    run("cp", CALLS, tmp)
    recording = record(wisp, "--cgroup", box.folder, "-e",
                       f"uprobe:{tmp}/kernel_calls:ask_for_parent", "--", tmp / "kernel_calls",
                       "cgroups", 1, box.folder, beside.folder, box.folder, top.folder)
    assert counts_by_cgroup(wisp, recording, "uprobe:*") == {box.path: 2 * 5}


@with_perf
def test_a_profile_has_only_the_cgroup_and_names_its_functions(wisp, box, beside):
    inner = Group(box.folder / "inner")
    wisp.spawn(*beside.running("sha256sum", "/dev/zero"))
    recording = record(wisp, "--cgroup", box.path, "--profile=999", "--",
                       *inner.running(CALLS, "ask", 3_000_000))
    profile = wisp.json("report", "oncpu", "--top=0", recording.trace)
    assert profile["cgroups"] == [{"samples": profile["samples"], "share": 1, "cgroup": inner.path}]
    assert "getppid" in " ".join(row["name"] for row in profile["functions"])
    assert "sha256sum" not in {event["context"]["procname"]
                               for event in recording.events("profile:sample")}


@pytest.mark.skipif(not Path("/sys/kernel/btf/vmlinux").exists(), reason="this kernel has no BTF")
@pytest.mark.parametrize("how", [(), ("--events",)], ids=["counted", "events"])
def test_watch_keeps_to_the_cgroup(wisp, box, beside, how):
    wisp.spawn(*beside.running(CALLS, "ask", 10**12))
    done = wisp("watch", "syscalls", "--json", "--top=0", *how, "--cgroup", box.path, "--",
                *box.running(CALLS, "ask", 1000))
    answer = json.loads(done.stdout)
    assert [row["calls"] for row in answer["processes"]
            if (row["name"], row["process"]) == ("getppid", "kernel_calls")] == [1000]
    assert [(row["cgroup"], row["calls"]) for row in answer.get("cgroups", [])] == [
        (box.path, sum(row["calls"] for row in answer["calls"]))] * len(how)


@pytest.mark.skipif(not Path("/sys/kernel/btf/vmlinux").exists(), reason="this kernel has no BTF")
@pytest.mark.parametrize("key", ["procname", "cgroup"])
def test_watch_counts_what_was_named_and_nothing_else(wisp, box, key):
    done = wisp("watch", "agg", "--json", "--cgroup", box.path, "--syscall=getppid", "--by", key,
                "--", *box.running(CALLS, "ask", 77))
    assert json.loads(done.stdout)["groups"] == [
        {key: box.path if key == "cgroup" else "kernel_calls", "count": 77}]
    assert "LD_PRELOAD=" not in wisp("watch", "agg", "--syscall=getppid", "--", "env").stdout


def test_the_recording_ends_with_the_cgroup(wisp, box):
    attached = attach(wisp, box, "-u", "*")
    box.folder.rmdir()
    assert attached.recorder.wait(PATIENCE) == 0


def test_what_is_no_cgroup_of_whole_processes_is_refused(wisp, top, box):
    (box.folder / "cgroup.type").write_text("threaded")
    for path, words in ((f"{top.path}/none", "there is no cgroup"), ("", "there is no cgroup"),
                        ("/..", "there is no cgroup"), (box.path, "holds threads"),
                        (top.folder / "cgroup.procs", "Not a directory")):
        assert words in wisp.refuses("record", "--cgroup", path, "-d", "1ms")
    assert "neither -p nor -a" in wisp.refuses("record", "--cgroup", top.path, "-a")
