"""Programs that give up system calls or address space, change who they are, or share memory."""
import functools
import json
import os
import resource
import socket
from pathlib import Path

import pytest

import judge
from harness import LIBRARY, ROOT, run, status_of, wait_until
from writers import NO_RSEQ, Writer, as_root, begin, both_paths, numbers

from .lodging import ALICE, BOB, lodge

ROOMY = ("--subbuf-size", "1M", "--num-subbuf", 16)
HOSTS = ["linked", "static", "musl", "loaded"]


@pytest.fixture(scope="module")
def confined(public):
    """Builds sources/confined.c, and gives the start of its command."""
    @functools.cache
    def command(host="linked"):
        path = public / f"confined-{host}"
        shared = ["-Wl,--no-as-needed", public / "lib/libwisp.so", f"-Wl,-rpath,{public}/lib"]
        library = {"linked": shared, "bare": [], "loaded": [], "musl": [],
                   "static": ["-static", "-Wl,-u,wisp_refresh", public / "lib/libwisp.a"]}[host]
        run("musl-gcc" if host == "musl" else "gcc", "-O2", f"-I{ROOT}/include", "-o", path,
            Path(__file__).parent / "sources/confined.c", *library)
        return {"loaded": [path, "load", LIBRARY],
                "musl": ["env", f"LD_PRELOAD={LIBRARY}", path]}.get(host, [path])
    return command


def finish(program):
    """Lets it go on from its last `wait`, and gives the number of events that it fired."""
    fired = program.send("").process.stdout.readline()
    assert program.process.wait() == 0
    return int(fired)


@pytest.mark.parametrize("host, how", [
    *((host, ["filter", "tight"]) for host in HOSTS),
    ("linked", ["libseccomp", "-"]), ("loaded", ["libseccomp", "-"]),
    ("linked", ["filter", "lax", "filter", "tight"])])
def test_a_killing_filter_leaves_the_running_session_and_a_count_for_the_next(
        wisp, confined, host, how):
    first = begin(wisp, contexts="vpid,vtid,procname,vuid")
    program = lodge(wisp, *confined(host), *how, "fire", 50_000, "wait", "-", "fire", 7,
                    "wait", "-", "fire", 3)
    later = begin(wisp, name="later")
    program.do("")
    assert "cannot join" in wisp("destroy", "later").stderr
    wisp("destroy", "s")
    finish(program)
    assert (judge.tally(first), judge.tally(later)) == ((50_007, 0), (0, 7))
    assert wisp.events(first, "--filter", "number == 50000")[0]["context"] == {
        "vpid": program.pid, "vtid": program.pid, "procname": f"confined-{host}",
        "vuid": os.getuid()}


@pytest.mark.parametrize("how", [["filter", "tight"], ["strict", "-"]], ids=["filter", "strict"])
def test_a_program_confined_before_any_daemon_ran_counts_its_events(wisp, confined, how):
    program = lodge(wisp, *confined(), *how, "fire", 2, "wait", "-", "fire", 5)
    trace = begin(wisp)
    finish(program)
    wisp("destroy")
    assert judge.tally(trace) == (0, 5)


def test_strict_mode_in_the_middle_of_a_session(wisp, confined, tmp):
    wisp("record", "-u", "*", "-o", tmp / "trace", "--", *confined(), "fire", 3, "strict", "-",
         "fire", 4)
    assert judge.tally(tmp / "trace") == ((3, 4) if os.uname().machine == "x86_64" else (7, 0))


@pytest.mark.parametrize("how", [["filter", "lax"], ["filter", "picky"], ["bad-filters", "-"]],
                         ids=["lax", "picky", "refused"])
def test_a_filter_that_leaves_enough_costs_no_event(wisp, confined, how):
    program = lodge(wisp, *confined(), *how, *["wait", "-", "fire", 5] * 2, "wait", "-")
    for name in ("first", "second"):
        trace = begin(wisp, name=name)
        program.do("")
        wisp("destroy")
        assert judge.tally(trace) == (5, 0)
    finish(program)


def test_a_filter_for_all_threads_while_they_make_calls(wisp, confined):
    trace = begin(wisp, "--subbuf-size", "4k", "--num-subbuf", 2)
    fired = sum(int(wisp.run(*confined(), "all-threads", "tight", "join", "-").stdout)
                for _ in range(5))
    assert sum(map(wisp.json("destroy").get, ("events", "lost"))) == fired
    assert not wisp.summary(trace)["gaps"]


@pytest.mark.parametrize("kind, start", [("startable", "exec"), ("picky", "exec"), ("lax", "exec"),
                                         ("picky", "spawn"), ("lax", "spawn")])
def test_a_filter_that_came_through_exec(wisp, confined, tmp, kind, start):
    launcher = [*confined("bare"), "filter", kind, start]
    program = lodge(wisp, *launcher, *confined(), "fire", 1, *["wait", "-", "fire", 9] * 2)
    trace = begin(wisp, contexts="procname,vuid")
    program.do("")
    wisp("destroy")
    finish(program)
    assert [event["context"] for event in wisp.events(trace)] == \
        [{"procname": "confined-linked", "vuid": os.getuid()}] * 9
    done = wisp("record", "-u", "*", "-o", tmp / "trace", "--", *launcher, *confined("bare"),
                "fire", 50_000)
    if kind != "startable":  # without prctl, the library cannot say that it records
        assert "missing" not in done.stderr
    assert judge.tally(tmp / "trace") == (50_000, 0)


@as_root
@pytest.mark.parametrize("kind, before", [
    ("picky", ()), ("startable", ()), ("childless", ("sh", "-c", '"$@"; exit $?', "sh"))])
def test_a_killing_filter_in_a_pid_namespace(wisp, confined, tmp, kind, before):
    wisp("record", "-u", "*", "-o", tmp / "trace", "--", "unshare", "--pid", "--fork",
         "--mount-proc", *before, *confined("bare"), "filter", kind, "exec", *confined("bare"),
         "fire", 3)
    assert judge.tally(tmp / "trace") == (3, 0)


@as_root
@pytest.mark.parametrize("host", ["bare", "static"])
def test_a_program_that_may_not_write_files_lives_and_is_named(wisp, confined, host):
    command = (*confined("bare"), "filter", "read-only", "exec", *confined(host), "fire", 3)
    done = wisp("record", "-u", "*", "--", *command)
    assert done.stdout == "3\n"
    assert f"the events of 'confined-{host}' are missing" in done.stderr
    assert wisp.run(*command, env={"WISP_SECCOMP": "x"}).stdout == "3\n"


def test_the_functions_helper_obeys_a_filter(wisp, confined, tmp):
    """It looks for a file's path at the first call into it, which here follows the filter."""
    (tmp / "late.c").write_text("#include <unistd.h>\nint late(void) { return 0; }\n"
                                "__attribute__((no_instrument_function))\n"
                                "ssize_t write(int fd, const void *bytes, size_t size)\n"
                                "{ return late() + size; }")
    run("gcc", "-shared", "-fPIC", "-finstrument-functions", "-o", tmp / "late.so", tmp / "late.c")
    wisp("record", "--with", "functions", "-o", tmp / "trace", "--", "sh", "-c",
         f'LD_PRELOAD=$LD_PRELOAD:{tmp}/late.so exec "$@"', "sh", *confined("bare"), "filter",
         "tight")
    assert [(row["name"], row["calls"]) for row in wisp.json(
        "report", "calltime", tmp / "trace")["functions"]] == [("late", 1)]


@as_root
def test_a_containers_filter_costs_nothing(wisp, confined):
    trace = begin(wisp)
    wisp.run("unshare", "--pid", "--fork", "--mount-proc", *confined("bare"), "filter", "lax",
             "exec", *confined(), "fire", 3, env=NO_RSEQ)
    wisp("destroy")
    assert judge.tally(trace) == (3, 0)


@as_root
@pytest.mark.parametrize("host", HOSTS)
def test_contexts_follow_each_change_at_once(wisp, confined, host):
    changes = [*(("rename", how) for how in ("prctl", "syscall", "pthread", "other")),
               ("unshare", "-"), ("gid", BOB), ("uid", ALICE), ("uid", 0)]
    trace = begin(wisp, contexts="procname,veuid,vegid,uts_ns")
    truth = wisp.run(*confined(host), "expect", "-", *(
        word for change in changes for word in (*change, "expect", "-"))).stdout.splitlines()[:-1]
    wisp("destroy")
    assert len(set(truth)) == len(changes)
    assert ["{procname} {veuid} {vegid} {uts_ns}".format(**event["context"])
            for event in wisp.events(trace)] == truth


@as_root
def test_tracking_a_group_follows_a_change(wisp, confined):
    trace = begin(wisp)
    wisp("track", "-u", "--vgid", BOB)
    wisp.run(*confined(), "fire", 2, "gid", BOB, "fire", 2, "gid", 0, "fire", 2)
    wisp("destroy")
    assert numbers(wisp.events(trace)) == [2, 3]


def test_a_name_written_to_proc_shows_within_a_sub_buffer(wisp, confined):
    trace = begin(wisp, "--subbuf-size", "4k", "--num-subbuf", 64, contexts="procname")
    wisp.run(*confined(), "fire", 1, "rename", "file", "fire", 1000)
    wisp("destroy")
    assert wisp.events(trace)[-1]["context"] == {"procname": "file"}


@pytest.mark.parametrize("host, how", [("linked", "alongside"), ("linked", "waiting"),
                                       ("static", "alongside"), ("loaded", "alongside")])
def test_a_child_that_shares_memory_records_under_its_own_pid(wisp, confined, host, how):
    trace = begin(wisp, *ROOMY, contexts="vpid")
    wisp.run(*confined(host), "fire", 1, "clone", how)
    wisp("destroy")
    assert judge.tally(trace) == (100_001, 0)
    assert numbers(wisp.events(trace, "--filter", "who != $ctx.vpid")) == [0]


def status_kib(pid, key):
    return int(status_of(pid)[key])


@both_paths
@pytest.mark.parametrize("shape", [ROOMY, ("--subbuf-size", "4k", "--num-subbuf", 1024)],
                         ids=["large", "small"])
def test_under_a_limit_on_address_space_it_takes_little_and_records_all(wisp, confined, path,
                                                                        shape):
    def start(host):
        return Writer(wisp, {**path, "LD_PRELOAD": ""},
                      (*confined(host), *["fire", 10_000, "wait", "-"] * 3),
                      preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (100 << 20,) * 2))

    alone, traced = start("bare").wait(), start("linked").wait()
    for name in ("first", "second"):
        trace = begin(wisp, *shape, name=name, event=("--all", "--filter", "who == 0"))
        traced.do("")
        assert status_kib(traced.pid, "VmSize") - status_kib(alone.pid, "VmSize") < 10 << 10
        wisp("destroy")
        assert judge.tally(trace) == (10_000, 0)
    assert sorted(numbers(wisp.events(trace))) == list(range(20_000, 30_000))


@as_root
def test_under_such_a_limit_it_follows_a_change_of_user(wisp, confined):
    trace = begin(wisp, *ROOMY)
    program = lodge(wisp, *confined(), *["fire", 4000, "uid", ALICE, "fire", 4000, "uid", 0] * 20,
                    "wait", "-",
                    preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (100 << 20,) * 2))
    assert status_kib(program.pid, "VmPeak") < 16 << 10
    wisp("destroy")
    assert judge.tally(trace) == (160_000, 0)
    assert sorted(numbers(wisp.events(trace))) == list(range(160_000))


@as_root
def test_locking_memory_after_a_session_fills_none_of_its_rings(wisp, build):
    mcl_current = 1
    begin(wisp, *ROOMY)
    lodger = lodge(wisp, build(), *["fire", 1, "wait"] * 2, "lock", mcl_current, "wait",
                   preload=LIBRARY)
    wisp("destroy")
    lodger.do("").do("")
    assert status_kib(lodger.pid, "RssAnon") < 8 << 10


@as_root
@pytest.mark.parametrize("order", [("lock", 3, "fire", 3), ("fire", 1, "lock", 3, "fire", 2)],
                         ids=["first", "later"])
def test_an_ordinary_user_can_still_lock_all_memory(wisp, build, public, order):
    trace = begin(wisp)
    lodger = lodge(wisp, build(), *order, "wait", preload=public / "lib/libwisp.so.1", user=ALICE,
                   preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_MEMLOCK, (6 << 20,) * 2))
    wisp("destroy")
    assert status_kib(lodger.pid, "VmLck") > 2 << 10 and judge.tally(trace) == (3, 0)


def test_filters_of_past_sessions_are_forgotten_under_threads_that_run_them(wisp, confined):
    """All the filters together are more than the room that the library has for them."""
    program = Writer(wisp, {"LD_PRELOAD": ""}, (*confined(), "all-threads", "lax", "wait", "-",
                                                "join", "-"),
                     preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (100 << 20,) * 2))
    program.wait()
    wisp("daemon", "start")
    with socket.socket(socket.AF_UNIX) as control:
        control.connect(f"{wisp.json('daemon', 'status')['folder']}/control")
        stream = control.makefile("rw")

        def ask(request, **arguments):
            print(json.dumps({"version": 1, "request": request, **arguments}), file=stream,
                  flush=True)
            return json.loads(stream.readline())["result"]

        for session in range(int(os.environ.get("WISP_SESSIONS", 100))):
            rule = {"pattern": "*", "filter": f'$ctx.procname != "{session}{"x" * 50_000}"'}
            ask("create", name="c", active=True,
                channels=[{"domain": "user", "subbuf_size": 4096, "rules": [rule]}])
            wait_until(lambda: ask("list")["sessions"][0]["events"],
                       f"session {session} has an event", patience=30)
            ask("destroy", session="c")
    assert status_kib(program.pid, "RssAnon") < 4 << 10
    finish(program)
