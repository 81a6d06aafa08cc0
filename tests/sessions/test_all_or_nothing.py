"""A refused `load` changes nothing, and triggers that rotate in a circle come to rest."""
import os
import re
import signal

import pytest

from harness import run, wait_until
from writers import Writer, begin, numbers


def save(wisp, tmp, *names):
    for name in names:
        wisp("save", name, "-o", tmp / "saved")
    return [tmp / "saved" / f"{name}.lttng" for name in names]


def spoil(file):
    file.write_text(re.sub(r"<subbuffer_count>\d+", "<subbuffer_count>1024", re.sub(
        r"<subbuffer_size>\d+", f"<subbuffer_size>{1 << 30}", file.read_text())))


def test_a_refused_load_leaves_every_old_session_recording(wisp, tmp):
    traces = [begin(wisp, name=name) for name in "ab"]
    spoil(save(wisp, tmp, "a", "b")[1])
    writer = Writer(wisp).do("fire 2")
    assert re.search(r"b\.lttng.*over the limit",
                     wisp.refuses("load", "--force", "-i", tmp / "saved"))
    writer.do("fire 3")
    assert [(each["name"], each["active"]) for each in wisp.json("list")["sessions"]] == [
        ("a", True), ("b", True)]
    wisp("destroy", "--all")
    assert [len(numbers(wisp.events(trace))) for trace in traces] == [5, 5]


@pytest.mark.parametrize("refused", [False, True])
def test_a_session_that_never_ran_hands_its_folder_on_or_keeps_it(wisp, tmp, refused):
    wisp("create", "s", "-o", tmp / "trace")
    wisp("enable-event", "-u", "test:*")
    file, = save(wisp, tmp, "s")
    if refused:
        spoil(file)
    wisp("load", "--force", "-i", file, status=int(refused))
    wisp("start", "s")
    Writer(wisp).do("fire 2")
    wisp("destroy", "s")
    assert len(wisp.events(tmp / "trace")) == 2


def test_a_forced_load_finishes_the_old_trace_and_begins_another(wisp, tmp):
    trace = begin(wisp)
    file, = save(wisp, tmp, "s")
    writer = Writer(wisp).do("fire 2")
    assert f"goes to '{trace}-2'" in wisp("load", "--force", "-i", file).stderr
    writer.do("fire 3")
    wisp("destroy", "--all")
    assert (len(wisp.events(trace)), len(wisp.events(f"{trace}-2"))) == (2, 3)


@pytest.mark.parametrize("moment", ["starts", "finishes"])
@pytest.mark.parametrize("edges, chunks", [
    ("aa", [2, 0, 0]), ("aa aa aa", [2, 0, 0]), ("ab bc ca", [2, 1, 1]),
    ("ab ba ac ca bc cb", [2, 1, 1])])
def test_triggers_rotate_a_session_once_for_each_cause(wisp, moment, edges, chunks):
    for name in "abc":
        begin(wisp, name=name)
    for watched, rotated in edges.split():
        wisp("add-trigger", f"--condition=session-rotation-{moment}", "--session", watched,
             "--action=rotate-session", rotated)

    def rotations():
        return [len(each["chunks"]) for each in wisp.json("list")["sessions"]]

    for times in (1, 2):
        expected = [times * count for count in chunks]
        wisp("rotate", "a")
        wait_until(lambda: rotations() == expected, "the rotations")
        assert rotations() == expected, "each request lets the daemon's loop go round"


@pytest.mark.skipif(os.geteuid() != 0, reason="the kernel's events need root")
@pytest.mark.parametrize("rule", [("--type=syscall:entry", "--name=mkdirat"),
                                  ("--type=kernel", "--name=*kmem_cache_alloc")],
                         ids=["syscall", "tracepoint"])
def test_what_an_action_does_in_the_kernel_is_no_new_match(wisp, tmp, rule):
    begin(wisp, create=("--snapshot",))
    daemon = wisp.json("daemon", "status")["pid"]
    # An interrupt that lands on the daemon may allocate, and rightly matches.
    own = f"$ctx.pid == {daemon}" + " && !$ctx.interrupt" * ("--type=kernel" in rule)
    for name, whose in [("daemon", own), ("other", '$ctx.procname == "mk*"')]:
        wisp("add-trigger", "--name", name, "--condition=event-rule-matches", *rule, "--filter",
             whose, "--action=snapshot-session", "s")
    Writer(wisp).do("fire 1")
    (tmp / "mk").symlink_to("/usr/bin/python3")

    def fired():
        return {each["name"]: each["fired"] for each in wisp.json("list-triggers")["triggers"]}

    # The second match is noticed after the first one's snapshot has been taken.
    for _ in range(2):
        before = fired()["other"]
        run(tmp / "mk", "-Sc", f"import os; os.mkdir('{tmp}/new{before}', dir_fd=0)")
        wait_until(lambda: fired()["other"] > before, "another process's match")
    assert fired()["daemon"] == 0


@pytest.mark.skipif(os.geteuid() != 0, reason="the kernel's events need root")
def test_an_event_that_was_lost_before_the_filter_is_no_match(wisp):
    def call(count, pid):
        run("/usr/bin/python3", "-Sc", "import os, contextlib\n"
            f"for _ in range({count}):\n"
            f"    with contextlib.suppress(OSError): os.getsid({pid})")

    def fired():
        return wisp.json("list-triggers")["triggers"][0]["fired"]

    wisp("add-trigger", "--condition=event-rule-matches", "--type=syscall:entry", "--name=getsid",
         "--filter", "pid == 99999999", "--action=notify")
    daemon = wisp.json("daemon", "status")["pid"]
    os.kill(daemon, signal.SIGSTOP)
    try:
        call(200_000, 0)
    finally:
        os.kill(daemon, signal.SIGCONT)
    tries = []
    wait_until(lambda: (tries.append(call(1, 99999999)), fired())[1], "a true match")
    assert fired() <= len(tries)
