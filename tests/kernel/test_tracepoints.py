import json
import re
from collections import Counter

from harness import program
from kernel import ftrace
from kernel.tracing import CALLS, TRACEFS, discarded, fields, named

MEMCACHED = f"""
    memcached -u root -l 127.0.0.1 -p 11211 -t 2 & server=$!
    {program("kernel_client")} 11211 $requests
    kill $server; wait
"""
DISK = """
    modprobe -a ext4 crc32c_generic; mkfs.ext4 -qF /dev/vda 32M; mkdir -p /mnt; mount /dev/vda /mnt
    cp /usr/bin/ls /mnt; sync; rm /mnt/ls; umount /mnt
"""

# The kernel's name, and the one that it is recorded under where that differs.
COMPARED = """
    sched:sched_switch sched:sched_waking sched:sched_wakeup_new sched:sched_process_fork
    sched:sched_process_exec sched:sched_process_exit sched:sched_process_wait
    sched:sched_stat_runtime irq:irq_handler_entry irq:irq_handler_exit
    irq:softirq_entry=irq_softirq_entry irq:softirq_raise=irq_softirq_raise
    irq:softirq_exit=irq_softirq_exit timer:hrtimer_expire_exit=timer_hrtimer_expire_exit
    irq_vectors:local_timer_entry=x86_irq_vectors_local_timer_entry timer:timer_init
    timer:hrtimer_start=timer_hrtimer_start timer:hrtimer_expire_entry=timer_hrtimer_expire_entry
    workqueue:workqueue_queue_work workqueue:workqueue_execute_start block:block_rq_issue
    block:block_rq_complete block:block_bio_queue net:net_dev_queue net:net_dev_start_xmit
    net:netif_receive_skb=net_if_receive_skb skb:consume_skb=skb_consume sock:inet_sock_set_state
    tcp:tcp_probe tcp:tcp_destroy_sock kmem:mm_page_alloc=kmem_mm_page_alloc
    signal:signal_generate signal:signal_deliver task:task_newtask task:task_rename
    filemap:mm_filemap_add_to_page_cache ext4:ext4_allocate_inode ext4:ext4_unlink_enter
    jbd2:jbd2_start_commit writeback:writeback_dirty_inode
""".split()


def as_recorded(name, raw):
    """The kernel's record with the departures that LTTng's layout makes."""
    if not name.startswith("sched_"):
        return raw
    return {re.sub("pid$", "tid", field):
            value - 100 if field.endswith("prio") else
            value & 0xff if field == "prev_state" else value for field, value in raw.items()}


ADDED = ("parent_pid", "child_pid", "interrupt", "vtid", "vpid", "pid_ns", "child_vtid",
         "child_vpid", "child_pid_ns")


def comparable(values):
    return tuple((field, bytes(value) if isinstance(value, list) else value)
                 for field, value in values.items() if field not in ADDED)


def test_each_field_equals_ftraces_for_the_same_hit(every):
    names = dict((pair.split("=") + [pair.split(":")[1]])[:2] for pair in COMPARED)
    every.sh("modprobe ext4\n" + ftrace.start(*names))
    # A parent on another CPU could reap between the two probes, and so change a prev_state.
    events = every.session(f"wisp enable-event -k {','.join(names)}; taskset -p 1 $$",
                           f"requests=50\n{MEMCACHED}{DISK}")
    every.sh(ftrace.STOP)
    recorded_as = {kernel.split(":")[1]: name for kernel, name in names.items()}
    judged = Counter((cpu, recorded_as[name], comparable(as_recorded(name, raw)))
                     for cpu, name, raw in ftrace.read(every.folder))
    recorded = Counter((event["cpu"], event["name"], comparable(event["fields"]))
                       for event in events)
    assert {event["name"] for event in events} == set(names.values())
    assert list(recorded - judged)[:3] == []


def test_a_wake_up_says_whether_an_interrupt_made_it(every):
    events = every.session("wisp enable-event -k sched_waking,sched_wakeup", """
        ln -sf /usr/bin/sleep /tmp/napper; ln -sf /usr/bin/cat /tmp/reader; mkfifo /tmp/pipe$$
        /tmp/reader /tmp/pipe$$ & reader=$!
        until grep -q 'reader) S' /proc/$reader/stat; do /tmp/napper 0.01; done
        /tmp/napper 0.05; : >/tmp/pipe$$; wait $reader
    """)
    levels = {name: {wake["interrupt"] for wake in fields(events, "sched_waking")
                     if wake["comm"] == name} for name in ("napper", "reader")}
    assert levels["napper"] & {1, 2} and 0 in levels["reader"]
    assert {list(event["fields"])[-1] for event in events} == {"interrupt"}


def test_memcached_and_its_client_make_one_trace_that_agrees_with_ftrace(at_the_hit):
    at_the_hit.sh(ftrace.start("sched:sched_switch"))
    events = at_the_hit.session(
        "wisp enable-event -k sched_switch; wisp enable-event -k --syscall read,write\n"
        "wisp add-context -k -t procname; wisp enable-event -u 'client:*'",
        f"export LD_PRELOAD=$(dirname $(which wisp))/../lib/libwisp.so.1 requests=500\n{MEMCACHED}")
    at_the_hit.sh(ftrace.STOP)
    assert at_the_hit.lost() == 0

    letters = {"client:request": "q", "syscall_entry_write": "w", "syscall_exit_read": "r",
               "client:reply": "a"}
    story = "".join(letters.get(event["name"], "") for event in events
                    if event["context"].get("procname", "kernel_client") == "kernel_client")
    assert "qwra" * 500 in story

    # ftrace ran for longer, so each CPU's switches must be one unbroken run of its switches.
    hits = ftrace.read(at_the_hit.folder)
    for cpu in 0, 1:
        ours = [event["fields"] for event in named(events, "sched_switch") if event["cpu"] == cpu]
        theirs = [as_recorded(name, raw) for where, name, raw in hits if where == cpu]
        assert json.dumps(ours)[1:-1] in json.dumps(theirs)
    for_client = sum(raw["next_comm"] == "kernel_client" for _, _, raw in hits)
    assert for_client > 0
    assert sum(switch["next_comm"] == "kernel_client"
               for switch in fields(events, "sched_switch")) == for_client


def test_recorded_and_lost_add_up_with_probes_in_interrupts(every):
    every.sh(ftrace.start("timer:itimer_expire"))
    events = every.session("""
        wisp enable-channel -k small --subbuf-size 4k --num-subbuf 2
        wisp enable-event -k -c small --syscall getppid
        wisp enable-event -k -c small timer_itimer_expire
    """, f"{CALLS} flood 25000")
    every.sh(ftrace.STOP)
    interrupts = len(ftrace.read(every.folder))
    assert interrupts > 0 and every.lost() > 0
    assert len(events) + every.lost() == 4 * 25000 * 2 + interrupts
    assert discarded(every.folder / "trace") == every.lost()


def test_an_overwritten_ring_keeps_an_unbroken_tail(at_the_hit):
    at_the_hit.sh(f"""
        wisp create one --snapshot -o trace
        wisp enable-channel -k small --subbuf-size 4k --num-subbuf 4
        wisp enable-event -k -c small --syscall close --filter 'fd >= 1000'
        wisp start; taskset 1 {CALLS} close 5000; wisp snapshot record
    """)
    closed = [call["fd"] for call in fields(at_the_hit.events(), "syscall_entry_close")]
    assert 1000 < len(closed) < 5000
    assert closed == list(range(6000 - len(closed), 6000))


def test_a_module_that_loads_during_a_session_is_traced(at_the_hit):
    events = at_the_hit.session("wisp enable-event -k 'l2tp:register_*'", """
        modprobe l2tp_netlink
        until ! wisp status --json | grep -q 'matches no'; do sleep 0.05; done
        ip l2tp add tunnel tunnel_id 7 peer_tunnel_id 9 local 127.0.0.1 remote 127.0.0.1 \\
            udp_sport 5000 udp_dport 5001
        ip l2tp del tunnel tunnel_id 7
    """)
    at_the_hit.sh("until modprobe -r l2tp_netlink l2tp_core; do sleep 0.05; done")
    assert [(event["name"], event["fields"]["tid"], event["fields"]["ptid"])
            for event in events] == [("register_tunnel", 7, 9)]


def test_list_shows_both_names_and_typed_fields(module):
    listed = {event["kernel_name"]: event
              for event in json.loads(module.sh("wisp list -k --fields --json").stdout)["events"]}
    types = {(event["name"], field["name"]): field["type"]
             for event in listed.values() for field in event["fields"]}
    assert len(listed) > 500
    assert listed["irq:softirq_entry"]["name"] == "irq_softirq_entry"
    assert types["sched_switch", "prev_comm"] == "char[16]"
    assert types["sched_switch", "prev_tid"] == "s32"
    assert types["sched_process_exec", "filename"] == "string"
    assert types["inet_sock_set_state", "saddr"] == "u8[4]"
    assert types["mc_event", "msg"] == "string"
    assert types["non_standard_event", "buf"] == "u8[]"


def test_a_mistyped_event_is_refused_with_a_suggestion(module):
    assert "did you mean 'sched_switch'" in module.refuses("record -k sched_swich -- true")
    assert "did you mean 'openat'" in module.refuses("record --syscall=opneat -- true")


def test_a_contended_global_lock_is_named(every):
    """A kprobe is registered under event_mutex, which is held while the kernel waits for RCU."""
    (every.folder / "work").write_text(f"""
        grep -q tracefs /proc/mounts || mount -t tracefs tracefs {TRACEFS}
        for name in one two three; do
            for i in 1 2 3 4 5; do
                echo "p:$name vfs_mknod" >>{TRACEFS}/kprobe_events
                echo "-:$name" >>{TRACEFS}/kprobe_events
            done &
        done
        wait
    """)
    events = every.record("-k contention_begin -- sh work", dump=True)
    locks = {event["fields"]["lock_addr"] for event in events if "lock_addr" in event["fields"]}
    symbols = fields(events, "lttng_statedump_kernel_symbol")
    assert "event_mutex" in [symbol["name"] for symbol in symbols if symbol["addr"] in locks]
    assert "_end" not in [symbol["name"] for symbol in symbols]


def test_functions_of_timers_are_named_without_reading_kallsyms(every):
    events = every.session("wisp enable-event -k timer_hrtimer_expire_entry", """
        sleep 0.1
        io=/proc/$(wisp daemon status --json | grep -o '"pid": *[0-9]*' | grep -o '[0-9]*')/io
        grep rchar $io >read; wisp stop; grep rchar $io >>read
        grep -w hrtimer_wakeup -A1 /proc/kallsyms >symbol
    """, dump=True)
    before, after = map(int, re.findall(r"\d+", (every.folder / "read").read_text()))
    start, end = (int(line.split()[0], 16) for line in (every.folder / "symbol").open())
    assert after - before < 256 << 10
    assert {"addr": start, "size": end - start, "name": "hrtimer_wakeup", "module": ""} in \
        fields(events, "lttng_statedump_kernel_symbol")
