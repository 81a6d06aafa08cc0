"""A source, a command and a report are each one new file, as doc/architecture.md says."""
import grp
import json

import pytest

import judge
from harness import BUILD, run, wait_until
from writers import as_root


def test_a_new_source_is_enabled_by_a_new_command_and_read_by_a_new_report(wisp, tmp):
    def extended(*arguments, **options):
        return wisp.run(BUILD / "tests/manual/bin/wisp", *arguments, **options)

    assert "enable-heartbeat" in extended("help").stdout
    extended("create", "--live", "-o", tmp / "trace")
    assert "'soon'" in extended("enable-heartbeat", "soon", status=1).stderr
    extended("enable-heartbeat", "1ms")
    extended("start")
    wait_until(lambda: wisp.json("status")["events"] > 3, "the heart beats")
    extended("rotate")
    beats = wisp.json("destroy")["events"]
    assert judge.count(tmp / "trace") == beats
    answer = json.loads(extended("report", "pulse", "--json", tmp / "trace").stdout)
    assert answer["delay"]["count"] == beats - 1


TOUCHER = """import ctypes, mmap
libc = ctypes.CDLL(None)
libc.mmap(0x10000000, 4096, 3, mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS | 0x10, -1, 0)
for offset in range(50):
    ctypes.memset(0x10000000 + offset, 1, 1)
    libc.madvise(0x10000000, 4096, mmap.MADV_DONTNEED)"""


@as_root
@pytest.mark.parametrize("options, stacks", [
    ([], set()), (["-t", "callstack-kernel"], {"callstack_kernel"}),
    (["--stacks"], {"callstack_kernel", "callstack_user"})])
def test_a_new_source_of_samples_has_a_target_filters_and_stacks(wisp, tmp, options, stacks):
    wisp.run(BUILD / "tests/manual/bin/wisp", "record", "--rule", "faults", *options,
             "-f", "address >= 0x10000000 && address < 0x10001000", "-o", tmp / "trace",
             "--", "/usr/bin/python3", "-c", TOUCHER)
    events = map(json.loads, wisp("view", "--json", tmp / "trace").stdout.splitlines())
    faults = [event for event in events if event["name"] == "fault:page"]
    assert [event["fields"]["address"] - 0x10000000 for event in faults] == list(range(50))
    for event in faults:
        assert {name for name in event["context"] if "stack" in name} == stacks
        assert event["context"].get("callstack_user") != []


@as_root
def test_a_new_kind_of_rule_is_checked_saved_and_loaded(wisp, tmp):
    def kinds():
        return [(rule["kind"], rule["pattern"]) for channel in wisp.json("status", "s")["channels"]
                for rule in channel["rules"]]

    wisp.run(BUILD / "tests/manual/bin/wisp", "create", "s", "-o", tmp / "trace")
    assert "'unheard' is not a kind" in wisp.refuses("enable-event", "-k", "--rule", "unheard")
    assert "ppid" in wisp.refuses("enable-event", "-k", "--rule=faults", "-f", "$ctx.ppid == 1")
    warned = wisp("enable-event", "-k", "--rule=faults", "-f", "nosuch == 1").stderr
    assert "the field 'nosuch'" in warned
    wisp("enable-event", "-k", "--rule", "faults=10")
    assert kinds() == [("faults", ""), ("faults", "10")]
    wisp("save", "s", "-o", tmp)
    wisp("load", "--force", "-i", tmp, "s")
    assert kinds() == [("faults", ""), ("faults", "10")]


REQUEST = """import socket, sys
s = socket.socket(socket.AF_UNIX)
s.connect(sys.argv[1])
s.sendall(sys.argv[2].encode() + b"\\n")
print(s.makefile().readline())"""


@as_root
def test_a_kind_of_rule_is_closed_until_its_row_opens_it(wisp):
    wisp.run(BUILD / "tests/manual/bin/wisp", "create", "first", "--no-output")
    control = wisp.json("daemon", "status")["folder"] + "/control"
    member = {"user": 61001, "group": 61001, "extra_groups": [grp.getgrnam("tracing").gr_gid]}

    def refusal(request, user, **arguments):
        line = json.dumps({"version": 1, "request": request, **arguments})
        answer = run("/usr/bin/python3", "-c", REQUEST, control, line, cwd="/", **user).stdout
        return json.loads(answer).get("error")

    def channel(kind):
        return {"domain": "counters", "rules": [{"kind": kind, "pattern": "1s"}]}

    assert refusal("create", member, name="own") is None
    assert refusal("enable-event", member, session="own", **channel("heartbeat")) is None
    for user in (member, {}):
        assert "cannot be recorded" in refusal("enable-event", user, session="own",
                                               **channel("bare"))

    closed = channel("no-privilege")
    trigger = {"actions": [{"type": "notify"}],
               "condition": {"type": "event-rule-matches", "domain": "counters",
                             "rule": closed["rules"][0]}}
    for request, arguments in (
            ("enable-event", {"session": "own", **closed}),
            ("set-channel", {"session": "own", "domain": "counters", "channel": "new",
                             "enabled": True, "settings": closed}),
            ("create", {"name": "made", "channels": [closed]}),
            ("load", {"sessions": [{"name": "loaded", "channels": [closed]}]}),
            ("add-trigger", {"trigger": trigger})):
        assert "only root may add a no-privilege rule" in refusal(request, member, **arguments)
        assert refusal(request, {}, **arguments) is None
