import re

import pytest

from kernel.tracing import CALLS, fields, named

NAMESPACES = ("cgroup", "ipc", "mnt", "net", "pid", "time", "user", "uts")


def add_contexts(*names):
    return "wisp add-context -k " + " ".join(f"-t {name}" for name in names)


def test_a_command_is_followed_with_what_concerns_it(every):
    every.sh("(while [ ! -e done ]; do cat /etc/passwd >/dev/null; done) &")
    events = every.record("-k 'sched_switch,sched_waking,sched_process_*' --syscall -- "
                          f"sh -c 'sleep 0.1; (/bin/true); {CALLS} flood 1'; touch done")
    forks = fields(events, "sched_process_fork")
    family = {forks[0]["parent_tid"]} | {fork["child_tid"] for fork in forks}
    assert [fork["child_pid"] == fork["parent_pid"] for fork in forks].count(True) == 4
    assert [event["filename"] for event in fields(events, "sched_process_exec")][1:] == [
        "/usr/bin/sleep", "/bin/true", str(CALLS)]
    assert {event["context"]["tid"] for event in events if "syscall" in event["name"]} == family

    switches = fields(events, "sched_switch")
    assert all({switch["prev_tid"], switch["next_tid"]} & family for switch in switches)
    assert {switch["next_tid"] for switch in switches} >= {fork["child_tid"] for fork in forks}
    woken_from_outside = [event for event in named(events, "sched_waking")
                          if event["fields"]["comm"] == "sleep"
                          and event["context"]["tid"] not in family]
    assert woken_from_outside
    assert {"module": "wisp.ko", "bpf": "BPF",
            "perf": "perf_event_open"}[every.way] in every.summary


def test_the_threads_of_io_uring_are_followed(at_the_hit):
    events = at_the_hit.record(f"-k sched_process_exit -- {CALLS} uring")
    assert len({task["tid"] for task in fields(events, "sched_process_exit")}) == 2


def test_forks_execs_and_exits_have_the_ids_of_the_threads_own_namespace(at_the_hit):
    """A second thread of the container's second process execs, and takes that one's id."""
    events = at_the_hit.record("-k 'sched_process_fork,sched_process_ex*' -- unshare -pf sh -c "
                               f"'stat -Lc %i /proc/self/ns/pid; {CALLS} exec /bin/true; :' >space")
    inner = int((at_the_hit.folder / "space").read_text())
    outer = int(at_the_hit.sh("stat -Lc %i /proc/self/ns/pid").stdout)

    def ids(name):
        return [tuple(event.values())[-3:] for event in fields(events, f"sched_process_{name}")]

    first = fields(events, "sched_process_exec")[0]
    own = (first["tid"], first["tid"], outer)
    assert list(first)[-3:] == ["vtid", "vpid", "pid_ns"]
    assert list(fields(events, "sched_process_fork")[0])[-3:] == [
        "child_vtid", "child_vpid", "child_pid_ns"]
    assert ids("fork") == [(1, 1, inner), (2, 2, inner), (3, 3, inner), (4, 3, inner)]
    assert ids("exec") == [own, *((pid, pid, inner) for pid in (1, 2, 3, 3))]
    assert ids("exit") == [*((pid, pid, inner) for pid in (2, 3, 3, 1)), own]

    events = at_the_hit.record("-k 'sched_process_*' --filter 'vpid == 1' -- unshare -pf true")
    assert [event["name"] for event in events] == ["sched_process_exec", "sched_process_exit"]


def test_contexts_describe_the_task(at_the_hit):
    names = ["pid", "tid", "ppid", "vpid", "vtid", "vppid", "procname", "uid", "euid", "gid",
             "vuid", "prio", "nice", "cgroup", "interrupt", "interruptible", "preemptible",
             *(f"{space}_ns" for space in NAMESPACES)]
    events = at_the_hit.session(
        f"wisp enable-event -k --syscall sync\n{add_contexts(*names)}", """
        mkdir -p /tmp/groups; mount -t cgroup2 none /tmp/groups; mkdir -p /tmp/groups/one
        stat -c %i /tmp/groups/one >facts
        sh -c 'echo $$ >/tmp/groups/one/cgroup.procs; echo $$ >>facts
            exec nice -n 7 setpriv --reuid 1000 --regid 2000 --clear-groups \\
                unshare -Urpfn sh -c "readlink /proc/self/ns/*; exec sync"' >spaces
        umount /tmp/groups
    """)
    context = named(events, "syscall_entry_sync")[0]["context"]
    cgroup, parent = map(int, (at_the_hit.folder / "facts").read_text().split())
    spaces = dict(re.findall(r"(\w+):\[(\d+)\]", (at_the_hit.folder / "spaces").read_text()))
    assert context.pop("pid") == context.pop("tid") > parent
    assert context == {
        "ppid": parent, "vpid": 1, "vtid": 1, "vppid": 0, "procname": "sync", "uid": 1000,
        "euid": 1000, "gid": 2000, "vuid": 0, "prio": 27, "nice": 7, "cgroup": cgroup,
        "interrupt": 0, "interruptible": 1, "preemptible": 1,
        **{f"{space}_ns": int(spaces[space]) for space in NAMESPACES}}


def test_a_kernel_stack_comes_with_the_names_that_it_needs(every):
    events = every.session(f"""
        wisp enable-event -k sched_switch --filter 'prev_comm == "sleep"'
        {add_contexts("callstack-kernel", "callstack-user")}
    """, "sleep 0.1", dump=True)
    symbols = fields(events, "lttng_statedump_kernel_symbol")

    def function_at(address):
        return next(symbol["name"] for symbol in symbols
                    if 0 <= address - symbol["addr"] < symbol["size"])

    contexts = [event["context"] for event in named(events, "sched_switch")]
    stacks = [[function_at(frame) for frame in context["callstack_kernel"]] for context in contexts]
    asleep, *_ = [index for index, stack in enumerate(stacks) if "do_nanosleep" in stack]
    assert stacks[asleep].index("schedule") < stacks[asleep].index("do_nanosleep")
    assert 0 < contexts[asleep]["callstack_user"][0] < 1 << 47
    assert len(symbols) < 1000


def test_a_context_that_perf_cannot_have_is_refused(perf):
    perf.sh("wisp create one -o trace; wisp enable-event -k sched_switch")
    assert "'nice' cannot be had" in perf.refuses("add-context -k -t nice")


def test_tracking_and_rules_change_while_a_session_runs(every):
    events = every.session("wisp enable-event -k --syscall sync; " + add_contexts("procname"), """
        for name in first untracked disabled again; do cp /usr/bin/sync /tmp/$name; done
        /tmp/first
        wisp track -k --pid 1; /tmp/untracked; wisp track -k --pid --all
        wisp disable-event -k --syscall sync; /tmp/disabled
        wisp enable-event -k --syscall sync,syncfs; /tmp/again
    """)
    assert [event["context"]["procname"]
            for event in named(events, "syscall_entry_sync")] == ["first", "again"]


def start_napper(wrapper=""):
    """Leaves $napper with two threads asleep, until a line is written to descriptor 3."""
    return f"""
        cp {CALLS} /tmp/napper$$; mkfifo /tmp/gate$$; exec 3<>/tmp/gate$$
        LD_LIBRARY_PATH={CALLS.parent}/../../lib {wrapper} /tmp/napper$$ naps 3 <&3 >tids & job=$!
        until napper=$(grep -l "^napper$$" /proc/[0-9]*/comm | cut -d/ -f3) &&
              [ $(grep -h ') S' /proc/$napper/task/*/stat | wc -l) = 2 ]; do sleep 0.01; done
    """


AS_OTHER = "setpriv --reuid 1000 --regid 2000 --clear-groups"
AS_MAPPED = f"{AS_OTHER} unshare --map-user 77 --map-group 88"


@pytest.mark.parametrize("way, wrapper, tracked", [
    ("perf", "", "--pid $napper"), ("perf", "", "--vpid $napper"),
    *((way, *case) for way in ("module", "bpf") for case in [
        ("", "--pid $napper"), ("unshare -pf sh -c '(:); \"$@\"; :' -", "--vpid 3"),
        (AS_OTHER, "--uid 1000"), (AS_OTHER, "--gid 2000"), (AS_MAPPED, "--vuid 77 --vgid 88")])])
def test_tracking_keeps_what_concerns_the_tracked(request, guest, way, wrapper, tracked):
    tracing = request.getfixturevalue(way)
    events = tracing.session(start_napper(wrapper) + f"""
        wisp enable-event -k sched_switch,sched_waking; wisp track -k {tracked}
        {add_contexts("tid")}
    """, "echo >&3; wait $job")
    ours = {event["fields"]["prev_tid"] for event in named(events, "sched_switch")
            if event["fields"]["prev_comm"].startswith("napper")}
    assert len(ours) == 3 and not tracing.reader.summary(tracing.folder / "trace").get("gaps")
    for tid in ours:
        story = "".join("i" * (switch["next_tid"] == tid) + "o" * (switch["prev_tid"] == tid)
                        for switch in fields(events, "sched_switch"))
        assert re.fullmatch("(io)+", story)
    assert {wake["tid"] for wake in fields(events, "sched_waking")} >= ours
    if "vpid 3" in tracked:  # the first namespace has one too
        return
    assert all({switch["prev_tid"], switch["next_tid"]} & ours
               for switch in fields(events, "sched_switch"))
    assert all(event["fields"]["tid"] in ours or
               (event["context"]["tid"] in ours and not event["fields"]["interrupt"])
               for event in named(events, "sched_waking"))


def test_tracking_that_begins_while_recording_keeps_the_rules_filter(every):
    events = every.session(start_napper() + """
        wisp enable-event -k sched_waking --filter 'tid != '$napper; wisp track -k --pid 2
    """, "wisp track -k --pid $napper; echo $napper >pid; echo >&3; wait $job")
    woken = {wake["tid"] for wake in fields(events, "sched_waking")}
    assert woken >= set(map(int, (every.folder / "tids").read_text().split()))
    assert int((every.folder / "pid").read_text()) not in woken


def test_an_event_is_judged_by_the_filter_of_its_own_time(every):
    """Each command connects to the daemon a moment before its change takes effect."""
    events = every.session(
        "wisp enable-event -k --syscall connect; " + add_contexts("procname"), """
        for round in 1 2 3; do
            ln -sf $(command -v wisp) /tmp/narrows$round; /tmp/narrows$round track -k --pid 1
            ln -sf $(command -v wisp) /tmp/widens$round; /tmp/widens$round track -k --pid --all
        done""")
    assert {event["context"]["procname"] for event in named(events, "syscall_entry_connect")} == \
        {"narrows1", "narrows2", "narrows3", "wisp"}


def test_sessions_at_once_each_get_their_own(every):
    every.sh(f"""
        for name in low high; do
            wisp create $name -o $name
            [ $name = low ] && filter='fd >= 1000 && fd < 1060' || filter='fd >= 1040'
            wisp enable-event -k --syscall close --filter "$filter"
            wisp start
        done
        {CALLS} close 100; wisp destroy low; {CALLS} close 100; wisp destroy high
    """)
    closed = {name: [call["fd"] for call in fields(every.events(name), "syscall_entry_close")]
              for name in ("low", "high")}
    assert closed == {"low": list(range(1000, 1060)), "high": list(range(1040, 1100)) * 2}


def test_the_trace_has_what_trace_compass_needs(every):
    needed = {
        "sched_switch": "prev_comm prev_tid prev_prio prev_state next_comm next_tid next_prio",
        "sched_waking": "comm tid prio target_cpu",
        "sched_process_fork": "parent_comm parent_tid parent_pid child_comm child_tid child_pid",
        "sched_process_exit": "comm tid prio", "sched_process_free": "comm tid prio",
        "irq_handler_entry": "irq name", "irq_handler_exit": "irq ret",
        "irq_softirq_entry": "vec", "irq_softirq_exit": "vec", "irq_softirq_raise": "vec",
        "syscall_entry_read": "fd buf count", "syscall_exit_read": "ret",
        "lttng_statedump_process_state": "tid pid ppid name type mode submode status cpu",
    }
    events = every.session(
        "wisp enable-event -k 'sched_*,irq_*' --exclude 'irq_matrix*,sched_stat*'\n"
        "wisp enable-event -k --syscall read; wisp enable-event -u 'calls:*'",
        f"LD_PRELOAD={CALLS.parent}/../../lib/libwisp.so.1 {CALLS} interleave 1\n"
        "timeout 0.3 sh -c 'while :; do :; done' || sleep 0.3", dump=True)
    for name, wanted in needed.items():
        assert set(fields(events, name)[0]) >= set(wanted.split()), name
    assert all(switch["prev_state"] < 0x100 for switch in fields(events, "sched_switch"))

    metadata = [file.read_text() for file in every.folder.glob("trace/**/metadata")]
    kernel = (every.folder / "trace/kernel/metadata").read_text()
    for entry in ('domain = "kernel"', 'tracer_name = "lttng-modules"', "tracer_major = 2",
                  "tracer_minor = 13", "cpu_id;"):
        assert entry in kernel
    assert len(metadata) == 2
    assert len({re.search(r"clock {.*?uuid = (.*?);", text, re.S)[1] for text in metadata}) == 1


def test_the_state_dump_describes_the_machine(module):
    module.sh("sleep 600 7</etc/passwd & echo $! >sleeper")
    events = module.session("wisp enable-event -k --syscall sync", "kill $(cat sleeper)", dump=True)
    sleeper = int((module.folder / "sleeper").read_text())

    def dumped(what):
        return fields(events, f"lttng_statedump_{what}")

    threads = {thread["tid"]: thread for thread in dumped("process_state")}
    assert (threads[2]["name"], threads[2]["type"]) == ("kthreadd", 1)
    assert (threads[sleeper]["pid"], threads[sleeper]["type"]) == (sleeper, 0)
    assert any(thread["tid"] != thread["pid"] for thread in threads.values())
    assert {"pid": sleeper, "fd": 7, "flags": 0o100000,
            "filename": "/etc/passwd"} in dumped("file_descriptor")
    assert {"dev": 254 << 20, "diskname": "vda"} in dumped("block_device")
    assert {"name": "lo", "address_ipv4": 0x7f000001} in dumped("network_interface")
    assert {"irq": 3, "name": "IO-APIC", "action": "ttyS1"} in dumped("interrupt")
