"""The daemon's own life."""
import json
import os
import socket

import judge
from harness import WISP, wait_until
from writers import PRELOAD, WRITER, begin, daemon_pid, state_of


def test_it_starts_on_demand_and_leaves_nothing_behind(wisp):
    assert wisp.json("daemon", "status", status=1) == {"running": False, "pid": None}
    assert wisp.json("list") == {"sessions": []}
    trace = begin(wisp)
    status = wisp.json("daemon", "status")
    wisp.run(WRITER, 12, env=PRELOAD)
    wisp("daemon", "stop")
    assert judge.count(trace) == 12, "stopping finishes the sessions"
    assert not os.path.exists(status["folder"])


def test_it_leaves_when_idle_however_often_it_is_looked_at(wisp):
    daemon = wisp.spawn(WISP.with_name("wisp-consumerd"), "--idle", "300ms")
    wait_until(lambda: wisp("daemon", "status", status=None) and daemon.poll() is not None,
               "the daemon has left")
    assert daemon.returncode == 0


def test_commands_that_race_to_start_it_share_one(wisp):
    racers = [wisp.spawn(WISP, "create", f"s{number}", "--no-output") for number in range(8)]
    assert [racer.wait() for racer in racers] == [0] * 8
    assert len(wisp.json("list")["sessions"]) == 8


def test_garbage_and_silent_clients_do_not_disturb_it(wisp):
    begin(wisp)
    status = wisp.json("daemon", "status")
    lines = [b"\xff\xfe", b"[]", b"{}", b'{"version": 99, "request": "list"}']
    for request in ("create", "enable-event", "disable-event", "set-channel", "track", "snapshot",
                    "add-trigger", "set-rotation", "add-context", "recover", "nonsense"):
        for value in (None, -1, "x", [], [None], [{}], {"a": 1}):
            keys = ("name", "channels", "rules", "names", "settings", "changes", "trigger",
                    "contexts", "output", "trackers", "timer_ns", "channel", "url")
            lines.append(json.dumps({"version": 1, "request": request, "session": "s",
                                     "domain": "user", **dict.fromkeys(keys, value)}).encode())
    with socket.socket(socket.AF_UNIX) as silent, socket.socket(socket.AF_UNIX) as noisy:
        for client in (silent, noisy):
            client.connect(f"{status['folder']}/control")
        silent.sendall(b'{"half a requ')
        answers = noisy.makefile("rb")
        for line in lines:
            noisy.sendall(line + b"\n")
            assert {"error", "result"} & set(json.loads(answers.readline())), line
        assert daemon_pid(wisp) == status["pid"] and state_of(status["pid"]) != "gone"
