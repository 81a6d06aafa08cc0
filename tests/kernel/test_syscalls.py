import os
import re

import pytest

from harness import program, run
from kernel.tracing import CALLS, fields, named

EXITS = program("kernel_exits")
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


def test_calls_and_paths_equal_straces(at_the_hit):
    # One run under both, since the number of some calls depends on where memory happens to lie.
    commands = ["tar cf /tmp/out.tar /usr/include/netinet", "ls -lR /usr/include/netinet",
                "memcached -V"]
    script = "; ".join(f"strace -s 4096 -o {number}.log {command}"
                       for number, command in enumerate(commands))
    events = at_the_hit.record(f"--syscall -- sh -c '{script}' >/dev/null")
    for number, command in enumerate(commands):
        first, = (event for event in named(events, "syscall_entry_execve")
                  if event["fields"]["argv"] == command.split())
        ours = calls_of(event for event in events[events.index(first):]
                        if event["context"]["tid"] == first["context"]["tid"])
        theirs = re.findall(r'^(\w+)\((?:[^"\n]*"([^"\n]*)")?',
                            (at_the_hit.folder / f"{number}.log").read_text(), re.M)
        assert [name for name, _ in ours] == [name for name, _ in theirs]
        paths = [(path, shown) for (_, path), (_, shown) in zip(ours, theirs) if path is not None]
        assert len(paths) > 5
        assert [path for path, _ in paths] == [shown for _, shown in paths]


def test_pointers_are_decoded_and_faults_are_marked(at_the_hit):
    events = at_the_hit.record(f"--syscall -- {CALLS} pointers")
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


def test_structures_are_decoded_and_a_fault_is_no_zero(at_the_hit):
    events = at_the_hit.record("--syscall=openat2,clone3,nanosleep,clock_nanosleep "
                               f"-- {CALLS} structures")
    members = ("flags", "mode", "resolve", "tv_sec", "tv_nsec")
    how, unknown = (os.O_WRONLY | os.O_CREAT, 0o640, 4), (2**64 - 1,) * 3
    assert [(event["name"].removeprefix("syscall_"),
             *(value for name, value in event["fields"].items() if name in members))
            for event in events if "_exit_" not in event["name"]] == [
        ("entry_openat2", *how), ("entry_openat2", *unknown), ("late_openat2", *how),
        ("entry_openat2", *unknown), ("entry_clone3", 0x10000), ("entry_nanosleep", -1, -1),
        ("late_nanosleep", 0, 1234), ("entry_clock_nanosleep", 1, 1, 2)]
    assert list(events[0]["fields"]) == "dfd filename how flags mode resolve usize".split()


def test_an_address_that_a_call_returns_is_decoded(at_the_hit):
    events = at_the_hit.record("--syscall=accept,accept4,getpeername,getsockname,recvfrom "
                               f"-- {CALLS} peers >ports")
    server, client = map(int, (at_the_hit.folder / "ports").read_text().split())
    assert [(event["name"].removeprefix("syscall_exit_"), event["fields"]["ret"] >= 0,
             event["fields"]["family"], event["fields"]["address"], event["fields"]["port"])
            for event in events if "ret" in event["fields"]] == [
        ("getsockname", True, 2, "127.0.0.1", server), ("accept4", True, 2, "127.0.0.1", client),
        ("accept", False, 0, "", 0), ("accept", True, 0, "", 0),
        ("getpeername", True, 2, "127.0.0.1", server), ("recvfrom", True, 2, "127.0.0.1", server)]


def peers_in(events):
    return [(call["family"], call["port"], call["address"])
            for call in (event["fields"] for event in events) if "ret" in call]


def test_nothing_is_read_past_a_short_buffer_for_an_address(at_the_hit):
    # Exits alone, which must not depend on their entries being recorded.
    events = at_the_hit.record("-k syscall_exit_accept4,syscall_exit_recvfrom "
                               "-k 'syscall_exit_get*name' "
                               f"-- sh -c 'cd /tmp; exec {EXITS} short' >port")
    port = int((at_the_hit.folder / "port").read_text())
    assert peers_in(events)[-6:] == [(2, 0, "..."), (0, 0, "..."), (2, port, "..."),
                                     (2, port, "127.0.0.1"), (2, port, "..."), (1, 0, "wisp...")]


def test_the_address_of_a_call_that_began_before_the_recording_is_unknown(at_the_hit):
    events = at_the_hit.session(f"""
        {EXITS} serve >port & server=$!
        until grep -q '^288 ' /proc/$server/syscall; do sleep 0.01; done
        wisp enable-event -k --syscall accept4 --filter '$ctx.tid == '$server
    """, """for _ in 1 2; do bash -c ": </dev/tcp/127.0.0.1/$(cat port)"; done; wait $server""")
    first, second = peers_in(events)
    assert first == (0, 0, "(unknown)") and second[::2] == (2, "127.0.0.1")


@pytest.mark.parametrize("calls", ["execveat", "execve", "rt_sigreturn", "unknown",
                                   "execve,execveat,rt_sigreturn,unknown"])
def test_an_exit_is_named_as_its_entry(every, calls):
    events = every.record(f"--syscall={calls} -- {EXITS} renumber")
    made = ["execve", *["rt_sigreturn"] * 3, "unknown", "execveat", "execveat"]
    assert [event["name"] for event in events if "_late_" not in event["name"]] == [
        f"syscall_{end}_{call}" for call in made if call in calls.split(",")
        for end in ("entry", "exit")]


def test_a_pointer_into_the_kernel_is_not_followed(at_the_hit):
    address = at_the_hit.sh("grep -m1 ' linux_banner$' /proc/kallsyms").stdout.split()[0]
    events = at_the_hit.record(f"--syscall=openat,execve,connect -- {CALLS} stray 0x{address}")
    assert fields(events, "syscall_entry_openat")[-1]["filename"] == "(fault)"
    assert fields(events, "syscall_entry_execve")[-1]["argv"] == ["(fault)"]
    assert [(call["family"], call["address"])
            for call in fields(events, "syscall_entry_connect")] == [(0, "(fault)")]


def assemble(tracing, name, bits, source):
    (tracing.folder / f"{name}.s").write_text(f".globl _start\n{source}\n")
    run("gcc", f"-m{bits}", "-nostdlib", "-static", "-o", name, f"{name}.s", cwd=tracing.folder)


def assemble_mixed(tracing, rounds):
    """getpid in both widths by turns. In the other width, their numbers are mkdir and writev."""
    assemble(tracing, "mixed", 64, f"""
        _start: mov ${rounds}, %r12d
        again:  mov $39, %eax; syscall
                mov $20, %eax; int $0x80
                dec %r12d; jnz again
                mov $60, %eax; mov $0, %edi; syscall    # exit
    """)


FIND_DAEMON = """wisp daemon start
    daemon=$(wisp daemon status --json | grep -o '"pid": *[0-9]*' | tr -dc 0-9)"""
MIXED_CALLS = "getpid,mkdir,writev"
MIXED_ROUND = ["syscall_entry_getpid", "syscall_exit_getpid",
               "compat_syscall_entry_getpid", "compat_syscall_exit_getpid"]


def test_a_32_bit_caller_is_told_apart(every):
    assemble(every, "old", 32, """
        _start: mov $12, %eax; mov $path, %ebx; int $0x80    # chdir
                mov $1, %eax; mov $0, %ebx; int $0x80        # exit
        path:   .asciz "/nowhere"
    """)
    events = every.record("--syscall=chdir,brk -- ./old")
    assert [event["name"] for event in events] == ["compat_syscall_entry_chdir",
                                                   "compat_syscall_exit_chdir"]
    assert events[1]["fields"] == {"ret": -2}
    # Through perf it is an address, which nobody can take for a path.
    path = events[0]["fields"]["filename"]
    assert isinstance(path, int) if every.way == "perf" else path == "/nowhere"


@pytest.mark.parametrize("with_a_path", [False, True])
def test_the_width_follows_execve(every, with_a_path):
    assemble(every, "old", 32, """
        _start: mov $20, %eax; int $0x80    # getpid
                mov $11, %eax; mov $path, %ebx; lea 4(%esp), %ecx; mov $0, %edx; int $0x80
        path:   .asciz "./mixed"
    """)
    assemble_mixed(every, 1)
    events = every.record(f"--syscall=getpid{',execve' * with_a_path} -- ./old")
    names = [event["name"] for event in events if "_late_" not in event["name"]]
    execve = ["syscall_entry_execve", "syscall_exit_execve"] * with_a_path
    assert names == [*execve, *MIXED_ROUND[2:], *(f"compat_{name}" for name in execve),
                     *MIXED_ROUND]


EXIT = {32: "_start: mov $1, %eax; mov $0, %ebx; int $0x80",
        64: "_start: mov $60, %eax; mov $0, %edi; syscall"}


@pytest.mark.parametrize("bits", [32, 64])
def test_an_execveat_gets_its_late_entry(at_the_hit, bits):
    assemble(at_the_hit, "next", bits, EXIT[bits])
    events = at_the_hit.record(f"--syscall=execveat -- {CALLS} exec next")
    assert [event["name"].split("_")[1] for event in events] == ["entry", "late", "exit"] * 2
    assert [(call["fd"], call["filename"], call["argv"], call["flags"])
            for call in fields(events, "syscall_late_execveat")] == [
        (9, "no-such", ["next"], 0), (9, "/dev/fd/9/next", ["name", "cold"], 0x100)]


@pytest.mark.parametrize("bits", [32, 64])
def test_the_exec_of_a_32_bit_caller_gets_its_late_entry(at_the_hit, bits):
    assemble(at_the_hit, "next", bits, EXIT[bits])
    assemble(at_the_hit, "old", 32, """
        _start: mov $11, %eax; mov $path, %ebx; mov $list, %ecx; mov $0, %edx; int $0x80
        .data;  .fill 1 << 17
        list:   .long path, word, 0
        path:   .asciz "./next"
        word:   .asciz "word"
                .fill 1 << 17
    """)
    late, = fields(at_the_hit.record("--syscall=execve -- ./old"), "compat_syscall_late_execve")
    assert (late["filename"], late["argv"]) == ("./next", ["./next", "word"])


@pytest.mark.parametrize("options", ["", "--stacks", "-t perf:cpu:page-faults"])
def test_int_0x80_in_a_64_bit_program_is_a_32_bit_call(no_module, options):
    assemble_mixed(no_module, 3)
    events = no_module.record(f"--syscall=getpid,writev {options} -- ./mixed")
    assert [event["name"] for event in events if "syscall" in event["name"]] == MIXED_ROUND * 3


def test_a_32_bit_call_that_began_before_the_recording_ends_as_one(every):
    assemble(every, "old", 32, """
        _start: mov $3, %eax; mov $0, %ebx; mov %esp, %ecx; mov $1, %edx; int $0x80    # read
                mov $1, %eax; int $0x80                                                # exit
    """)
    events = every.session("""
        mkfifo /tmp/pipe$$; exec 3<>/tmp/pipe$$; ./old <&3 & old=$!
        until grep -q '^3 0x0 .* 0x1 ' /proc/$old/syscall; do sleep 0.01; done
        wisp enable-event -k --syscall read,close,chdir --filter '$ctx.tid == '$old
    """, "taskset -p 2 $old; echo >&3; wait $old")
    assert [(event["name"], event["fields"]) for event in events] == [
        ("compat_syscall_exit_read", {"ret": 1})]


def test_a_flight_recorder_keeps_the_newest_calls_without_the_daemon(at_the_hit):
    at_the_hit.sh(f"""
        {FIND_DAEMON}
        wisp record --snapshot -o flight --subbuf-size 4k --num-subbuf 4 --syscall=close -- \\
            taskset 1 sh -c "kill -STOP $daemon; {CALLS} close 5000; kill -CONT $daemon"
        mv flight/* trace
    """)
    on_first = [event for event in at_the_hit.events() if event["cpu"] == 0]
    closed = [call["fd"] for call in fields(on_first, "syscall_entry_close")]
    assert 100 < len(closed) < 5000 and closed == list(range(6000 - len(closed), 6000))


def test_no_call_takes_the_wrong_width_when_records_are_lost(no_module):
    assemble_mixed(no_module, 10000)
    no_module.sh(f"""
        {FIND_DAEMON}
        wisp record -o trace --subbuf-size 64k --num-subbuf 4 --syscall={MIXED_CALLS} \\
            --filter '$ctx.procname == "mixed"' -- \\
            sh -c "kill -STOP $daemon; ./mixed; kill -CONT $daemon; ./mixed"
    """)
    events = no_module.events()
    assert {event["name"] for event in events} == set(MIXED_ROUND)
    assert no_module.lost() > 0 and len(events) + no_module.lost() >= 2 * 10000 * len(MIXED_ROUND)


def test_no_call_takes_the_wrong_width_on_a_cpu_that_came_back(no_module):
    assemble_mixed(no_module, 10)
    online = "/sys/devices/system/cpu/cpu1/online"
    no_module.sh(f"""
        {FIND_DAEMON}
        wisp record -o trace --syscall={MIXED_CALLS} --filter '$ctx.procname == "mixed"' -- sh -c "
            kill -STOP $daemon; echo 0 >{online}; echo 1 >{online}; taskset 2 ./mixed
            kill -CONT $daemon; taskset 1 ./mixed"
    """)
    assert {event["name"] for event in no_module.events()} == set(MIXED_ROUND)


def test_filters_see_strings_and_contexts(at_the_hit):
    events = at_the_hit.record(
        """--syscall=openat --filter 'filename == "/etc/p*" && $ctx.procname == "cat"' """
        "-- sh -c 'cat /etc/passwd /etc/group; head /etc/passwd' >/dev/null")
    assert [(event["context"]["procname"], event["fields"]["filename"])
            for event in events] == [("cat", "/etc/passwd")]


@pytest.mark.parametrize("clock", ["", "--clock monotonic"])
def test_a_programs_probe_sorts_between_two_calls(every, clock):
    events = every.record(f"{clock} -u 'calls:*' --syscall=getppid,getpgrp -- "
                          f"{program('kernel_calls')} interleave 2000")
    assert [event["name"] for event in events] == [
        "syscall_entry_getppid", "syscall_exit_getppid", "calls:between",
        "syscall_entry_getpgrp", "syscall_exit_getpgrp"] * 2000


def test_a_filter_may_compare_a_long_string_many_times(at_the_hit):
    tests = " || ".join(f'filename == "a{number}*b"' for number in range(12))
    events = at_the_hit.record(f"""--syscall=chdir --filter '{tests} || filename == "z*z"' -- """
                               f"env -C {'z' * 3000} true || :")
    assert fields(events, "syscall_entry_chdir") == [{"filename": "z" * 3000}]


def test_a_floating_point_number_in_a_filter_is_refused(every):
    assert "floating-point" in every.refuses("record --syscall --filter 'ret > 0.5' -- true")


@pytest.mark.parametrize("clock", ["cycles", "monotonic"])
def test_a_daemon_in_a_time_namespace_gives_the_time_of_day(every, clock):
    done = every.sh(f"""export WISP_HOME=/tmp/ahead; mkdir -p $WISP_HOME; date +%s%N
        unshare -Tf --monotonic=1000 wisp record --clock {clock} -o trace --syscall=sync -- sync
        date +%s%N; wisp daemon stop >&2""")
    before, after = map(int, done.stdout.split())
    entry, leaving = every.events()
    assert before < entry["time"] < leaving["time"] < after
