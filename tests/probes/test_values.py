"""A probe's value is right, or the event says that it is missing."""
import grp
import re
import shutil

import pytest

from harness import BUILD, WISP, run
from .tracing import CUT, NOBODY, Recording, as_root, record

pytestmark = as_root
FIELDS = "(number=*arg0,text=*(arg0+8):str,plain=arg1)"
WHOLE = {"number": 42, "text": "secret", "plain": 5, "unreadable": 0}
WITHHELD = {"number": 0, "text": "(unreadable)", "plain": 0, "unreadable": 3}


def test_reads_that_fail_are_counted(wisp, compiled):
    program = compiled("keeper.c")
    got = record(wisp, "-e", f"uprobe:{program}:keep{FIELDS}",
                 "-e", f"usdt:{program}:keeper:kept(text=*(arg0+8):str)", "--", program, "bad")
    assert got.fields("uprobe:keep") == [
        WHOLE, {"number": 0, "text": "(null)", "plain": 6, "unreadable": 0},
        {"number": 0, "text": "(unreadable)", "plain": 7, "unreadable": 2}]
    assert got.values("keeper:kept", "text") == ["secret", "(null)", "(unreadable)"]


def test_a_hit_that_cannot_say_so_is_counted_as_lost(wisp, compiled):
    program = compiled("keeper.c")
    got = record(wisp, "-e", f"uprobe:{program}:keep(unreadable=*arg0)", "--", program, "bad")
    assert (got.values("uprobe:keep", "unreadable"), got.lost) == ([42, 0], 1)


def test_an_argument_is_refused_where_it_may_be_gone(wisp, compiled):
    program = compiled("leaver.c")
    listing = run("objdump", "--disassemble=outermost", "--no-show-raw-insn", program).stdout
    first, second = (int(word, 16) for word in re.findall(r"^ +(\w+):\t", listing, re.M)[:2])
    place = f"uprobe:{program}:outermost+{second - first}"
    assert "'arg0' may be overwritten" in wisp.refuses("list", "-e", f"{place}(arg0)")
    assert wisp("list", "-e", f"{place}(arg1)").stdout
    assert "may be overwritten" in wisp.refuses("list", "-e", f"uprobe:{program}:split.cold(arg0)")


def test_a_daemon_in_a_container_hears_the_containers_inside_it(wisp, compiled, tmp):
    program = compiled("keeper.c")
    wisp.run("unshare", "--pid", "--fork", "--mount-proc", "sh", "-c",
             f"{WISP} record -o {tmp}/trace -e 'uprobe:{program}:keep(arg1)' -- "
             f"sh -c '{program}; unshare --pid --fork {program}'; {WISP} daemon stop")
    outer, inner = Recording(wisp, tmp / "trace", "").events("uprobe:keep")
    assert inner["context"]["vpid"] == inner["context"]["vtid"] > outer["context"]["vpid"] > 1


class Member:
    """A user of the group `tracing`, with a folder of their own, and root's daemon."""

    def __init__(self, wisp, tmp):
        run("cp", "-r", BUILD / "bin", BUILD / "lib", tmp)
        self.wisp, self.folder = wisp, tmp / "member"
        self.folder.mkdir()
        shutil.chown(self.folder, 65534)
        self.command = (*NOBODY[:-1], "--groups=tracing", tmp / "bin/wisp")
        wisp("daemon", "start")
        wisp.home.chmod(0o755)

    def __call__(self, *arguments, **options):
        return self.wisp.run(*self.command, *arguments, **options)

    def record(self, rules, commands):
        self("create", "members", "-o", self.folder / "trace")
        for rule in rules:
            self("enable-event", "-s", "members", *rule)
        self("add-context", "-s", "members", "-k", "-t", "callstack-user")
        self("start", "members")
        for command in commands:
            run(*command)
        self("destroy", "members")
        return Recording(self.wisp, self.folder / "trace", "")


@pytest.fixture
def member(wisp, tmp):
    if "tracing" not in {group.gr_name for group in grp.getgrall()}:
        pytest.skip("there is no group 'tracing'")
    return Member(wisp, tmp)


def test_a_member_gets_values_only_from_processes_that_they_could_debug(member, compiled, tmp):
    program = shutil.copy(compiled("keeper.c"), tmp)
    others = [(program,), ("setpriv", "--reuid=1", program), (*NOBODY, program, "private"),
              ("setpriv", "--ruid=65534", program),
              (*NOBODY, "--inh-caps=+net_raw", "--ambient-caps=+net_raw", program)]
    got = member.record([("-e", f"uprobe:{program}:keep{FIELDS}"),
                         ("-e", f"usdt:{program}:keeper:kept{FIELDS}"),
                         ("-e", f"uretprobe:{program}:keep", "--filter", "retval == 5")],
                        [(*NOBODY, program), *others])
    for name in ("uprobe:keep", "keeper:kept"):
        assert got.fields(name) == [WHOLE] + [WITHHELD] * len(others)
        own, *foreign = got.events(name)
        assert got.names(own)[:2] == ["keep", "main"]
        assert all(event["context"]["callstack_user"][1:] == [CUT] for event in foreign)
    assert got.fields("uretprobe:keep") == [{"retval": 5, "unreadable": 0}]


def test_a_member_cannot_copy_what_roots_probes_have_read(wisp, member, compiled, tmp):
    program = compiled("keeper.c")
    wisp("create", "roots", "--snapshot", "-o", tmp / "roots")
    wisp("enable-event", "-e", f"uprobe:{program}:keep{FIELDS}")
    wisp("start")
    run(program)
    refusal = member("snapshot", "record", "-s", "roots", member.folder / "copy", status=1).stderr
    assert "who alone may say where its snapshots go" in refusal
    assert not list(member.folder.rglob("metadata"))
    member("snapshot", "record", "-s", "roots")
    assert Recording(wisp, tmp / "roots", "").fields("uprobe:keep") == [WHOLE]
