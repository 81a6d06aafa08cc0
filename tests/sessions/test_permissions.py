"""Who may see and do what. The users are numbers that no account has."""
import grp
import json
import os
from pathlib import Path

import pytest

import judge
from harness import PATIENCE, run, wait_until
from writers import Writer, as_root, begin, kill_daemon, public_copy

pytestmark = as_root
ALICE, BOB = 61001, 61002


@pytest.fixture
def users(wisp, tmp):
    """Runs the installed `wisp`, or a writer, as someone."""
    public = public_copy(tmp)
    (tmp / "open").mkdir()
    for folder in (wisp.home, wisp.home / ".wisp", tmp / "open"):
        folder.mkdir(exist_ok=True)
        folder.chmod(0o777)

    class Users:
        def wisp(self, uid, *arguments, groups=(), **options):
            return wisp.run(public / "bin/wisp", *arguments, user=uid, group=uid,
                            extra_groups=groups, cwd="/", **options)

        def writer(self, uid):
            return Writer(wisp, {"LD_PRELOAD": str(public / "lib/libwisp.so.1")},
                          (public / "bin/writer",), user=uid, group=uid, extra_groups=())

    yield Users()
    for uid in (ALICE, BOB):
        Users().wisp(uid, "daemon", "stop", status=None)


def test_a_user_traces_their_own_programs_and_root_sees_all(wisp, users, tmp):
    early = users.writer(ALICE).do("fire 0")
    roots = begin(wisp, name="root")
    for command in (("create", "mine", "-o", tmp / "open/mine"), ("enable-event", "-u", "-a"),
                    ("start",)):
        users.wisp(ALICE, *command)
    early.do("fire 3")
    users.writer(BOB).do("fire 5")
    Writer(wisp).do("fire 7")
    assert json.loads(users.wisp(BOB, "list", "--json").stdout) == {"sessions": []}
    users.wisp(ALICE, "destroy", "mine")
    wisp("destroy", "root")
    assert judge.count(tmp / "open/mine") == 3
    assert {uid: judge.count(roots / f"ust/uid/{uid}") for uid in (ALICE, BOB, 0)} == \
        {ALICE: 3, BOB: 5, 0: 7}


def test_recovery_tells_one_users_rings_from_anothers(wisp, users):
    trace = begin(wisp, "--subbuf-size", "4k", "--num-subbuf", 16, "--switch-timer", "1h")
    alice, bob = users.writer(ALICE), users.writer(BOB)
    for writer in (alice, bob):
        os.sched_setaffinity(writer.pid, [min(os.sched_getaffinity(0))])
    alice.do("fire 3")
    bob.do("fire 2000")
    wait_until(lambda: any(file.stat().st_size > 4096
                           for file in trace.glob(f"ust/uid/{BOB}/*/channel*")), "Bob's are stored")
    kill_daemon(wisp)
    recovered, = wisp.json("recover")["recovered"]
    counts = {uid: sum(map(judge.count, trace.glob(f"**/uid/{uid}"))) for uid in (ALICE, BOB)}
    assert (counts, recovered["lost"]) == ({ALICE: 3, BOB: 2000}, 0)


def test_record_needs_no_set_up_for_an_ordinary_user(wisp, users, tmp):
    said = users.wisp(ALICE, "record", "-o", tmp / "open/trace", tmp / "bin/writer", 4).stderr
    assert "leaving out the kernel's events" in said and judge.count(tmp / "open/trace") == 4


def test_nobody_else_reaches_rings_or_sessions(wisp, users, tmp):
    begin(wisp)
    users.wisp(ALICE, "create", "mine", "--no-output")
    users.writer(ALICE).do("fire 1")
    Writer(wisp).do("fire 1")
    folder = wisp.json("daemon", "status")["folder"]
    private = [*Path(folder).glob("[rp][ia]*"), *Path(f"{folder[:-1]}{ALICE}").iterdir()]
    assert len(private) > 4
    for path in private:
        run("sh", "-c", f"! test -r {path} && ! test -w {path}", user=BOB, group=BOB)
    run("test", "!", "-w", f"{folder}/rules", user=BOB, group=BOB)
    knock = ("import socket, sys; s = socket.socket(socket.AF_UNIX); s.connect(sys.argv[1]);"
             f"s.settimeout({PATIENCE}); print(s.recv(999))")
    answer = run("/usr/bin/python3", "-c", knock, f"{folder}/control", user=BOB, group=BOB,
                 extra_groups=()).stdout
    assert "may not use this daemon" in answer


def test_group_tracing_uses_roots_daemon_but_writes_only_where_it_could(wisp, users, tmp):
    try:
        member = {"groups": [grp.getgrnam("tracing").gr_gid]}
    except KeyError:
        pytest.fail("lttng-tools, which the tests install, makes the group `tracing`")
    begin(wisp, name="roots", create=("--snapshot",))
    (tmp / "guarded").mkdir()
    for command in (("create", "s", "-o", tmp / "guarded"), ("create", "s", "-o", "/etc/wisp-test"),
                    ("snapshot", "record", "-s", "roots", tmp / "guarded/x")):
        assert "Permission denied" in users.wisp(ALICE, *command, status=1, **member).stderr
    assert "only root" in users.wisp(ALICE, "daemon", "stop", status=1, **member).stderr
    assert "who alone may add probes" in users.wisp(
        ALICE, "enable-event", "-s", "roots", "-k", "--userspace-probe", f"{tmp}/bin/writer:main",
        "entry", status=1, **member).stderr
    assert list((tmp / "guarded").iterdir()) == []

    for command in (("create", "s", "-o", tmp / "open/s"), ("enable-event", "-u", "-a"),
                    ("start",), ("stop", "roots")):
        users.wisp(ALICE, *command, **member)
    users.writer(BOB).do("fire 2")
    users.wisp(ALICE, "destroy", "s", **member)
    assert judge.count(tmp / "open/s") == 2
    assert {path.stat().st_uid for path in (tmp / "open").rglob("*")} == {ALICE}


def test_a_planted_link_is_never_followed(wisp, users, tmp):
    (tmp / "secret").mkdir()
    (tmp / "open/bait").symlink_to(tmp / "secret")
    os.lchown(tmp / "open/bait", BOB, BOB)
    assert f"a link of user {BOB}" in wisp.refuses("create", "s", "-o", tmp / "open/bait/trace")

    wisp("create", "s", "-o", tmp / "open/trace")
    (tmp / "open/trace/ust").symlink_to(tmp / "secret")
    wisp("enable-event", "-u", "-a")
    bobs = Path(wisp.json("daemon", "status")["folder"][:-1] + str(BOB))
    bobs.mkdir()
    (tmp / "secret/file").write_bytes(bytes(1 << 20))
    (bobs / "page").symlink_to(tmp / "secret/file")
    os.chown(bobs, BOB, BOB)
    wisp("start")
    Writer(wisp).do("fire 1")
    assert wisp.json("destroy")["lost"] == 1
    assert [path.read_bytes() for path in (tmp / "secret").iterdir()] == [bytes(1 << 20)]


def test_a_program_in_a_user_namespace_is_traced_as_its_user_outside(wisp, users, tmp):
    roots = begin(wisp)
    users.wisp(ALICE, "record", "-u", "*", "-o", tmp / "open/trace", "--", "unshare", "-r",
               tmp / "bin/writer", 3)
    wisp("record", "-u", "*", "-o", tmp / "unmapped", "--", "unshare", "-U", tmp / "bin/writer", 1)
    users.writer(65534).do("fire 2")
    wisp("destroy")
    assert judge.count(tmp / "open/trace") == 3
    assert [judge.count(roots / f"ust/uid/{uid}") for uid in (ALICE, 65534)] == [3, 2]


def test_nobody_can_keep_roots_daemon_out_of_its_folder(wisp):
    squatted = Path(f"/dev/shm/wisp-{wisp.tag():x}-0")
    squatted.mkdir()
    os.chown(squatted, BOB, BOB)
    wisp("create", "s")
    assert squatted.stat().st_uid == 0


@pytest.mark.parametrize("report", ["memory", "locks", "calltime"])
def test_a_report_that_lives_on_helpers_needs_no_kernel_events(wisp, users, tmp, report):
    done = users.wisp(ALICE, "record", "--json", "--for", report, "-o", tmp / "open/trace", "--",
                      tmp / "bin/writer", 1)
    assert "kernel" not in done.stderr and not (tmp / "open/trace/kernel").exists()
    assert json.loads(done.stdout)["events"]
