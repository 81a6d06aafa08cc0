import shutil

from harness import run
from kernel.tracing import CALLS, fields, named


def test_a_sleep_gives_one_entry_and_one_return(every):
    entry, leaving = every.record("-e 'kprobe:do_nanosleep(mode=arg1:s32)' "
                                  "-e 'kretprobe:do_nanosleep(ret=retval:s32)' -- sleep 1")
    assert (entry["name"], entry["fields"]) == ("kprobe:do_nanosleep", {"mode": 1})
    assert (leaving["name"], leaving["fields"]) == ("kretprobe:do_nanosleep", {"ret": 0})
    assert leaving["time"] - entry["time"] > 0.99e9


def test_a_probed_command_can_fork_and_only_its_family_is_recorded(every):
    every.sh(f"while :; do {CALLS} close 1; sleep 0.1; done & echo $! >other")
    events = every.record("-e 'kprobe:close_fd(fd=arg0:u32)' -e 'kprobe:__x64_sys_getpgrp' -- "
                          f"sh -c '{CALLS} interleave 3; sleep 0.5; {CALLS} interleave 2'")
    every.sh("kill $(cat other)")
    assert len(named(events, "kprobe:__x64_sys_getpgrp")) == 5
    assert {"fd": 1000} not in fields(events, "kprobe:close_fd")


def test_only_root_may_record_a_kprobes_values(module):
    member = "setpriv --reuid 1000 --regid 1000 --groups tracing wisp"
    done = module.sh(f"""
        wisp create roots --no-output; chmod 755 $WISP_HOME; install -d -o 1000 /tmp/members
        {member} create members -o /tmp/members
        {member} enable-event -s members -e 'kprobe:__x64_sys_sync(secret=*arg0)' || echo refused
        {member} enable-event -s members -e kprobe:__x64_sys_sync
        {member} start members; sync; {member} destroy members; cp -r /tmp/members trace
    """)
    assert "refused" in done.stdout.split()
    assert "only root may record values at '__x64_sys_sync'" in done.stderr
    assert [list(event["fields"]) for event in module.events()] == [["ip"]]


def test_arguments_are_followed_through_pointers(at_the_hit):
    events = at_the_hit.record(
        "-e 'kprobe:do_sys_openat2(user=arg1:str,flags=*arg2:x32,bad=**(arg2+8):u8)' "
        "-e 'kprobe:do_filp_open(kernel=*arg1:str)' -- sh -c 'echo >/tmp/made'")
    assert fields(events, "kprobe:do_sys_openat2")[-1] == {
        "user": "/tmp/made", "flags": 0o101101, "bad": 0, "unreadable": 1}
    assert fields(events, "kprobe:do_filp_open")[-1] == {"kernel": "/tmp/made"}


def test_a_wildcard_probes_each_function(at_the_hit):
    events = at_the_hit.record("-e 'kprobe:__x64_sys_getp*' -- sh -c true")
    assert {event["name"] for event in events} >= {"kprobe:__x64_sys_getpid",
                                                   "kprobe:__x64_sys_getppid"}
    listed = at_the_hit.sh("wisp list -e 'kprobe:__x64_sys_getp*'").stdout.split()
    assert {event["name"] for event in events} < set(listed)


def test_lttngs_options_name_their_events(at_the_hit):
    # A function starts with a call to ftrace, of 5 bytes, after a landing pad on some kernels.
    padded = "CONFIG_X86_KERNEL_IBT=y" in (at_the_hit.guest.kernel.headers / ".config").read_text()
    events = at_the_hit.session(f"""
        wisp enable-event -k start --probe __x64_sys_sync
        wisp enable-event -k inside --probe __x64_sys_sync+{5 + 4 * padded}
        wisp enable-event -k whole --function __x64_sys_sync
    """, "sync")
    assert sorted(event["name"] for event in events) == ["inside", "start", "whole_entry",
                                                         "whole_return"]
    assert fields(events, "whole_return")[0]["ip"] == fields(events, "start")[0]["ip"]


def test_missed_returns_count_as_lost(at_the_hit):
    # More sleepers at once than a kretprobe has room for.
    events = at_the_hit.session("wisp enable-event -e kretprobe:__x64_sys_pause",
                                f"{CALLS} crowd 600")
    assert at_the_hit.lost() > 0
    assert len(named(events, "kretprobe:__x64_sys_pause")) + at_the_hit.lost() == 600


def test_a_symbol_that_cannot_be_probed_says_why(at_the_hit):
    def why(symbol):
        return at_the_hit.refuses(f"record -e kprobe:{symbol} -- true")

    cloned = at_the_hit.sh(r"""awk '$2 == "t" && $3 ~ /^tcp.*\.(isra|constprop)\.0$/ {
        split($3, n, "."); cloned[n[1]] } { known[$3] }
        END { for (f in cloned) if (!(f in known)) print f }' \
        /proc/kallsyms""").stdout.split()[0]
    assert "is unknown to this kernel (did you mean 'do_nanosleep'?)" in why("do_nanoslep")
    assert f"'{cloned}' was inlined" in why(cloned)
    assert "'do_int3' is not allowed" in why("do_int3")
    assert "'jiffies' is data" in why("jiffies")


def test_an_inlined_function_is_told_from_an_unknown_one(module):
    # What the kernel's packages of headers and of debug information would bring, in small.
    headers = module.folder / "installed/source/include"
    headers.mkdir(parents=True)
    shutil.copy(next(module.guest.kernel.root.glob("usr/src/*/include/linux/list.h")), headers)
    (module.folder / "installed/build").mkdir()
    run("gcc", "-g", "-O2", "-shared", "-xc", "-", "-o", module.folder / "installed/build/vmlinux",
        input="static int halve(int n) { return n / 2; } int quarter(int n) { return halve(n); }")
    in_header, in_source, called = module.sh("""
        wisp record -o loaded --syscall=sync -- true 2>/dev/null
        mount --bind installed /lib/modules/$(uname -r)
        for name in list_is_singular halve WRITE_ONCE; do
            wisp record -e kprobe:$name -- true || :
        done
        umount /lib/modules/$(uname -r)
    """).stderr.splitlines()
    assert "'list_is_singular' was inlined into all its" in in_header and "list.h" in in_header
    assert "'halve' was inlined into all its callers" in in_source and "vmlinux" in in_source
    assert "'WRITE_ONCE' is unknown" in called


def test_a_probed_module_can_unload(at_the_hit):
    at_the_hit.sh("modprobe dummy numdummies=0")
    events = at_the_hit.session("wisp enable-event -e kprobe:dummy_setup", """
        /applets/ip link add d0 type dummy
        rmmod dummy
    """)
    assert len(named(events, "kprobe:dummy_setup")) == 1


def test_through_perf_a_dereference_is_refused(perf):
    assert "'name' cannot be had through perf_event_open" in perf.refuses(
        "record -e 'kprobe:do_filp_open(name=*arg1:str)' -- true")
