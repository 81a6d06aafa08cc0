"""`--cgroup`, and reports by cgroup, for the kernel's events."""
from collections import Counter

import pytest

from kernel.tracing import CALLS, named

ASKERS = 5  # in each cgroup of a tour: four threads, and a child that is born there
TOUR = f"{CALLS} cgroups 10 /tmp/cg/box /tmp/cg/boxes /tmp/cg/box/late /tmp/cg /tmp/cg/box"


@pytest.fixture
def groups(guest):
    guest.run("""mkdir -p /tmp/cg; mount -t cgroup2 none /tmp/cg
        echo +pids >/tmp/cg/cgroup.subtree_control; mkdir /tmp/cg/box /tmp/cg/boxes""")
    yield
    guest.run("""echo 1 >/tmp/cg/box/cgroup.kill
        until rmdir $(find /tmp/cg/box* -depth -type d); do sleep 0.1; done; umount /tmp/cg""")


def report(tracing, *arguments):
    return tracing.reader.json("report", *arguments, tracing.folder / "trace")


def test_tasks_are_recorded_for_just_as_long_as_they_are_in_the_cgroup(at_the_hit, groups):
    events = at_the_hit.record(
        f"--cgroup /box --syscall=getppid -- sh -c 'mkdir /tmp/cg/box/late; {TOUR}'")
    assert len(named(events, "syscall_entry_getppid")) == 3 * ASKERS * 10
    assert {row["cgroup"]: row["calls"] for row in report(at_the_hit, "syscalls")["cgroups"]} == {
        "/box": 2 * ASKERS * 10, "/box/late": ASKERS * 10}


def test_a_whole_machine_is_counted_by_cgroup(at_the_hit, groups):
    at_the_hit.record("-a --syscall=getppid --filter '$ctx.procname == \"kernel_calls\"' --count "
                      f"--by cgroup -- sh -c 'mkdir /tmp/cg/box/late; {TOUR}'")
    rows = report(at_the_hit, "agg", "--event=syscall_entry_getppid", "--by=cgroup")["groups"]
    assert {row["cgroup"]: row["count"] / ASKERS / 10 for row in rows} == {
        "/box": 2, "/boxes": 1, "/box/late": 1, "/": 1}


def test_those_already_there_are_followed_with_what_concerns_them(at_the_hit, groups):
    at_the_hit.sh("""rm -f /tmp/wake /tmp/done; mkfifo /tmp/wake /tmp/done
        sh -c 'echo $$ >/tmp/cg/box/cgroup.procs; echo $$ >/tmp/done; read x </tmp/wake
            echo >/tmp/done' &
        cat /tmp/done >inside""")
    inside = int((at_the_hit.folder / "inside").read_text())
    events = at_the_hit.record("--cgroup /tmp/cg/box -- sh -c 'echo >/tmp/wake; cat /tmp/done'")
    assert Counter(event["context"]["tid"] for event in events
                   if "syscall" in event["name"]).keys() == {inside}
    assert any(event["fields"]["tid"] == inside != event["context"]["tid"]
               for event in named(events, "sched_waking"))
    assert [row["tid"] for row in report(at_the_hit, "states")["threads"]] == [inside]


def test_the_daemon_is_left_out_of_a_cgroup_that_holds_it(at_the_hit, groups):
    events = at_the_hit.record(f"--cgroup / --syscall -- {CALLS} ask")
    names = {event["context"]["procname"] for event in events}
    assert "kernel_calls" in names and not [name for name in names if name.startswith("wisp-")]


def test_perf_refuses_a_cgroup(perf, groups):
    assert "need BPF or wisp.ko" in perf.refuses("record --cgroup /box --syscall -- true")


def test_wake_ups_from_outside_have_their_stacks_too(bpf, groups):
    events = bpf.record("--cgroup /box --stacks -k sched_waking -- sh -c "
                        "'echo $$ >/tmp/cg/box/cgroup.procs; exec sleep 0.2'")
    assert any(event["fields"]["comm"] == "sleep" != event["context"]["procname"]
               for event in named(events, "sched_waking"))
