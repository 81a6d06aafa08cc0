"""Programs of many runtimes give the same output and status under `wisp record` as alone."""
import os
from pathlib import Path

import pytest

from harness import PATIENCE, WISP, run, wait_until

SOURCES = Path(__file__).parent / "sources/real"
WAYS = [(), ("--with", "malloc,locks")]
RUNTIMES = {  # how to build it, and how to run it
    "php": ((), ("php", "-n", SOURCES / "work.php")),
    "python": ((), ("/usr/bin/python3", SOURCES / "work.py")),
    "jvm": (("javac", "-d", ".", SOURCES / "Work.java"), ("java", "-cp", ".", "Work")),
    "node": ((), ("node", SOURCES / "work.js")),
    "go": (("go", "build", "-o", "work", SOURCES / "work.go"), ("./work",)),
    "rust": (("rustc", "-o", "work", SOURCES / "work.rs"), ("./work",)),
    "asan": (("gcc", "-fsanitize=address", "-o", "work", SOURCES / "overflows.c"),
             ("env", "ASAN_OPTIONS=exitcode=3:log_path=report", "./work")),
}


def outcome(wisp, tmp, *command):
    done = wisp.run(*command, cwd=tmp, status=None)
    return done.returncode, done.stdout, done.stderr.partition("wisp: ")[0]


@pytest.mark.parametrize("runtime", RUNTIMES)
def test_it_behaves_as_it_does_alone(wisp, tmp, runtime):
    build, command = RUNTIMES[runtime]
    if build:
        run(*build, cwd=tmp, env={**os.environ, "GOCACHE": str(tmp / "cache")})
    alone = outcome(wisp, tmp, *command)
    assert alone[0] == 3, alone
    for way in WAYS:
        assert outcome(wisp, tmp, WISP, "record", *way, "--", *command) == alone, way


@pytest.mark.parametrize("way", WAYS)
def test_redis_forks_away_and_is_recorded_to_its_end(wisp, tmp, way):
    def ask(*words):
        return run("redis-cli", "-s", tmp / "socket", *words, status=None).stdout

    recorder = wisp.spawn(WISP, "record", "--wait-all", "-o", tmp / "trace", *way, "--",
                          "redis-server", "--daemonize", "yes", "--port", 0, "--dir", tmp,
                          "--unixsocket", tmp / "socket", "--pidfile", tmp / "pid")
    try:
        wait_until(lambda: ask("ping") == "PONG\n", "redis is up")
        ask("set", "key", "value")
        ask("bgsave")
        wait_until((tmp / "dump.rdb").exists, "its child has saved")
        assert ask("get", "key") == "value\n"
        server = int((tmp / "pid").read_text())
    finally:
        ask("shutdown", "nosave")
    assert recorder.wait(PATIENCE) == 0
    if way or os.geteuid() == 0:
        context = "vpid" if way else "pid"
        assert wisp.events(tmp / "trace", "--filter", f"$ctx.{context} == {server}")
