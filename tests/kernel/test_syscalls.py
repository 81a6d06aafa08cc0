import re

import pytest

from harness import program, run
from kernel.tracing import CALLS, fields, named

PATH_FIELDS = ("filename", "pathname", "path")
STRACES_NAMES = {"newfstat": "fstat", "newstat": "stat", "newuname": "uname"}


def calls_of(events):
    """Each call's name and first path, with what a late entry adds."""
    calls = []
    for event in events:
        _, moment, name = event["name"].split("_", 2)
        path = next((event["fields"][field] for field in PATH_FIELDS if field in event["fields"]),
                    None)
        if moment == "late":
            calls.pop()
        if moment != "exit":
            calls.append((STRACES_NAMES.get(name, name), path))
    return calls


def test_calls_and_paths_equal_straces(either):
    # One run under both, since the number of some calls depends on where memory happens to lie.
    commands = ["tar cf /tmp/out.tar /usr/include/netinet", "ls -lR /usr/include/netinet",
                "memcached -V"]
    script = "; ".join(f"strace -s 4096 -o {number}.log {command}"
                       for number, command in enumerate(commands))
    events = either.record(f"--syscall -- sh -c '{script}' >/dev/null")
    for number, command in enumerate(commands):
        first, = (event for event in named(events, "syscall_entry_execve")
                  if event["fields"]["argv"] == command.split())
        ours = calls_of(event for event in events[events.index(first):]
                        if event["context"]["tid"] == first["context"]["tid"])
        theirs = re.findall(r'^(\w+)\((?:[^"\n]*"([^"\n]*)")?',
                            (either.folder / f"{number}.log").read_text(), re.M)
        assert [name for name, _ in ours] == [name for name, _ in theirs]
        paths = [(path, shown) for (_, path), (_, shown) in zip(ours, theirs) if path is not None]
        assert len(paths) > 5
        assert [path for path, _ in paths] == [shown for _, shown in paths]


def test_pointers_are_decoded_and_faults_are_marked(either):
    events = either.record(f"--syscall -- {CALLS} pointers")
    opens = [(event["name"], event["fields"]["filename"]) for event in events
             if event["name"] in ("syscall_entry_openat", "syscall_late_openat")]
    start = opens.index(("syscall_entry_openat", "/warm/path"))
    assert opens[start + 1:start + 5] == [
        ("syscall_entry_openat", "(fault)"), ("syscall_late_openat", "/cold/path"),
        ("syscall_entry_openat", "x" * 4092 + "..."), ("syscall_entry_openat", "(null)")]
    assert [(call["fd"], call["family"], call["port"], call["address"])
            for call in fields(events, "syscall_entry_connect")] == [
        (-1, 2, 9, "127.0.0.1"), (-1, 10, 4242, "::1"), (-1, 1, 0, "/no/such/socket")]
    assert fields(events, "syscall_exit_connect") == [{"ret": -9}] * 3
    unknown, = fields(events, "syscall_entry_unknown")
    assert (unknown["id"], unknown["args"][:3]) == (500, [1, 2, 3])
    assert events[0]["name"] == "syscall_entry_execve"
    assert fields(events, "syscall_entry_execve")[-1]["argv"][1:] == ["two words", "", "(fault)"]
    assert [(call["filename"], call["argv"]) for call in fields(events, "syscall_late_execve")] == [
        ("/no/such", ["such"]), ("/bin/true", ["true", "two words", "", "cold"])]


def test_a_32_bit_caller_is_told_apart(either):
    (either.folder / "old.s").write_text("""
        .globl _start
        _start: mov $12, %eax; mov $path, %ebx; int $0x80    # chdir
                mov $1, %eax; mov $0, %ebx; int $0x80        # exit
        path:   .asciz "/nowhere"
    """)
    run("gcc", "-m32", "-nostdlib", "-static", "-o", "old", "old.s", cwd=either.folder)
    events = either.record("--syscall=chdir,brk -- ./old")
    assert [event["name"] for event in events] == ["compat_syscall_entry_chdir",
                                                   "compat_syscall_exit_chdir"]
    assert events[1]["fields"] == {"ret": -2}
    # Without the module it is an address, which nobody can take for a path.
    path = events[0]["fields"]["filename"]
    assert path == "/nowhere" if either.way == "module" else isinstance(path, int)


def test_filters_see_strings_and_contexts(either):
    events = either.record(
        """--syscall=openat --filter 'filename == "/etc/p*" && $ctx.procname == "cat"' """
        "-- sh -c 'cat /etc/passwd /etc/group; head /etc/passwd' >/dev/null")
    assert [(event["context"]["procname"], event["fields"]["filename"])
            for event in events] == [("cat", "/etc/passwd")]


@pytest.mark.parametrize("clock", ["", "--clock monotonic"])
def test_a_programs_probe_sorts_between_two_calls(either, clock):
    events = either.record(f"{clock} -u 'calls:*' --syscall=getppid,getpgrp -- "
                           f"{program('kernel_calls')} interleave 2000")
    assert [event["name"] for event in events] == [
        "syscall_entry_getppid", "syscall_exit_getppid", "calls:between",
        "syscall_entry_getpgrp", "syscall_exit_getpgrp"] * 2000
