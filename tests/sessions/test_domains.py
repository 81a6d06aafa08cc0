"""The session commands on kernel events, beside programs'."""
import judge
from harness import wait_until
from writers import WRITER, Writer, as_root

pytestmark = as_root


def enable_both(wisp, writer):
    wisp("enable-event", "-k", "--syscall", "write", "--filter", "fd == 1")
    wisp("enable-event", "-u", "test:count")
    wisp("track", "-k", f"--pid={writer.pid}")
    wisp("add-context", "-k", "-t", "pid")


def story(trace):
    return [event["name"] for event in judge.events(trace)
            if event["name"] in ("test:count", "syscall_entry_write")]


def test_chunks_and_snapshots_hold_both_domains(wisp, tmp):
    writer = Writer(wisp).do("fire 0")
    for name, mode in (("flight", ["--snapshot"]), ("disk", [])):
        wisp("create", name, "-o", tmp / name, *mode)
        enable_both(wisp, writer)
        wisp("start")
    for _ in range(2):
        writer.do("fire 1")
        wait_until(lambda: open(f"/proc/{writer.pid}/syscall").read().startswith("0 "),
                   "the writer is reading again")
        assert story(wisp.json("rotate")["chunk"]) == ["test:count", "syscall_entry_write"]
    wisp("snapshot", "record", "-s", "flight")
    assert story(tmp / "flight") == ["test:count", "syscall_entry_write"] * 2


def test_a_kernel_context_is_added_while_it_runs(wisp, tmp):
    writer = Writer(wisp).do("fire 0")
    wisp("create", "s", "-o", tmp / "trace")
    enable_both(wisp, writer)
    wisp("start")
    assert "did you mean" in wisp.refuses("add-context", "-k", "-t", "procnam")
    writer.do("fire 0")
    assert "marks the gap" in wisp("add-context", "-k", "-t", "procname").stderr
    writer.do("fire 0")
    assert wisp.json("destroy")["gaps"] == 1
    assert [event["context"] for event in judge.events(tmp / "trace")
            if event["name"] == "syscall_entry_write"] == \
        [{"pid": writer.pid}, {"pid": writer.pid, "procname": "writer"}]


def test_a_kernel_event_fires_a_trigger(wisp):
    writer = Writer(wisp).do("fire 0")
    wisp("add-trigger", "--condition", "event-rule-matches", "--type", "syscall:entry", "--name",
         "write", "--filter", f"$ctx.pid == {writer.pid}", "--action", "notify")
    writer.do("fire 0").do("fire 0")
    wait_until(lambda: wisp.json("list-triggers")["triggers"][0]["fired"] == 2, "it has fired")


def test_kernel_rules_are_saved_and_loaded(wisp, tmp):
    wisp("create", "s", "--no-output")
    enable_both(wisp, Writer(wisp))
    wisp("enable-event", "-k", "sched_switch")
    wisp("enable-event", "-k", "--userspace-probe=elf:/bin/bash:main", "shell")
    before = wisp.json("status")
    wisp("save")
    wisp("load", "--force")
    after = wisp.json("status")
    assert [after[key] for key in ("channels", "trackers")] == \
        [before[key] for key in ("channels", "trackers")]


def test_a_triggers_uprobe_may_have_a_relative_path(wisp):
    added = wisp.json("add-trigger", "--condition", "event-rule-matches", "--type", "uprobe",
                      "--location", "./writer:main", "--action", "notify", cwd=WRITER.parent)
    assert added["condition"]["rule"]["pattern"].startswith("/")


def test_a_trigger_on_one_side_of_system_calls_excludes_them_by_name(wisp):
    writer = Writer(wisp).do("fire 0")
    for excluded in ("write", "writev"):
        wisp("add-trigger", "--condition", "event-rule-matches", "--type", "syscall:entry",
             "--name", "write*", "--exclude-name", excluded, "--filter",
             f"$ctx.pid == {writer.pid}", "--action", "notify")
    writer.do("fire 0")
    wait_until(lambda: wisp.json("list-triggers")["triggers"][1]["fired"], "the second has fired")
    assert wisp.json("list-triggers")["triggers"][0]["fired"] == 0
