"""Many rings, and the threads that drain them."""
import os
import resource
import signal
import time
from collections import Counter
from pathlib import Path

import pytest

import judge
from harness import WISP, program, wait_until
from machines import start_daemon_on, threads
from sysfs import evenly, listed
from writers import NO_RSEQ, PRELOAD, TINY, WRITER, Writer, as_root, begin, daemon_pid

CPUS = sorted(os.sched_getaffinity(0))
two_cpus = pytest.mark.skipif(len(CPUS) < 2, reason="there is only one CPU to be on")


def fire_on(wisp, cpus, count, **env):
    wisp.run(program("many_cpus"), count, *cpus, env={**PRELOAD, **NO_RSEQ, **env})


def drainers(wisp):
    return {name for name, _ in threads(wisp) if name.startswith("wisp-drain/")}


@as_root
def test_each_of_1024_rings_is_drained_whole_and_in_order(wisp):
    start_daemon_on(wisp, evenly(1024, 16))
    trace = begin(wisp, *TINY, "--blocking-timeout", "inf")
    fire_on(wisp, range(1024), 600, WISP_ALLOW_BLOCKING="1")  # over a lap
    assert len(drainers(wisp)) == 64
    wisp("destroy")
    summary = wisp.summary(trace)
    assert (summary["events"], summary["lost"]) == (1024 * 600, 0)
    assert wisp("view", "--filter", "writer != $ctx.cpu_id", trace).stdout == ""
    assert Counter(event["cpu"] for event in wisp.events(trace, "--filter", "number == 599")) == \
        Counter(range(1024))
    for stream in sorted(trace.rglob("channel0*"), key=lambda file: file.stat().st_size)[:-32]:
        stream.unlink()  # babeltrace2 would take a minute to merge them all
    assert judge.count(trace) == 32 * 600


@as_root
def test_a_group_in_use_gets_the_first_drainer_and_the_others_another_try(wisp):
    start_daemon_on(wisp, evenly(1024, 16))
    trace, pid = begin(wisp, *TINY, "--blocking-timeout", "inf"), daemon_pid(wisp)
    limits, before = resource.prlimit(pid, resource.RLIMIT_NOFILE), len(threads(wisp))
    os.kill(pid, signal.SIGSTOP)
    resource.prlimit(pid, resource.RLIMIT_NOFILE, (len(os.listdir(f"/proc/{pid}/fd")) + 20,
                                                   limits[1]))
    fire_on(wisp, [1023], 1)
    os.kill(pid, signal.SIGCONT)
    tasks = Path(f"/proc/{pid}/task")
    wait_until(lambda: len(os.listdir(tasks)) > before + 64, "the rings have their page threads")
    names = Counter(comm.read_text().strip() for comm in tasks.glob("*/comm"))
    assert (names["wisp-drain/63"], names["wisp-drain/62"]) == (2, 1)
    resource.prlimit(pid, resource.RLIMIT_NOFILE, limits)
    assert "left without a drain thread" in wisp("stop").stderr
    wisp("start")
    fire_on(wisp, range(1024), 600, WISP_ALLOW_BLOCKING="1")  # over a lap
    wisp("destroy")
    summary = wisp.summary(trace)
    assert (summary["events"], summary["lost"]) == (1 + 1024 * 600, 0)


@as_root
def test_sparse_cpus_lose_nothing_uncounted_across_rotations(wisp):
    nodes = [[0, 1, 2], range(64, 84), [1000]]
    cpus = [cpu for node in nodes for cpu in node] + [500]  # which is plugged in later
    start_daemon_on(wisp, nodes, possible=1023)
    trace = begin(wisp, *TINY)
    writer = wisp.spawn(program("many_cpus"), 20_000, *cpus, env={**PRELOAD, **NO_RSEQ})
    wisp("rotate")
    assert writer.wait() == 0
    assert len(drainers(wisp)) == 1 + 4 + 1
    wisp("destroy")
    summary = wisp.summary(trace)
    assert summary["events"] + summary["lost"] == 20_000 * len(cpus)


@as_root
def test_a_snapshot_has_the_tail_of_every_group(wisp):
    start_daemon_on(wisp, evenly(36, 2))
    trace = begin(wisp, *TINY, create=["--snapshot"])
    fire_on(wisp, range(36), 1000)
    wisp("snapshot", "record")
    assert sorted(event["cpu"] for event in wisp.events(trace, "--filter", "number == 999")) == \
        list(range(36))


@as_root
def test_a_small_machine_has_four_drainers_that_outrank_busy_programs(wisp):
    start_daemon_on(wisp, evenly(8, 1))
    begin(wisp)

    def nice_values():
        return [os.getpriority(os.PRIO_PROCESS, int(task.name))
                for task in Path(f"/proc/{daemon_pid(wisp)}/task").iterdir()
                if (task / "comm").read_text().startswith("wisp-drain/")]

    wait_until(lambda: nice_values() == [-15] * 4, "four drainers have their priority")


@as_root
def test_a_snapshot_of_many_groups_keeps_to_its_size_and_shares_it_out(wisp):
    start_daemon_on(wisp, evenly(64, 2))
    trace = begin(wisp, create=["--snapshot"])
    fire_on(wisp, range(64), 2000)
    wisp("snapshot", "record", "--max-size", "1M")
    assert 900 << 10 < sum(file.stat().st_size for file in trace.rglob("channel0*")) <= 1 << 20
    kept = Counter(event["cpu"] for event in wisp.events(trace))
    assert len(kept) == 64 and min(kept.values()) > 0.9 * max(kept.values())


@as_root
def test_quiet_rings_leave_a_snapshots_room_to_the_busy_one(wisp):
    start_daemon_on(wisp, evenly(64, 2))
    trace = begin(wisp, create=["--snapshot"])
    fire_on(wisp, range(64), 1)
    fire_on(wisp, [40], 50_000)
    for _ in range(5):
        taken, = wisp.json("snapshot", "record", "--max-size", "1M")["snapshots"]
        assert taken["events"] == 64 + 50_000
    assert len(list(trace.iterdir())) == 5


def test_status_gives_the_longest_pause_of_the_drainers(wisp):
    begin(wisp)
    Writer(wisp).do("fire 1000")
    assert wisp.json("status")["longest_pause_ns"] == 0
    began = time.monotonic_ns()
    wisp("rotate")
    assert 0 < wisp.json("status")["longest_pause_ns"] < time.monotonic_ns() - began


@two_cpus
def test_consumer_cpus_hold_every_thread_until_the_session_ends(wisp):
    trace = begin(wisp, create=["--consumer-cpus", CPUS[0]])
    Writer(wisp, command=("taskset", "-c", CPUS[1], WRITER)).do("fire 1000")
    wait_until(lambda: drainers(wisp), "the rings are drained")
    assert {frozenset(cpus) for _, cpus in threads(wisp)} == {frozenset(CPUS[:1])}
    assert "shares no CPU with that of session 's'" in \
        wisp.refuses("create", "other", "--consumer-cpus", CPUS[1])
    wisp("destroy", "s")
    assert all(CPUS[1] in cpus for _, cpus in threads(wisp))
    assert judge.count(trace) == 1000


@two_cpus
def test_a_recorded_command_keeps_its_own_cpus(wisp, tmp):
    said = wisp("record", "-u", "*", "-o", tmp / "trace", "--consumer-cpus", CPUS[0], "--", "nproc")
    assert int(said.stdout) == len(CPUS)


@two_cpus
def test_a_daemon_does_not_inherit_the_cpu_of_the_command_that_starts_it(wisp):
    wisp.run("taskset", "-c", CPUS[1], WISP, "create", "s", "--no-output")
    assert all(CPUS[0] in cpus for _, cpus in threads(wisp))


@as_root
@two_cpus
def test_isolated_cpus_are_left_alone_without_being_asked(wisp):
    start_daemon_on(wisp, [range(CPUS[-1] + 1)], isolated=CPUS[1:])
    begin(wisp)
    Writer(wisp).do("fire 1000")
    wait_until(lambda: drainers(wisp), "the rings are drained")
    assert not any(cpus & set(CPUS[1:]) for _, cpus in threads(wisp))


@pytest.mark.parametrize("cpus, complaint", [
    ("3-1", "'3-1'"), ("a", "'a'"), ("", "''"), ("1,,2", "'1,,2'"), ("99999", "'99999'"),
    (listed([8000, 8001]), "'8000-8001' has no CPU that is online")])
def test_a_bad_list_of_cpus_is_refused(wisp, cpus, complaint):
    assert complaint in wisp.refuses("create", "s", "--consumer-cpus", cpus)
