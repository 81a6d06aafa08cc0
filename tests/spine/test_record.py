"""`wisp record`, on real programs."""
import os
import random
import signal
from collections import Counter
from pathlib import Path

import pytest

import judge
from harness import ROOT, WISP, run, wait_until
from writers import PRELOAD, WRITER, Writer, numbers


def test_debians_sort_gives_a_trace_that_both_readers_read_alike(wisp, tmp):
    lines = [f"{random.Random(number).random()}\n" for number in range(100_000)]
    (tmp / "big").write_text("".join(lines))
    counter = tmp / "count.so"
    run("gcc", "-shared", "-fPIC", "-o", counter, Path(__file__).parent / "sources/count_malloc.c")
    with open(tmp / "calls", "w") as log:
        os.dup2(log.fileno(), 100)
        done = wisp("record", "--with", "malloc", "-o", tmp / "trace", "--", "sh", "-c",
                    f'LD_PRELOAD="$LD_PRELOAD:{counter}" exec sort -S 200k -T {tmp} {tmp}/big',
                    env={"LC_ALL": "C"}, pass_fds=[100])
        os.close(100)
    assert done.stdout == "".join(sorted(lines))

    events = wisp.events(tmp / "trace")
    assert events == judge.events(tmp / "trace")
    counted = [tuple(line.split()) for line in (tmp / "calls").read_text().splitlines()]
    traced = [(event["name"], str(event["fields"]["ptr"])) for event in events
              if event["name"] in ("libc:malloc", "libc:calloc", "libc:realloc", "libc:free")]
    assert len(counted) > 500
    assert Counter(traced[-len(counted):]) == Counter(counted), "the shell's calls come first"
    assert f"{len(events):,} events, 0 lost" in done.stderr


def test_a_program_built_with_addresssanitizer_is_recorded(wisp, tmp):
    run("gcc", "-fsanitize=address", f"-I{ROOT}/include", "-o", tmp / "shop",
        ROOT / "examples/shop.c")
    wisp("record", "-u", "shop:order", "-o", tmp / "trace", tmp / "shop")
    assert judge.count(tmp / "trace") == 1000


def test_two_recordings_and_a_bystander_stay_apart(wisp, tmp):
    bystander = Writer(wisp).do("flood")
    recorders = [Writer(wisp, {"LD_PRELOAD": ""}, (WISP, "record", "-u", "*", "-o", tmp / name,
                                                   "--", WRITER)).do("fire 0") for name in "ab"]
    for count, recorder in zip((3000, 5000), recorders):
        recorder.send(f"fire {count}")
    for count, recorder, name in zip((3000, 5000), recorders, "ab"):
        pid = int(recorder.process.communicate()[0])
        events = wisp.events(tmp / name)
        assert numbers(events) == list(range(count))
        assert {event["context"]["vpid"] for event in events} == {pid}
    assert bystander.process.poll() is None


def test_a_recording_inside_a_recording_is_in_both(wisp, tmp):
    wisp("record", "-u", "*", "-o", tmp / "outer", "--", "sh", "-c",
         f"{WRITER} 2; {WISP} record -u '*' -o {tmp}/inner -- {WRITER} 3")
    assert (judge.count(tmp / "outer"), judge.count(tmp / "inner")) == (5, 3)


@pytest.mark.parametrize("script, status", [("exit 0", 0), ("exit 42", 42), ("kill -9 $$", 137)])
def test_it_exits_with_the_commands_status(wisp, script, status):
    wisp("record", "-u", "*", "--", "sh", "-c", script, status=status)


def test_the_commands_own_options_and_streams_are_left_alone(wisp):
    done = wisp("record", "-u", "*", "sh", "-c", 'cat; echo "$@"', "sh", "--syscall", "-o",
                input="in\n")
    assert done.stdout == "in\n--syscall -o\n"


def test_mistakes_get_one_line_and_run_nothing(wisp, tmp):
    touch = ("--", "touch", tmp / "ran")
    assert "no such command" in wisp("record", "--", "no-such-thing", status=127).stderr
    assert "did you mean 'malloc'" in wisp.refuses("record", "--with", "maloc", *touch)
    assert "did you mean '--filter'" in wisp.refuses("record", "--fliter", "x", *touch)
    assert "'soon' is not a duration" in wisp.refuses("record", "-d", "soon", *touch)
    assert "write == to compare" in wisp.refuses("record", "-u", "*", "-f", "a = 1", *touch)
    assert "say what to record" in wisp.refuses("record")
    assert "no process" in wisp.refuses("record", "-p", 2**22 + 1)
    assert not (tmp / "ran").exists()


def test_an_existing_trace_is_never_overwritten(wisp, tmp):
    wisp("record", "-u", "*", "-o", tmp / "trace", "--", WRITER, 5)
    assert "already has a trace" in wisp.refuses("record", "-o", tmp / "trace", "--", WRITER, 1)
    assert judge.count(tmp / "trace") == 5


def test_a_running_process_is_recorded_alone(wisp, tmp):
    target, other = Writer(wisp).do("fire 10"), Writer(wisp).do("fire 10")
    recorder = wisp.spawn(WISP, "record", "-u", "*", "-o", tmp / "trace", "-p", target.pid,
                          stderr=-1)
    assert "recording" in recorder.stderr.readline()
    other.do("fire 7")
    target.do("fire 5").process.stdin.close()
    assert recorder.wait() == 0
    assert numbers(wisp.events(tmp / "trace")) == list(range(10, 15))


def test_the_whole_machine_is_recorded_until_an_interrupt(wisp, tmp):
    recorder = wisp.spawn(WISP, "record", "-u", "*", "-o", tmp / "trace", "-a", stderr=-1)
    assert "recording" in recorder.stderr.readline()
    wisp.run(WRITER, 4, env=PRELOAD)
    recorder.send_signal(signal.SIGINT)
    assert recorder.wait() == 0
    assert judge.count(tmp / "trace") == 4


def test_under_nohup_a_recording_outlives_a_hangup(wisp, tmp):
    recorder = wisp.spawn("nohup", WISP, "record", "-u", "*", "-o", tmp / "trace", "-a", stderr=-1)
    assert "recording" in recorder.stderr.readline()
    recorder.send_signal(signal.SIGHUP)
    for _ in range(10):
        wisp.run(WRITER, 4, env=PRELOAD)
    recorder.terminate()
    assert (recorder.wait(), judge.count(tmp / "trace")) == (0, 40)


def test_a_killed_record_leaves_a_whole_trace_and_no_session(wisp, tmp):
    recorder = Writer(wisp, {"LD_PRELOAD": ""},
                      (WISP, "record", "-u", "*", "-o", tmp / "trace", "--", WRITER)).do("fire 9")
    recorder.process.kill()
    wait_until(lambda: not wisp.json("list")["sessions"], "the session has ended")
    recorder.process.stdin.close()
    assert judge.count(tmp / "trace") == 9
