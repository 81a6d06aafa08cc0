"""Programs that are built, started or confined in awkward ways. Each is recorded, or named."""
import os
import shutil
from pathlib import Path

import pytest

import judge
from harness import LIBRARY, SHM_VERSION, WISP, status_of
from writers import as_root, begin

from .lodging import ALICE, BOB, lodge, record, steps

THREE = ([0, 1, 2], "3\n")
SHELL = ["sh", "-c", '"$@"; true', "-"]


@pytest.mark.parametrize("compiler, static", [("musl-gcc", False), ("musl-gcc", True),
                                              ("gcc", True)])
def test_musl_takes_the_preload_and_a_static_program_the_archive(wisp, build, compiler, static):
    lodger = build(compiler, static, "archive" if static else None)
    *outcome, said = record(wisp, lodger, "fire", 3)
    assert tuple(outcome) == THREE and "missing" not in said
    assert [path.name for path in wisp.home.glob("trace*/*")] == ["ust"]


@as_root
def test_a_static_program_without_the_library_is_probed_by_the_kernel(wisp, build):
    *outcome, said = record(wisp, build(static=True), "fire", 3)
    assert tuple(outcome) == THREE and "missing" not in said and "warning" not in said


@as_root
def test_an_ordinary_user_is_told_why_a_static_program_is_not_recorded(wisp, build, alice):
    found, printed, said = record(wisp, build(static=True), "fire", 3, by=alice)
    assert (found, printed) == ([], "3\n") and "it is static, without libwisp" in said


@as_root
@pytest.mark.parametrize("static, before, reason", [
    (True, [], "it is static"),
    (False, ["env", "-i"], "libwisp was not preloaded"),
    (False, ["unshare", "--user"], "its libwisp cannot reach the daemon"),
    (False, ["unshare", "--mount", "sh", "-c", 'mount -t tmpfs none /dev/shm && exec "$@"', "-"],
     "its libwisp cannot reach the daemon"),
], ids=["static", "no-environment", "no-uid-map", "own-shm"])
def test_a_descendant_that_cannot_record_is_named(wisp, build, static, before, reason):
    found, printed, said = record(wisp, *SHELL, *before, build(static=static), "fire", 3)
    assert (found, printed) == ([], "3\n")
    assert f"the events of 'lodger' are missing: {reason}" in said


@pytest.mark.parametrize("before", [[], pytest.param(SHELL, marks=as_root)],
                         ids=["command", "descendant"])
def test_a_program_that_takes_no_helper_is_named_once(wisp, tmp, before):
    said = wisp("record", "--with", "malloc", "-o", tmp / "trace", "--", *before, "/sbin/ldconfig",
                "--version").stderr
    assert said.count("no helper") == 1 and "preloaded into 'ldconfig'" in said


def test_a_session_names_a_running_program_that_lacks_the_library(wisp, build):
    lodger = lodge(wisp, build(static=True), "wait")
    begin(wisp, event=["lodger:*"])
    assert f"process {lodger.pid} (lodger) has such probes, but is not recorded: it is static" in \
        wisp("destroy").stderr


@as_root
@pytest.mark.parametrize("namespaces", [
    ["--pid", "--fork", "--mount-proc"], ["--mount"], ["--user", "--map-root-user"],
    ["--pid", "--fork", "--mount", "--net", "--ipc", "--uts", "--map-root-user"],
], ids=["pid", "mount", "user", "all"])
def test_a_program_in_namespaces_of_its_own(wisp, build, namespaces):
    *outcome, said = record(wisp, "unshare", *namespaces, build(), "fire", 3)
    assert tuple(outcome) == THREE and "missing" not in said


@as_root
def test_attaching_finds_a_child_by_the_pid_that_it_has_inside(wisp, build, tmp):
    command = ("unshare", "--pid", "--kill-child", build(), "wait", "fire", 3, "wait")
    target, twin = (lodge(wisp, *command, preload=LIBRARY) for _ in range(2))
    recorder = wisp.spawn(WISP, "record", "-u", "*", "-o", tmp / "trace", "-p", target.pid,
                          stderr=-1)
    assert "recording" in recorder.stderr.readline()
    twin.do("")
    target.do("").send("")
    assert recorder.wait() == 0 and steps(tmp / "trace") == [0, 1, 2]


@as_root
def test_a_program_that_drops_its_rights_and_its_root_goes_on_recording(wisp, build, tmp):
    assert record(wisp, build(), "fire", 1, "chroot", tmp, "become", ALICE, "fire", 2)[:2] == THREE
    assert record(wisp, build(), "become", ALICE, "fire", 3)[:2] == THREE


@as_root
def test_a_program_in_a_chroot_counts_what_a_later_session_misses(wisp, build, tmp):
    wisp("create", "early", "--no-output")
    lodger = lodge(wisp, build(), "chroot", tmp, "wait", "fire", 3, preload=LIBRARY)
    trace = begin(wisp)
    assert lodger.send("").process.wait() == 0
    assert "changed its root or its /dev/shm" in wisp("destroy").stderr
    assert judge.tally(trace) == (0, 3)


@as_root
def test_a_program_that_locks_its_memory_locks_no_ring(wisp, build):
    def locked_kib():
        return int(status_of(lodger.pid)["VmLck"])

    mcl_future = 2
    lodger = lodge(wisp, build(), "lock", mcl_future, *["fire", 1, "wait"] * 3, preload=LIBRARY)
    before = locked_kib()
    trace = begin(wisp, "--subbuf-size", "256k", "--num-subbuf", 2)
    lodger.do("")
    during = locked_kib()
    wisp("destroy")
    lodger.do("")
    assert max(during, locked_kib()) - before < 512 and steps(trace) == [1]


@as_root
def test_a_umask_cannot_lock_a_user_out_of_their_own_rings(wisp, build):
    trace = begin(wisp)
    for _ in range(2):
        wisp.run(build(link="shared"), "fire", 2, user=ALICE, umask=0o777)
    wisp("destroy")
    assert steps(trace) == [0, 1, 0, 1]


@pytest.fixture
def privileged(wisp, build):
    """Copies a lodger to one that gains Bob's user or group. Only Alice and root can reach it."""
    def copy(mode, **how):
        path = Path(shutil.copy(build(**how), wisp.home))
        os.chown(path, BOB, BOB)
        path.chmod(mode | 0o755)
        return path

    if os.statvfs(wisp.home).f_flag & os.ST_NOSUID:
        pytest.skip("the temporary folder is mounted nosuid")
    os.chown(wisp.home, ALICE, ALICE)
    wisp.home.chmod(0o700)
    return copy


@as_root
def test_a_set_uid_program_is_probed_for_root_and_explained_to_others(wisp, privileged, alice):
    lodger = privileged(0o4000)
    found, printed, said = record(wisp, lodger, "fire", 3, by=alice)
    assert (found, printed) == ([], "3\n") and "it is set-uid" in said
    assert record(wisp, lodger, "fire", 3)[:2] == THREE


@as_root
@pytest.mark.parametrize("mode", [0o4000, 0o2000], ids=["set-uid", "set-gid"])
def test_a_privileged_program_shares_nothing_with_whoever_starts_it(wisp, privileged, mode):
    """It ignores WISP_HOME, so it gets a /dev/shm of its own, to leave the machine's alone."""
    script = f"""mount -t tmpfs none /dev/shm
                 setpriv --reuid {ALICE} --regid {ALICE} --clear-groups "$0" fire 3
                 ls /dev/shm"""
    listed = wisp.run("unshare", "--mount", "sh", "-ec", script, privileged(mode, link="shared"))
    assert listed.stdout.split() == ["3"] + [f"wisp-{SHM_VERSION}-{BOB}"] * (mode == 0o4000)


def test_a_debugger_steps_through_a_probe_and_its_event_is_recorded_once(wisp, build, tmp):
    (tmp / "commands").write_text("""
        break step
        ignore 1 1
        run
        set suppress-cli-notifications on
        set $steps = 0
        while fired < 2 && $steps < 30000
            stepi 100
            set $steps += 100
        end
        printf "stepped to event %d\\n", fired
        delete
        continue""")
    trace = begin(wisp)
    shown = wisp.run("gdb", "-batch", "-nx", "-x", tmp / "commands", "--args",
                     build(link="shared"), "fire", 3).stdout
    wisp("destroy")
    assert "stepped to event 2" in shown and steps(trace) == [0, 1, 2]
