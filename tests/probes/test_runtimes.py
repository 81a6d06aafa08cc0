"""Python, PHP, the JVM and PostgreSQL, as Debian ships them."""
import glob
import os
import shutil
import sys
import sysconfig
from collections import Counter
from pathlib import Path

import pytest

from harness import run, wait_until
from .tracing import (NOBODY, PROGRAMS, Attached, as_root, record, record_running,
                      start_gated)

pytestmark = as_root
CALLS = {"work": 1, "branch": 7, "twig": 91, "fail": 3, "collatz": 112}
SCRIPTS = {"python": ("/usr/bin/python3", "-S", PROGRAMS / "script.py"),
           "php": ("/usr/bin/php", "-n", PROGRAMS / "script.php")}


@pytest.mark.parametrize("running", [False, True])
@pytest.mark.parametrize("runtime", SCRIPTS)
def test_every_call_is_counted(wisp, runtime, running):
    command, probe = SCRIPTS[runtime], f"usdt::{runtime}:function__*"
    if running:
        child = start_gated(wisp, *command, env={"USE_ZEND_DTRACE": "1"})
        got = record_running(wisp, child, "-e", probe)
    else:
        got = record(wisp, "-e", probe, "--", *command)
    for edge in ("entry", "return"):
        counts = Counter(fields["func"] for fields in got.fields(f"{runtime}:function__{edge}")
                         if fields["file"] == str(command[-1]))
        assert {name: counts[name] for name in CALLS} == CALLS
    assert {fields["line"] for fields in got.fields(f"{runtime}:function__entry")
            if fields["func"] == "twig"} == {5}
    assert "warning" not in got.messages and not counts["main"]


def entries(got, runtime):
    """The values of `resumed`, in order, for each function of the script."""
    found = {}
    for fields in got.fields(f"{runtime}:function__entry"):
        if "generators" in fields["file"]:
            found[fields["func"]] = found.get(fields["func"], "") + str(fields["resumed"])
    return found


@pytest.mark.parametrize("linked", ["program", "library"])
def test_python_tells_a_call_from_a_resumption(wisp, compiled, linked):
    python = "/usr/bin/python3" if linked == "program" else \
        compiled("embedded_python.c", f"-l:{sysconfig.get_config_var('INSTSONAME')}")
    got = record(wisp, "--with", "scripts", "--", python, "-S", PROGRAMS / "generators.py")
    assert entries(got, "python") == {
        "<module>": "0", "plain": "0" * 20, "one_line": "011" * 20, "<genexpr>": "0111",
        "inner": "011", "outer": "011", "catching": "011", "never_run": "0", "pause": "0101",
        "coroutine": "011", "with_cell": "01"}
    assert not got.lost and "resumed = 1" in run("babeltrace2", got.trace).stdout


def test_php_tells_a_call_from_a_resumption(wisp):
    got = record(wisp, "--with", "scripts", "--", *SCRIPTS["php"][:2], PROGRAMS / "generators.php")
    assert entries(got, "php") == {
        "{main}": "0", "plain": "00", "one_line": "0111" * 2, "inner": "0111", "outer": "011",
        "catching": "011", "never_run": "0", "method": "011", "in_fiber": "0"}
    assert not got.lost


def altered(tmp, program, old, new):
    copy, content = tmp / Path(program).name, Path(program).read_bytes()
    assert old in content
    copy.write_bytes(content.replace(old, new))
    copy.chmod(0o755)
    return copy


@pytest.mark.parametrize("runtime", SCRIPTS)
def test_an_unknown_interpreters_frames_are_not_read(wisp, tmp, runtime):
    program, *rest = SCRIPTS[runtime]
    old, new = (b",NTS\0", b",XTS\0") if runtime == "php" else \
        (sys.hexversion.to_bytes(8, "little"), (0x036300f0).to_bytes(8, "little"))
    got = record(wisp, "--with", "scripts", "--", altered(tmp, program, old, new), *rest)
    fields = got.fields(f"{runtime}:function__entry")
    assert fields and not any("resumed" in each for each in fields)


def test_a_frame_that_cannot_be_read_costs_no_event(wisp, compiled):
    got = record(wisp, "--with", "scripts", "--", compiled("frameless.c"))
    assert got.values("php:function__entry", "resumed") == [2] and not got.lost


def test_a_script_is_recorded_through_its_first_line(wisp, tmp):
    script = tmp / "tool"
    script.write_text("#!/usr/bin/python3 -S\n" + (PROGRAMS / "script.py").read_text())
    script.chmod(0o755)
    got = record(wisp, "--for", "calltime", "--", script)
    calls = {row["name"]: row["calls"]
             for row in wisp.json("report", "calltime", got.trace)["functions"]}
    assert calls["collatz"] == 112 and calls["twig"] == 91


def test_an_interpreter_that_starts_later_is_picked_up(wisp):
    got = record(wisp, "--with", "scripts", "--", "env", *SCRIPTS["php"][:2], "-r",
                 "function late() {} for ($i = 0; $i < 300; $i++) { late(); usleep(1000); }")
    assert "late" in got.values("php:function__entry", "func")


def test_phps_other_probes_have_named_strings(wisp):
    got, script = record(wisp, "-e", "usdt::php:*", "--", *SCRIPTS["php"]), str(SCRIPTS["php"][-1])
    assert got.values("php:request__startup", "file") == [script]
    assert got.values("php:compile__file__entry", "file") == [script]
    assert got.values("php:exception__thrown", "class") == ["RangeException"] * 3
    assert got.values("php:exception__caught", "class") == ["RangeException"] * 3
    assert got.fields("php:error") == [{"message": "take note", "file": script, "line": 28}]
    assert got.values("php:function__entry", "class").count("Tree") == 91
    assert got.values("php:function__entry", "func")[:2] == ["{main}", "work"]


def test_a_running_php_without_its_switch_is_explained(wisp):
    got = record_running(wisp, start_gated(wisp, *SCRIPTS["php"]), "-e", "usdt::php:function__*")
    assert not got.all and "USE_ZEND_DTRACE=1" in got.messages.split("wisp: recording")[0]


def test_the_jvm_gets_its_flag(wisp, tmp):
    home = os.path.realpath(shutil.which("javac")).removesuffix("/bin/javac")
    run(f"{home}/bin/javac", "-d", tmp, PROGRAMS / "Counted.java")
    got = record(wisp, "-e", f"usdt:{home}/lib/server/libjvm.so:hotspot:method__entry",
                 "--filter", 'class == "Counted"', "--", f"{home}/bin/java", "-cp", tmp, "Counted",
                 env={"JAVA_TOOL_OPTIONS": "-Xss2m"})
    assert Counter(got.values("hotspot:method__entry", "method")) == {"main": 1, "twig": 91}
    assert "-Xss2m -XX:+DTraceMethodProbes" in got.messages


def test_postgresql_agrees_with_its_probes(wisp, tmp):
    tools, data = max(glob.glob("/usr/lib/postgresql/*/bin")), tmp / "database"
    data.mkdir()
    os.chown(data, 65534, 65534)
    run(*NOBODY, f"{tools}/initdb", "--no-sync", "-U", "tester", data, cwd=data)
    server = wisp.spawn(*NOBODY, f"{tools}/postgres", "-D", data, "-k", data, "-F", "-h", "",
                        "-c", "autovacuum=off", cwd=data, stderr=open(tmp / "log", "w"))
    wisp.env.update(PGHOST=str(data), PGUSER="tester", PGDATABASE="postgres")

    def ask(query, database="postgres", status=0):
        return wisp.run(f"{tools}/psql", "-XAtc", query, database, status=status).stdout

    def commits():
        wait_until(lambda: ask("select count(*) from pg_stat_activity where datname = 'postgres'",
                               "template1") == "0\n", "the clients have gone")
        return int(ask("select xact_commit from pg_stat_database where datname = 'postgres'",
                       "template1"))

    try:
        wait_until(lambda: ask("select 1", status=None), "the server is up")
        wisp.run(f"{tools}/pgbench", "-i")
        before, long_query = commits(), f"select '{'long ' * 4000}'"
        attached = Attached(wisp, server.pid, "-e", "usdt::postgresql:transaction__commit",
                            "-e", "usdt::postgresql:query__start(query=arg0:str)")
        wisp.run(f"{tools}/pgbench", "-n", "-c", 2, "-t", 100)
        ask(long_query)
        got, after = attached.stop(), commits()
        attached = Attached(wisp, server.pid, "-e", "usdt::postgresql:buffer__sync__start")
        ask("update pgbench_branches set bbalance = 1; checkpoint")
        buffers = int(ask("select setting from pg_settings where name = 'shared_buffers'"))
        assert attached.stop().values("postgresql:buffer__sync__start", "arg0") == [buffers]
    finally:
        server.terminate()
        server.wait()
    queries = got.values("postgresql:query__start", "query")
    assert long_query in queries and queries.count("END;") == 200
    assert len(got.events("postgresql:transaction__commit")) == after - before > 200
