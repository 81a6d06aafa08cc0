"""Under `wisp record`, a program's events name one thread, whatever container it is in."""
import os
from pathlib import Path

import pytest

import judge
from harness import WISP
from writers import as_root

pytestmark = as_root
CONTAINED = ("unshare", "--pid", "--fork")


def namespace_of(pid):
    return os.stat(f"/proc/{pid}/ns/pid").st_ino


def last_descendant(pid):
    children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    return last_descendant(max(map(int, children))) if children else pid


def record(wisp, trace, *arguments):
    """The identities in the trace, and the lodger's namespace and pid as seen from here."""
    recorder = wisp.spawn(WISP, "record", "-u", "lodger:*", "-o", trace, *arguments,
                          "fire", 1, "wait")
    recorder.stdout.readline()
    command, = (child for child in
                Path(f"/proc/{recorder.pid}/task/{recorder.pid}/children").read_text().split()
                if "witness" not in Path(f"/proc/{child}/comm").read_text())
    lodger = last_descendant(int(command))
    namespace = namespace_of(lodger)
    recorder.communicate("\n")
    return [tuple(event["context"][name] for name in ("pid_ns", "vpid", "vtid"))
            for event in judge.events(trace) if event["name"] == "lodger:step"], namespace, lodger


@pytest.mark.parametrize("static", [False, True])
def test_a_program_names_its_own_namespace(wisp, build, tmp, static):
    lodger = build(static=static, link="archive" if static else None)
    found, namespace, _ = record(wisp, tmp / "trace", "--", *CONTAINED, lodger)
    assert found == [(namespace, 1, 1)] and namespace != namespace_of("self")


def test_a_child_does_not_keep_the_namespace_that_its_parent_had_read(wisp, tmp):
    wisp("record", "--with", "malloc", "-o", tmp / "trace", "--", *CONTAINED, "ls", "/")
    seen = {(event["context"]["pid_ns"], event["context"]["vpid"])
            for event in judge.events(tmp / "trace") if event["name"].startswith("libc:")}
    assert {(namespace == namespace_of("self"), pid == 1) for namespace, pid in seen} == \
        {(True, False), (False, True)}


@pytest.mark.parametrize("static", [False, True], ids=["stacks", "static"])
def test_a_breakpoint_gives_the_daemons_ids_and_namespace(wisp, build, tmp, static):
    found, _, pid = record(wisp, tmp / "trace", *["--stacks"] * (not static), "--",
                           build(static=static))
    assert found == [(namespace_of("self"), pid, pid)]
