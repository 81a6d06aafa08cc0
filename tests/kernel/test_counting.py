"""Counting the kernel's events at the source, judged by ftrace and by the events themselves."""
import json
from collections import Counter

from kernel import ftrace
from kernel.tracing import fields

SEEKS = """python3 -S -c '
import os
file = os.open("/dev/null", os.O_RDONLY)
for number in range(600):
    os.lseek(file, number, number % 3)
for number in range(7):
    try:
        os.lseek(99, 0, 0)
    except OSError:
        pass'"""


def totals(events, name, *keys):
    counted = Counter()
    for row in fields(events, f"count:{name}"):
        counted[tuple(row[key] for key in keys)] += row["hits"]
    return counted


def test_counts_equal_the_recorded_events_of_the_same_hits(every):
    events = every.session("""
        wisp enable-event -k --syscall lseek --count --by procname,whence --of offset
        wisp enable-event -k --syscall lseek --count --by procname --of duration --histogram
        wisp enable-event -k sched_process_exec --count --by filename
        wisp enable-event -k signal_generate --count --by sig --filter 'sig == 28'
        wisp enable-event -k signal_generate --count --by comm --filter 'sig == 23'
        wisp enable-event -k --syscall lseek
        wisp enable-event -k sched_process_exec
        wisp add-context -k -t procname
    """, f"""
        {SEEKS}
        wisp stop; wisp start
        kill -WINCH $$; kill -URG $$
        wisp disable-event -k --count --syscall lseek
        kill -WINCH $$
    """)
    seeks = [event for event in events if event["name"] == "syscall_entry_lseek"
             and event["context"]["procname"] == "python3"]
    counted = totals(events, "syscall_entry_lseek", "procname", "whence")
    assert {whence: hits for (name, whence), hits in counted.items() if name == "python3"} == \
        Counter(event["fields"]["whence"] for event in seeks)
    assert sum(row["offset_sum"] for row in fields(events, "count:syscall_entry_lseek")
               if row["procname"] == "python3") == sum(seek["fields"]["offset"] for seek in seeks)
    assert totals(events, "syscall_exit_lseek", "procname")["python3",] == len(seeks) >= 607
    assert totals(events, "sched_process_exec", "filename") == \
        Counter((each["filename"],) for each in fields(events, "sched_process_exec"))
    signals = fields(events, "count:signal_generate")
    assert [sum(row["hits"] for row in signals if key in row) for key in ("sig", "comm")] == [2, 1]
    assert every.lost() == 0


def test_counted_and_lost_lie_within_ftraces_count_with_interrupts_nesting(at_the_hit):
    at_the_hit.sh("""
        wisp create one -o trace
        wisp enable-event -k 'syscall_entry_lseek,timer_hrtimer_expire_entry' --count
        wisp enable-event -k -e 'kprobe:ksys_lseek' --count --of duration
    """ + ftrace.start("timer:hrtimer_expire_entry") + f"""
        wisp start; {SEEKS}; wisp stop; wisp destroy
    """ + ftrace.STOP)
    events = at_the_hit.events()
    timers = totals(events, "timer_hrtimer_expire_entry")[()] + at_the_hit.lost()
    assert 0 < timers <= len(ftrace.read(at_the_hit.folder))
    assert totals(events, "syscall_entry_lseek")[()] >= 607
    assert totals(events, "kretprobe:ksys_lseek")[()] == totals(events, "syscall_entry_lseek")[()]


def test_watch_counts_what_events_would_show(at_the_hit):
    def calls(way):
        answer = json.loads(at_the_hit.sh(f"wisp watch syscalls --json {way} -- {SEEKS}").stdout)
        return [(row["process"], row["calls"], row["errors"])
                for row in answer["processes"] if row["name"] == "lseek"], answer["errors"]

    (counted, errors), (recorded, _) = calls("--count"), calls("--events")
    assert counted == recorded != []
    assert {"name": "lseek", "error": "EBADF", "count": 7} in errors


def test_a_call_that_takes_too_long_leaves_a_snapshot(every):
    every.sh("wisp record --snapshot -o flight --syscall=clock_nanosleep "
             "--when 'syscall:clock_nanosleep > 150ms' -- sleep 0.2; mv flight/* trace")
    assert [event["name"] for event in every.events()] == [
        "syscall_entry_clock_nanosleep", "syscall_exit_clock_nanosleep"]
