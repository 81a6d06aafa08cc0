"""Programs' rings in an arm64 guest, read on the host."""
import json
from collections import defaultdict

import pytest

import judge
from harness import BUILD, LIBRARY, program
from kernel.tracing import fields
from writers import WRITER, numbers

RSEQ = f"env LD_PRELOAD={LIBRARY}"
PORTABLE = f"{RSEQ} GLIBC_TUNABLES=glibc.pthread.rseq=0"
both_paths = pytest.mark.parametrize("path", [RSEQ, PORTABLE], ids=["rseq", "portable"])


def begin(channel, create="", more=""):
    return f"""
        wisp create one -o trace {create}
        wisp enable-channel -u channel0 --subbuf-size 4k {channel}
        wisp enable-event -u --all
        {more}
        wisp start
    """


def by_writer(events):
    found = defaultdict(list)
    for count in fields(events, "test:count"):
        found[count["writer"]].append(count["number"])
    return found


def test_the_machine_is_the_one_meant(module):
    assert module.sh("uname -m").stdout == "aarch64\n"


@pytest.mark.parametrize("mode, more", [("--discard", ""),
                                        ("--overwrite", "wisp add-context -u -t vpid,vtid")])
def test_the_kernel_aborts_a_sequence_after_every_instruction(module, mode, more):
    done = module.sh(begin(f"--num-subbuf 1024 {mode}",
                           more=f"{more}\nwisp enable-event -k rseq_ip_fixup") + f"""
        LD_PRELOAD={BUILD}/tests/libwisp-inject.so {program("habits")} aborts
        wisp destroy >&2
    """)
    fired, traps = map(int, done.stdout.split()[-2:])
    assert traps > 20 * 200, "the long sequence has over 200 steps"
    events = judge.events(module.folder / "trace/ust")
    inside = [event for event in events if event["fields"].get("text") == "in the handler"]
    outside = [event for event in events if event["fields"].get("text") != "in the handler"]
    assert (numbers(outside), numbers(inside)) == (list(range(fired)), list(range(traps)))
    assert {event["fields"].get("text", event["fields"].get("pid")) for event in outside} == \
        {7, "x" * 300}
    aborts = fields(judge.events(module.folder / "trace/kernel"), "rseq_ip_fixup")
    assert len(aborts) >= traps


@both_paths
def test_tiny_rings_account_for_every_event(module, path):
    module.sh(begin("--num-subbuf 2") + f"{path} {WRITER} 20000 8; wisp destroy")
    recorded, lost = judge.tally(module.folder / "trace")
    assert recorded + lost == 20000 * 8 and recorded and lost
    assert module.lost() == lost


@both_paths
def test_each_threads_events_come_out_in_order_by_the_path_meant(module, path):
    module.sh(begin("--num-subbuf 1024") + f"{path} {WRITER} 4000 8")
    folder = json.loads(module.sh("wisp daemon status --json").stdout)["folder"]
    files = module.sh(f"ls {folder}; wisp destroy >&2").stdout.split()
    assert any(name.endswith("-1") for name in files) == (path == PORTABLE), "rings to claim"
    events = judge.events(module.folder / "trace")
    assert by_writer(events) == {writer: list(range(4000)) for writer in range(8)}


@both_paths
def test_killed_and_stopped_writers_cost_a_healthy_one_nothing(module, path):
    """The victims flood a ring that blocks, so that a loss can only come from a jam."""
    module.sh(begin("--num-subbuf 4 --blocking-timeout inf") + f"""
        export WISP_ALLOW_BLOCKING=1
        answers=$(mktemp -u); mkfifo $answers
        flood() {{ echo flood | {path} {WRITER} >$answers & read victim <$answers; }}
        flood; frozen=$victim; kill -STOP $frozen
        for number in $(seq 0 19); do
            flood; kill -KILL $victim
            echo "order $number 1 tea"
        done | {path} {WRITER}
        wisp destroy; kill -KILL $frozen
    """)
    recorded, lost = judge.tally(module.folder / "trace")
    assert recorded > 40 and not lost
    orders = module.reader.events(module.folder / "trace", "--event", "shop:order")
    assert [event["fields"]["id"] for event in orders] == list(range(20))


@both_paths
def test_a_snapshot_under_a_running_writer_is_in_order(module, path):
    module.sh(begin("--num-subbuf 4", "--snapshot") + f"""
        answers=$(mktemp -u); mkfifo $answers
        echo flood | taskset 1 {path} {WRITER} >$answers & read writer <$answers
        for turn in 1 2 3; do taskset 2 wisp snapshot record; done
        kill -KILL $writer; wait
        wisp snapshot record -n last
    """)
    last, *others = sorted((module.folder / "trace").iterdir())
    for snapshot in others:
        found = numbers(judge.events(snapshot))
        assert found == sorted(set(found))
    found = numbers(judge.events(last))
    assert len(found) > 400 and found == list(range(found[0], found[-1] + 1))
