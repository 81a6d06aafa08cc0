"""The module, and the way without it, on arm64. Tests that name no machine are the host's own."""
import judge
from harness import run
from kernel.test_syscalls import (  # noqa: F401
    test_filters_see_strings_and_contexts, test_pointers_are_decoded_and_faults_are_marked)
from kernel.test_kprobes import test_a_sleep_gives_one_entry_and_one_return  # noqa: F401
from kernel.test_tracepoints import test_an_overwritten_ring_keeps_an_unbroken_tail  # noqa: F401
from kernel.tracing import CALLS, discarded, fields


def test_the_clock_is_the_counter_and_keeps_the_time_of_day(module):
    done = module.sh("date +%s%N; wisp record -o trace --syscall=sync -- sync; date +%s%N")
    before, after = map(int, done.stdout.split())
    entry, leaving = (message for message in judge.messages(module.folder / "trace")
                      if message.event.name.startswith("syscall_"))
    assert entry.default_clock_snapshot.clock_class.frequency == 62_500_000, "QEMU's counter"
    assert before < judge.as_viewed(entry)["time"] < judge.as_viewed(leaving)["time"] < after


def test_a_programs_probe_sorts_between_two_calls(every):
    """libc makes getpgrp() of getpgid."""
    events = every.record(f"-u 'calls:*' --syscall=getppid,getpgid -- {CALLS} interleave 500")
    names = [event["name"] for event in events]
    assert len(names) == 5 * 500
    assert {tuple(names[at:at + 5]) for at in range(0, len(names), 5)} == {(
        "syscall_entry_getppid", "syscall_exit_getppid", "calls:between",
        "syscall_entry_getpgid", "syscall_exit_getpgid")}


def test_a_kprobe_follows_pointers(module):
    events = module.record("-e 'kprobe:do_sys_openat2(path=arg1:str,flags=*arg2:x32)' "
                           "-- sh -c 'echo >/tmp/made'")
    assert fields(events, "kprobe:do_sys_openat2")[-1] == {
        "path": "/tmp/made", "flags": 0o401101, "unreadable": 0}


def test_a_sleeper_is_switched_out_and_in(every):
    every.record("-k sched_switch -- sleep 0.1")
    switches = fields(judge.events(every.folder / "trace"), "sched_switch")
    asleep = next(number for number, switch in enumerate(switches)
                  if (switch["prev_comm"], switch["prev_state"]) == ("sleep", 1))
    assert switches[asleep]["prev_tid"] in [switch["next_tid"] for switch in switches[asleep:]]


def test_tiny_rings_account_for_every_call(module):
    events = module.session("""
        wisp enable-channel -k small --subbuf-size 4k --num-subbuf 2
        wisp enable-event -k -c small --syscall getppid
    """, f"{CALLS} flood 5000")
    assert events and len(events) + discarded(module.folder / "trace") == 4 * 5000 * 2


def test_a_32_bit_caller_is_told_apart(every):
    (every.folder / "old.s").write_text("""
        .globl _start
        _start: mov r7, #12; adr r0, path; svc 0    @ chdir
                mov r7, #1; mov r0, #0; svc 0       @ exit
        path:   .asciz "/nowhere"
    """)
    run("sh", "-c", "arm-linux-gnueabihf-as -o old.o old.s && "
        "arm-linux-gnueabihf-ld -z max-page-size=65536 -o old old.o", cwd=every.folder)
    entry, leaving = every.record("--syscall=chdir -- ./old")
    assert (entry["name"], leaving["fields"]) == ("compat_syscall_entry_chdir", {"ret": -2})
    assert every.way == "perf" or entry["fields"]["filename"] == "/nowhere"
