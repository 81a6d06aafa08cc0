"""Profiles and other users: lockable memory, perf maps, and programs that gain privileges."""
import os
import shutil
from pathlib import Path

import pytest

from harness import program, run
from .tracing import as_nobody, as_root, Attached, NOBODY, record, Recording, release, start_gated

pytestmark = as_root


@pytest.mark.parametrize("kibibytes", [0, 1000, 7200])
def test_a_user_has_two_profiles_at_once_within_any_limit(wisp, compiled, tmp, kibibytes):
    if int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) > 2:
        pytest.skip("this kernel gives perf events only to root")
    # The kernel's own allowance is for each user, so this one is nobody else's.
    user = 60000 + kibibytes // 100
    *_, home, copy = as_nobody(wisp, tmp)
    os.chown(tmp / "nobody", user, user)
    limited = ("prlimit", f"--memlock={kibibytes * 1024}", "setpriv", f"--reuid={user}",
               f"--regid={user}", "--clear-groups", "env", home, copy)
    traces = tmp / "nobody/outer", tmp / "nobody/inner"
    try:
        run(*limited, "record", "-o", traces[0], "--profile", "--",
            copy, "record", "-o", traces[1], "--profile", "--", compiled("spinner.c"), "plain")
    finally:
        run(*limited, "daemon", "stop")
    for trace in traces:
        assert "spin" in Recording(wisp, trace, "").values("symbols:function", "name")


def test_another_users_perf_map_is_not_believed(wisp, compiled):
    child = start_gated(wisp, compiled("spinner.c"), "jit")
    planted = Path(f"/tmp/perf-{child.pid}.map")
    attached = Attached(wisp, child.pid, "--profile=499")
    try:
        planted.write_text("0 7fffffffffffffff planted\n")
        os.chown(planted, 65534, 65534)
        release(child)
        child.wait()
        names = attached.finish().values("symbols:function", "name")
    finally:
        planted.unlink()
    assert "spin" in names and not {"planted", "Compiled.method(int)"} & set(names)


@pytest.mark.parametrize("events", ["--profile", "--syscall=exit_group"])
def test_a_program_that_gains_privileges_leaves_a_gap(wisp, tmp, events):
    privileged = Path(shutil.copy("/bin/true", tmp / "privileged"))
    os.chown(privileged, 65533, 65533)
    privileged.chmod(0o4755)
    if os.statvfs(tmp).f_flag & os.ST_NOSUID:
        pytest.skip("this file system ignores set-user-id bits")
    got = record(wisp, events, "--", *NOBODY, privileged, env={"WISP_KERNEL": "perf"})
    assert "ended the tracing of 'privileged'" in got.messages
    assert wisp.summary(got.trace)["gaps"] == 1
    # In a second thread's exec, the first one does exit.
    got = record(wisp, events, "--", program("kernel_exits"), "renumber")
    assert "ended the tracing" not in got.messages
