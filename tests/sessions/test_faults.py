"""A full disk, a full /dev/shm and a killed daemon lose nothing silently."""
import contextlib
import json
import os
import random
import resource
import shutil
import signal
import time
from pathlib import Path

import pytest

import judge
from harness import WISP, program, run, wait_until
from read.rings import ALL, holes
from writers import (PRELOAD, TINY, WRITER, Writer, as_root, begin, both_paths, daemon_pid,
                     freeze, kill_daemon, numbers, public_copy, take_back_release)


@pytest.fixture
def small_disk(tmp):
    disk = tmp / "disk"
    disk.mkdir()
    run("mount", "-t", "tmpfs", "-o", "size=1M", "none", disk)
    yield disk
    run("umount", "--lazy", disk)


@as_root
@both_paths
def test_with_the_disk_full_the_rest_is_counted_and_recording_resumes(wisp, small_disk, path):
    (small_disk / "ballast").write_bytes(bytes(700_000))
    trace = begin(wisp, "--subbuf-size", "16k", "--num-subbuf", 256, output=small_disk / "trace")
    writer = Writer(wisp, path).do("fire 100000").do("order 1 2 a new type of event")
    assert "No space left" in wisp("status").stderr
    recorded, lost = judge.tally(trace)
    assert recorded + lost == 100_001 and recorded > 5000 and lost > 50_000

    (small_disk / "ballast").unlink()
    writer.do("fire 1000")
    status = wisp.json("destroy")
    assert judge.tally(trace) == (recorded + 1000, lost) == (status["events"], status["lost"])
    assert numbers(wisp.events(trace, "--event", "test:count"))[-1000:] == \
        list(range(100_000, 101_000))


@as_root
def test_a_full_dev_shm_is_a_message_and_no_sigbus(wisp, tmp):
    script = f"""mount -t tmpfs -o size=16M none /dev/shm
                 head -c 15M /dev/zero >/dev/shm/others
                 {WISP} record -u '*' -o {tmp}/trace -- {WRITER} 300000 2; {WISP} daemon stop"""
    said = wisp.run("unshare", "--mount", "sh", "-ec", script).stderr
    assert "/dev/shm is full" in said
    recorded, lost = judge.tally(tmp / "trace")
    assert recorded + lost == 600_000 and lost


def test_recover_says_how_many_events_were_lost(wisp):
    trace = begin(wisp, *TINY)
    writer = Writer(wisp)
    kill_daemon(wisp)
    writer.do("fire 100000")
    said = wisp("recover").stdout
    recorded, lost = judge.tally(trace)
    assert recorded + lost == 100_000
    assert f"Recovered {recorded:,} events" in said and f"{lost:,} more were lost" in said


@both_paths
def test_after_a_kill_at_any_moment_recover_accounts_for_every_event(wisp, path):
    chance = random.Random(5)
    for round in range(12):
        trace = begin(wisp, "--subbuf-size", "64k", "--num-subbuf", 8, "--switch-timer", "1ms",
                      name=f"s{round}")
        writer, daemon = Writer(wisp, path).do("fire 1000"), daemon_pid(wisp)
        writer.send("fire 299000")
        sum(range(chance.randrange(200_000)))
        kill_daemon(wisp, daemon)
        writer.wait().process.kill()
        assert "wisp recover" in wisp("report", "summary", trace).stderr + \
            str(wisp.summary(trace)["warnings"])

        wisp("recover")
        summary = wisp.summary(trace)
        assert summary["events"] + summary["lost"] == 300_000 and summary["gaps"]
        assert judge.count(trace) == summary["events"]
    assert wisp.json("recover") == {"recovered": []}
    assert not list(Path(wisp.json("daemon", "status")["folder"]).glob("ring-*"))


@pytest.mark.parametrize("later", [0, 10])
def test_losses_that_were_stored_just_before_a_kill_are_not_recovered_again(wisp, later):
    trace = begin(wisp, *TINY)
    writer = Writer(wisp, command=("taskset", "-c", min(os.sched_getaffinity(0)), WRITER))
    daemon = wisp.json("daemon", "status")
    freeze(daemon["pid"])
    writer.do("fire 1000")
    os.kill(daemon["pid"], signal.SIGCONT)
    status = wisp.json("status")
    kill_daemon(wisp)
    writer.do(f"fire {later}")
    take_back_release(daemon, status["events"] + later, 4096)
    wisp("recover")
    summary = wisp.summary(trace)
    assert (summary["events"], summary["lost"]) == (status["events"] + later, status["lost"])
    assert status["lost"]


@as_root
def test_events_counted_as_lost_just_before_a_kill_are_not_recovered_as_well(wisp, small_disk):
    trace = begin(wisp, output=small_disk / "trace")
    daemon = wisp.json("daemon", "status")
    (small_disk / "ballast").write_bytes(bytes(1_000_000))
    writer = Writer(wisp, command=("taskset", "-c", min(os.sched_getaffinity(0)), WRITER))
    assert writer.do("fire 100") and wisp.json("status")["lost"] == 100
    kill_daemon(wisp)
    writer.do("fire 7")
    take_back_release(daemon, 107, 0)
    (small_disk / "ballast").unlink()
    wisp("recover")
    summary = wisp.summary(trace)
    assert (summary["events"], summary["lost"]) == (7, 100)


def test_recover_cuts_off_a_torn_packet(wisp):
    trace = begin(wisp)
    wisp.run("taskset", "-c", min(os.sched_getaffinity(0)), WRITER, 100, env=PRELOAD)
    wisp("status")
    kill_daemon(wisp)
    stream = max(trace.rglob("channel0_*"), key=lambda file: file.stat().st_size)
    whole = stream.read_bytes()
    stream.write_bytes(whole + whole[84:116])
    assert len(wisp.events(trace)) == 100
    assert run("babeltrace2", trace, status=None).returncode
    wisp("recover", trace)
    assert numbers(judge.events(trace)) == list(range(100))


def test_a_flight_recorder_outlives_the_program_and_the_daemon(wisp, tmp):
    begin(wisp, "--subbuf-size", "4k", "--num-subbuf", 8, create=("--snapshot",), name="crash",
          contexts="vpid")
    writer = Writer(wisp, command=("taskset", "-c", min(os.sched_getaffinity(0)), WRITER))
    writer.do("fire 50000").do("order 1 1 last words").process.kill()
    kill_daemon(wisp)
    assert "fix: wisp recover" in wisp("doctor").stdout
    wisp("recover", "crash", "-o", tmp / "saved")
    *before, last = judge.events(tmp / "saved")
    assert last["fields"]["item"] == "last words" and last["context"] == {"vpid": writer.pid}
    assert len(before) > 1000 and numbers(before) == list(range(50_000 - len(before), 50_000))
    assert "fix: wisp recover" not in wisp("doctor").stdout


def test_recovery_keeps_out_of_a_folder_that_has_been_used_again(wisp):
    trace = begin(wisp, "--switch-timer", "1h", name="old")
    Writer(wisp).do("fire 50")
    kill_daemon(wisp)
    shutil.rmtree(trace)
    begin(wisp, name="new", output=trace)
    Writer(wisp).do("fire 7")
    wisp("destroy")
    recovered, = wisp.json("recover")["recovered"]
    assert (judge.count(trace), judge.count(recovered["path"])) == (7, 50)
    assert not wisp.summary(trace)["gaps"]


@contextlib.contextmanager
def no_room_to_map(pid, spare):
    size = int(Path(f"/proc/{pid}/statm").read_text().split()[0]) * resource.getpagesize()
    before = resource.prlimit(pid, resource.RLIMIT_AS)
    resource.prlimit(pid, resource.RLIMIT_AS, (size + spare, before[1]))
    yield
    resource.prlimit(pid, resource.RLIMIT_AS, before)


def test_rings_that_recovery_cannot_map_are_kept(wisp, tmp):
    begin(wisp, "--subbuf-size", "1M", create=("--snapshot",))
    Writer(wisp).do("fire 100")
    kill_daemon(wisp)
    wisp("create", "next", "--no-output")
    with no_room_to_map(daemon_pid(wisp), 2 << 20):
        assert "the rings are kept" in wisp.refuses("recover", "-o", tmp / "saved")
    wisp("recover", "-o", tmp / "saved")
    assert judge.count(tmp / "saved") == 100


@as_root
@pytest.mark.parametrize("relents", [True, False])
def test_a_daemon_that_cannot_start_a_thread_stores_nothing_twice_and_hides_nothing(
        wisp, tmp, relents):
    public, trace = public_copy(tmp), tmp / "open/trace"
    (tmp / "open").mkdir()
    for folder in (wisp.home, tmp / "open"):
        folder.chmod(0o777)

    def as_user(*command, **options):
        return wisp.run(*command, user=61003, group=61003, extra_groups=(), cwd="/", **options)

    def command(*words):
        return as_user(public / "bin/wisp", *words).stdout

    command("create", "s", "-o", trace)
    command("enable-event", "-u", "-a")
    pid = json.loads(command("daemon", "status", "--json"))["pid"]
    as_user("prlimit", "--pid", pid, "--nproc=1:")
    command("start")
    as_user(public / "bin/writer", 100, env={"LD_PRELOAD": str(public / "lib/libwisp.so.1")})
    command("status")
    if relents:
        as_user("prlimit", "--pid", pid, "--nproc=1000:")
    command("destroy")
    as_user("prlimit", "--pid", pid, "--nproc=1000:")
    command("daemon", "stop")
    if relents:
        assert numbers(judge.events(trace)) == list(range(100))
    assert (trace / ".incomplete").exists() != relents


def test_a_snapshot_empties_rings_that_discard_only_when_every_output_has_it(wisp, tmp):
    begin(wisp, "--discard", create=("--snapshot",))
    wisp("snapshot", "add-output", tmp / "second")
    Writer(wisp).do("fire 100")
    for expected in ([100, 100], [0, 0]):
        assert [each["events"] for each in wisp.json("snapshot", "record")["snapshots"]] == expected


@as_root
def test_on_a_full_disk_a_stream_that_is_cut_into_files_still_counts_its_losses(wisp, small_disk):
    trace = begin(wisp, "--subbuf-size", "4k", "--num-subbuf", 64, "--tracefile-size", "4k",
                  output=small_disk / "trace")
    writer = Writer(wisp, command=("taskset", "-c", min(os.sched_getaffinity(0)), WRITER))
    writer.do("fire 100")
    wisp("status")
    run("sh", "-c", f"cat /dev/zero >{small_disk}/ballast", status=1)
    writer.do("fire 5000")
    lost = wisp.json("destroy")["lost"]
    summary = wisp.summary(trace)
    assert (summary["events"], summary["lost"]) == (5100 - lost, lost) and lost


@as_root
@pytest.mark.parametrize("rotated", [False, True])
def test_the_kernel_is_not_watched_while_the_daemon_is_dead(wisp, rotated):
    trace = begin(wisp)
    wisp("enable-event", "-k", "sched_switch,sched_waking")
    writer = Writer(wisp).do("fire 1")
    if rotated:
        wisp("rotate")
    for cpu in os.sched_getaffinity(0):
        run("taskset", "-c", cpu, "true")
    wisp("status")
    kill_daemon(wisp)
    writer.do("fire 1")
    wisp("recover")
    last_switch = wisp.events(trace / "kernel")[-1]["time"]
    last = wisp.events(trace)[-1]["time"]
    gaps = [hole for hole in holes(trace) if hole[0] == "gap" and hole[2] > last]
    assert gaps and not list(trace.glob("archives/**/*-4.losses"))
    for _, since, _, cpu, _ in gaps:
        assert since <= last_switch < last and cpu == ALL
    assert not list(trace.glob("ust/**/*-4.losses")), "the programs' rings went on"


def test_programs_are_not_watched_either_if_their_rings_are_discarded(wisp):
    trace = begin(wisp)
    writer = Writer(wisp).do("fire 1")
    wisp("status")
    kill_daemon(wisp)
    writer.do("fire 1")
    fired = time.time_ns()
    wisp("recover", "--discard")
    stored, = wisp.events(trace)
    (_, since, until, cpu, _), = (hole for hole in holes(trace) if hole[0] == "gap")
    assert since <= stored["time"] < fired < until and cpu == ALL


def test_a_trace_without_programs_is_repaired_too(wisp, tmp):
    wisp("create", "s", "-o", tmp / "trace")
    wisp("enable-event", "--counters=100ms,cpu")
    wisp("start")
    wait_until(lambda: wisp.json("status")["events"], "there are events")
    kill_daemon(wisp)
    with open(next((tmp / "trace").rglob("channel0_*")), "ab") as stream:
        stream.write(b"\xc1\x1f\xfc\xc1 and no more")
    assert "'wisp recover' saves it" in wisp("create", "next").stderr
    wisp("recover")
    summary = wisp.summary(tmp / "trace")
    assert (summary["gaps"], summary["events"]) == (1, judge.count(tmp / "trace"))


@as_root
def test_on_a_full_disk_a_rotation_and_a_snapshot_fail_and_losses_are_still_counted(
        wisp, small_disk):
    begin(wisp, name="flight", create=("--snapshot",), output=small_disk / "flight")
    trace = begin(wisp, output=small_disk / "trace")
    writer = Writer(wisp).do("fire 100")
    wisp("status")
    run("dd", "if=/dev/zero", f"of={small_disk}/ballast", status=1)
    assert "No space left" in wisp.refuses("rotate")
    assert "did not fit" in wisp.refuses("snapshot", "record", "-s", "flight")
    writer.do("fire 1000")
    assert "larger rings" not in wisp("destroy").stderr
    assert judge.tally(trace) == (100, 1000)


@as_root
def test_a_first_program_that_finds_dev_shm_full_is_counted(wisp, tmp):
    wisp.run("unshare", "--mount", "sh", "-ec", f"""
        mount -t tmpfs -o size=1M none /dev/shm
        {WISP} create s -o {tmp}/trace; {WISP} enable-event -u -a; {WISP} start
        cat /dev/zero >/dev/shm/ballast || LD_PRELOAD={PRELOAD["LD_PRELOAD"]} {WRITER} 50
        {WISP} daemon stop""")
    assert judge.tally(tmp / "trace") == (0, 50)


def test_losses_outside_the_rings_survive_the_daemon(wisp):
    trace = begin(wisp, *TINY)
    wisp.run(program("habits"), "stack", env=PRELOAD)
    kill_daemon(wisp)
    begin(wisp, name="next")
    wisp("recover")
    assert wisp.summary(trace)["lost"] == 1
