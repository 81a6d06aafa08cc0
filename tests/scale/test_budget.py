"""How large the rings are: by default on machines of any size, and under --memory."""
import os

import pytest

import judge
from machines import start_daemon_on
from sysfs import evenly
from writers import WRITER, Writer, as_root, daemon_pid

KIB, MIB, GIB = 1 << 10, 1 << 20, 1 << 30
MEMORY = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGESIZE")


def status(wisp):
    return wisp.json("status")


def ring_sizes(wisp):
    return [channel["subbuf_size"] * channel["subbuf_count"]
            for channel in status(wisp)["channels"]]


def with_channels(wisp, *options, channels=("one",)):
    wisp("create", "s", "-o", wisp.home / "trace", *options)
    for name in channels:
        wisp("enable-channel", "-u", name)
        wisp("enable-event", "-u", "-a", "-c", name)
    wisp("start")


def contained(limit):
    return f"mount -t tmpfs none /sys/fs/cgroup; echo {limit} >/sys/fs/cgroup/memory.max"


@as_root
@pytest.mark.parametrize("cpus, nodes", [(2, 1), (36, 2), (256, 8), (1024, 16)])
def test_default_rings_are_as_large_as_a_sixteenth_of_the_memory_allows(wisp, cpus, nodes):
    start_daemon_on(wisp, evenly(cpus, nodes), before=contained("max"))
    with_channels(wisp)
    shm = os.statvfs("/dev/shm")
    most = min(8 * MIB, GIB // cpus, MEMORY // 16 // cpus,
               shm.f_blocks * shm.f_frsize // 2 // len(os.sched_getaffinity(0)))
    size, = ring_sizes(wisp)
    assert most // 2 < size <= most
    assert status(wisp)["ring_bytes"] == size * cpus


@as_root
def test_cpus_that_are_possible_but_absent_take_none_of_the_budget(wisp):
    start_daemon_on(wisp, [[0, 1], [512, 700]], possible=1023)
    with_channels(wisp, "--memory", "16M")
    assert ring_sizes(wisp) == [4 * MIB]


@as_root
def test_a_small_container_on_a_large_machine_sizes_by_its_cpuset(wisp):
    start_daemon_on(wisp, evenly(256, 2),
                    before=contained(16 * 256 * KIB * len(os.sched_getaffinity(0))))
    with_channels(wisp)
    assert ring_sizes(wisp) == [256 * KIB]


@as_root
@pytest.mark.parametrize("membership, limited", [
    ("0::/system.slice/wisp.service", "system.slice/wisp.service/memory.max"),
    ("0::/system.slice/wisp.service", "system.slice/memory.max"),
    ("4:memory:/jobs/7\n0::/", "memory/jobs/memory.limit_in_bytes")])
def test_default_rings_keep_to_the_limit_of_any_cgroup_that_holds_the_daemon(
        wisp, membership, limited):
    limit = 16 * 256 * KIB * len(os.sched_getaffinity(0))
    start_daemon_on(wisp, evenly(2, 1), before=f"""{contained("max")}
        mkdir -p $(dirname /sys/fs/cgroup/{limited}); echo {limit} >/sys/fs/cgroup/{limited}""")
    made_up = wisp.home / "cgroup"
    made_up.write_text(membership + "\n")
    pid = daemon_pid(wisp)
    wisp.run("nsenter", "-m", "-t", pid, "mount", "--bind", made_up, f"/proc/{pid}/cgroup")
    with_channels(wisp)
    assert ring_sizes(wisp) == [256 * KIB]


@as_root
def test_channels_share_the_memory_and_one_too_many_is_refused(wisp):
    start_daemon_on(wisp, evenly(64, 2))
    with_channels(wisp, "--memory", "256M", channels=("one", "two", "three"))
    assert sorted(ring_sizes(wisp)) == [MIB, MIB, 2 * MIB]
    wisp("stop")
    assert "--memory '256 MiB' is too little: with 64 CPUs" in \
        wisp.refuses("enable-channel", "-u", "four")


def test_sizes_that_the_user_gives_must_fit_the_memory(wisp):
    wisp("create", "s", "--no-output", "--memory", "1M")
    assert "is too little" in wisp.refuses("enable-channel", "-u", "c", "--subbuf-size", "1M")
    assert "'0' leaves no room" in wisp.refuses("create", "t", "--memory", "0")
    assert "'plenty'" in wisp.refuses("create", "t", "--memory", "plenty")


def test_full_rings_take_no_more_than_the_memory(wisp):
    cpus = os.sched_getaffinity(0)
    budget = 128 * KIB * os.cpu_count()
    with_channels(wisp, "--snapshot", "--memory", budget)
    for cpu in cpus:
        Writer(wisp, command=("taskset", "-c", cpu, WRITER)).do("fire 100000")
    wisp("snapshot", "record")
    held = 17 * judge.count(wisp.home / "trace")
    assert budget // 2 * len(cpus) // os.cpu_count() < held < budget


def test_a_saved_session_keeps_its_memory_and_cpus(wisp, tmp):
    cpu = min(os.sched_getaffinity(0))
    with_channels(wisp, "--snapshot", "--memory", "64M", "--consumer-cpus", cpu)
    before = ring_sizes(wisp)
    wisp("save", "-o", tmp)
    wisp("destroy")
    wisp("load", "-i", tmp / "s.lttng")
    wisp("set-session", "s")
    assert (status(wisp)["memory"], status(wisp)["consumer_cpus"]) == (64 * MIB, str(cpu))
    assert ring_sizes(wisp) == before


def test_a_session_saved_before_its_first_start_shares_its_memory_when_loaded(wisp, tmp):
    wisp("create", "s", "--snapshot", "-o", tmp / "trace", "--memory", "64M")
    wisp("enable-channel", "-u", "given", "--subbuf-size", "4k", "--num-subbuf", 2)
    for name in "one", "two", "three":
        wisp("enable-channel", "-u", name)
    wisp("save", "-o", tmp)
    wisp("start")
    before = ring_sizes(wisp)
    wisp("destroy")
    wisp("load", "-i", tmp / "s.lttng")
    wisp("set-session", "s")
    wisp("start")
    assert ring_sizes(wisp) == before and before[0] == 8 * KIB
