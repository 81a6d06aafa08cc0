"""What the kernel keeps from a tracer without counting it is caught, or marked as a gap."""
import pytest

from kernel.tracing import CALLS, named

ONLINE = "/sys/devices/system/cpu/cpu1/online"
SPIN_ON_1 = "taskset 2 sh -c 'i=0; while [ $i -lt 3000 ]; do i=$((i + 1)); done'"


def gaps(tracing):
    return tracing.reader.summary(tracing.folder / "trace").get("gaps", 0)


@pytest.mark.parametrize("before, whole_machine", [("", True), (f"echo 0 >{ONLINE}", True),
                                                   (f"echo 0 >{ONLINE}", False)])
def test_a_cpu_that_comes_online_is_sampled(perf, before, whole_machine):
    (perf.folder / "work").write_text(f"""
        echo 0 >{ONLINE}; echo 1 >{ONLINE}
        until wisp list --json | grep -q 'CPU 1 came online'; do sleep 0.1; done
        {SPIN_ON_1}
    """)
    done = perf.sh(f"{before}\nwisp record -o trace {'-a' * whole_machine} --profile=49 -- sh work")
    samples = named(perf.events(), "profile:sample")
    assert "CPU 1 came online" in done.stderr and gaps(perf)
    assert any(sample["cpu"] == 1 and sample["context"]["procname"] == "sh" for sample in samples)


@pytest.mark.parametrize("event, direct", [("sched_switch", True), ("local_timer_entry", False)])
def test_events_that_reach_a_new_cpu_late_leave_a_gap(every, event, direct):
    every.sh(f"wisp record -o trace -k {event} -- sh -c 'echo 0 >{ONLINE}; echo 1 >{ONLINE}'")
    assert gaps(every) == {"module": not direct, "bpf": 0, "perf": 1}[every.way]


def test_throttled_samples_leave_a_gap(perf):
    limit = "/proc/sys/kernel/perf_event_max_sample_rate"
    done = perf.sh(f"""
        old=$(cat {limit}); trap "echo $old >{limit}" EXIT; echo 1 >{limit}
        wisp record -o trace --profile=1000 -- {SPIN_ON_1}
    """)
    assert "held samples back" in done.stderr and gaps(perf)


def test_forks_that_a_full_ring_hides_leave_a_gap(perf):
    done = perf.sh(f"""
        wisp daemon start
        daemon=$(wisp daemon status --json | grep -o '"pid": *[0-9]*' | tr -dc 0-9)
        wisp record -o trace --memory 8M --subbuf-size 64k --num-subbuf 4 --syscall=getppid -- \\
            taskset 1 sh -c "kill -STOP $daemon; {CALLS} parent 5000
                             for i in \\$(seq 4000); do echo sh; done >/proc/\\$\\$/comm; /bin/true
                             kill -CONT $daemon"
    """)
    assert "hidden forks" in done.stderr and gaps(perf) and perf.lost()


def test_a_stack_without_frame_pointers_is_marked_as_cut(module):
    event, = named(module.record("--syscall=exit_group -t callstack-user -- /bin/true"),
                   "syscall_entry_exit_group")
    assert event["context"]["callstack_user"][-1] == 2**64 - 1


@pytest.mark.parametrize("sleepers, marked", [(5, 0), (50, 1)])
def test_returns_that_perf_misses_leave_a_gap(perf, sleepers, marked):
    events = perf.session("wisp enable-event -e kretprobe:__x64_sys_pause",
                          f"{CALLS} crowd {sleepers}")
    assert len(named(events, "kretprobe:__x64_sys_pause")) == min(sleepers, 10)
    assert gaps(perf) == marked
