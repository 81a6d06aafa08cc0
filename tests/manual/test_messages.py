"""Where a newcomer stumbles, wisp says what to do."""
import os
import re
import subprocess

import pytest

from harness import WISP, program
from read.made import MadeTrace
from writers import as_root, begin, public_copy


def said_on_a_terminal(wisp, *arguments):
    terminal, other_end = os.openpty()
    subprocess.run([WISP, *arguments], env=wisp.env, stderr=other_end, check=True)
    os.write(other_end, b".")
    said = b""
    while not said.endswith(b"."):
        said += os.read(terminal, 4096)
    os.close(terminal)
    os.close(other_end)
    return said.decode()


@pytest.mark.parametrize("options, report", [
    ("--with malloc", "memory"), ("--for locks,memory", "locks"),
    ("--for agg --with malloc", "summary")])
def test_record_names_the_report_that_fits(wisp, options, report):
    said = wisp("record", *options.split(), "--", "sort", "/etc/passwd").stderr
    command = re.search(r"next: wisp (report (\w+) \S+),", said)
    assert command[2] == report
    wisp(*command[1].split())


def test_view_says_why_it_prints_nothing(wisp):
    begin(wisp)
    assert "holds no events yet; --follow" in said_on_a_terminal(wisp, "view")
    wisp("emit", "a:b", "x=1")
    wisp("destroy")
    assert "no event was picked" in said_on_a_terminal(wisp, "view", "--filter", "x == 2")
    assert wisp("view", "--filter", "x == 2").stderr == ""


def test_a_trace_in_the_place_of_a_report_is_put_right(wisp):
    assert "'wisp report summary ./trace'" in wisp.refuses("report", "./trace")
    assert "'wisp report summary home'" in wisp.refuses("report", "home", cwd=wisp.home.parent)


def test_a_value_that_is_taken_for_the_command_is_put_right(wisp):
    assert "--OPTION=99" in wisp("record", "--profile", "99", "--", "true", status=127).stderr


@pytest.mark.parametrize("option, value", [("--profile", "99"), ("--counters", "100ms")])
def test_a_value_that_is_taken_for_an_event_is_put_right(wisp, option, value):
    wisp("create", "s")
    assert f"{option}={value}" in wisp.refuses("enable-event", option, value)
    assert not wisp.json("status")["channels"]


def test_a_bare_word_in_a_filter_is_put_right(wisp):
    said = wisp("record", "-u", "a:b", "--filter", "item == tea", "--", WISP, "emit", "a:b",
                "item=tea").stderr
    assert "double quotes" in said


def test_a_report_does_not_only_advise_what_was_just_done(wisp):
    wisp("record", "--for", "calltime", "--", "true")
    assert "-finstrument-functions" in wisp.refuses("report", "calltime")


@as_root
def test_a_trace_made_with_sudo_says_how_to_read_it(wisp, tmp):
    wisp("record", "-u", "*", "-o", tmp / "trace", "--", program("writer"), 1)
    said = wisp.run(public_copy(tmp) / "bin/wisp", "view", tmp / "trace", status=1, user=61003,
                    group=61003, extra_groups=(), cwd="/").stderr
    assert "read it as whoever recorded it" in said


def test_help_lists_each_group_of_commands_in_order(wisp):
    groups = [re.findall(r"^  ([a-z][\w-]*)  ", group, re.M)
              for group in wisp("help").stdout.split("\n\n")]
    assert max(map(len, groups)) > 20 and all(names == sorted(names) for names in groups)


def test_the_page_does_not_lead_with_the_state_dump(wisp, tmp):
    made = MadeTrace(tmp / "trace")
    for time, event in enumerate(["lttng_statedump_start"] * 3 + ["shop:order"] * 2):
        made(time + 1, event)
    wisp("report", "summary", made.flush(), "-o", tmp / "page.html")
    assert "5 events; 2 of them are shop:order." in (tmp / "page.html").read_text()


def test_listening_for_a_misspelt_trigger_says_so(wisp):
    wisp("add-trigger", "--name", "slow", "--condition", "manual", "--action", "notify")
    assert "did you mean 'slow'" in wisp("listen", "slwo", "--count", "0").stderr
    assert "warning" not in wisp("listen", "slow", "--count", "0").stderr


@as_root
def test_doctor_tells_a_user_whether_profiles_work(wisp, tmp):
    def as_user(*arguments):
        return wisp.run(tmp / "bin/wisp", *arguments, status=None, user=61003, group=61003,
                        extra_groups=(), cwd="/")

    public_copy(tmp)
    os.chown(wisp.home, 61003, 61003)
    works = as_user("record", "--profile", "--", "true").returncode == 0
    as_user("daemon", "stop")
    assert ("no profiles" not in as_user("doctor").stdout) == works


def test_watch_leaves_the_last_trace_to_be_viewed(wisp):
    wisp("record", "-u", "*", "--", WISP, "emit", "kept:event")
    wisp("watch", "agg", "--", "true")
    assert "kept:event" in wisp("view").stdout
