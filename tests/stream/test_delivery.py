"""Every event arrives exactly once, or is counted as lost."""
import json
import os
import random
import re
import signal
import socket
import struct
import subprocess

import pytest
from harness import WISP, program, wait_until
from writers import PRELOAD, kill_daemon, take_back_release

from . import wire
from .network import assert_whole, read_back


@pytest.mark.parametrize("family", ["IPv4", "IPv6"])
def test_a_recording_arrives_as_ordinary_ctf(collector, alpha, key, family):
    collector.start(*key)
    url = alpha.url if family == "IPv4" else f"wisp://[{alpha.address6}]"
    told = alpha.record(20000, *key, url=url).stderr
    assert f"{url}:5346/alpha/stream_load" in told
    assert_whole(collector.folder / "alpha/stream_load", 20000)
    assert alpha.spools() == []


def test_counts_arrive_as_rows(collector, alpha, key):
    collector.start(*key)
    alpha.record(20000, *key, "--count", "--of", "number")
    total, = alpha.json("report", "agg", collector.folder / "alpha/stream_load", "--of",
                        "number")["groups"]
    assert (total["count"], total["sum"]) == (20000, sum(range(20000)))


def test_recordings_that_start_at_once_each_name_their_own_trace(collector, alpha, key):
    collector.start(*key)
    alpha("daemon", "start")
    records = {count: alpha.spawn(WISP, "record", "-u", "load:*", "-o", alpha.url, *key, "--",
                                  program("stream_load"), stderr=subprocess.PIPE)
               for count in (10, 20, 30, 40)}
    for count, record in records.items():
        told = record.communicate(str(count))[1]
        assert_whole(collector.folder / re.search(r":5346/(alpha/[\w-]+)", told)[1], count)


def test_a_name_is_free_for_only_the_first_who_asks(collector, alpha):
    def taken():
        with alpha.connect() as connection:
            connection.sendall(wire.hello(role="ask"))
            return json.loads(wire.receive(connection)[1])["taken"]

    collector.start("--insecure", "--listen", "0.0.0.0")
    assert [taken(), taken()] == [False, True]


def test_kernel_events_arrive_too(collector, alpha, key):
    collector.start(*key)
    alpha("record", "-o", alpha.url, *key, "--syscall=openat", "--", "sh", "-c",
          "for n in $(seq 50); do true <\"/nonexistent/$n\"; done 2>&-; true")
    printed = alpha.run("babeltrace2", collector.folder / "alpha/sh/kernel").stdout
    assert re.findall(r'"/nonexistent/(\d+)"', printed) == [str(n) for n in range(1, 51)]


def test_through_kills_cut_links_and_a_full_disk_nothing_is_missing_or_twice(collector, alpha, key):
    chance, host = random.Random(6), collector.host
    collector.folder.mkdir()
    host.run("mount", "-t", "tmpfs", "-o", "size=24M", "none", collector.folder)
    collector.start(*key)
    alpha.begin("hard", *key, "--live=1ms")
    emit = alpha.load()

    for round_ in range(20):
        before = alpha.delivery()["acknowledged_bytes"]
        if round_ % 5 == 1:
            alpha.cut()
            emit(3000)
            collector.kill()
            alpha.mend()
            collector.start()
        elif round_ % 10 == 2:
            alpha.cut()
            emit(3000)
            wait_until(lambda: alpha.delivery()["unsent_bytes"], "some is on its way")
            alpha.mend()
        elif round_ % 10 == 3:
            host.run("sh", "-c", "cat /dev/zero >\"$0\"", collector.folder / "ballast", status=1)
            emit(5000)
            wait_until(lambda: "No space" in alpha.delivery().get("trouble", ""), "it is refused")
            host.run("rm", collector.folder / "ballast")
        elif round_ % 5 == 4:
            alpha("rotate", "--no-wait")
        emit(chance.randrange(10000))
        wait_until(lambda: alpha.delivery()["acknowledged_bytes"] > before, "more has arrived")
        # Frozen first, so that the kill finds it with work in hand.
        collector.process.send_signal(signal.SIGSTOP)
        total = emit(chance.randrange(10000))
        collector.process.send_signal(signal.SIGCONT)
        for _ in range(chance.randrange(20)):
            os.sched_yield()
        collector.kill()
        collector.start()

    alpha("destroy")
    wait_until(lambda: alpha("send", status=None).returncode == 0, "all is sent")
    assert collector.log().count("resumes") >= 20
    assert_whole(collector.folder, total, host)


@pytest.mark.parametrize("file_size", [0, 250])
def test_a_kill_at_any_byte_of_a_write_leaves_each_packet_once(collector, alpha, file_size):
    """The collector's files are put as each such kill would leave them."""
    frames = [wire.packet("ust/x", number, bytes([number]) * 20, file_size=file_size)
              for number in range(5)]
    whole = b"".join(frame[5 + 6 + 16:] for frame in frames)
    per_file = 2 * (wire.HEADER.size + 20) if file_size else len(whole)
    collector.start("--insecure", "--listen", "0.0.0.0")
    for written in range(0, len(whole) + 1, 13):
        folder = collector.folder / f"mock/at{written}"
        (folder / "ust").mkdir(parents=True)
        (folder / ".sender").write_text(f"1 {0:020}\n")
        for number, start in enumerate(range(0, written + 1, per_file)):
            if file_size or not number:
                name = f"x.{number}" if file_size else "x"
                (folder / "ust" / name).write_bytes(whole[start:min(written, start + per_file)])
        with alpha.connect() as connection:
            sent = b"".join(frames) + wire.frame("E", {})
            connection.sendall(wire.hello(session=folder.name) + sent)
            connection.shutdown(socket.SHUT_WR)
            answers = list(iter(lambda: wire.receive(connection), None))
        assert answers[-1] == ("a", struct.pack("<Q", len(sent)))
        assert b"".join(file.read_bytes() for file in sorted(folder.glob("ust/*"))) == whole


def test_past_the_spools_bound_the_loss_is_counted_in_the_trace(collector, alpha, key):
    alpha.begin("small", *key, "--spool-size", "256k")
    total = alpha.load()(200000)
    told = alpha("destroy").stderr
    spool, = alpha.spools()
    kept = sum(file.stat().st_size for file in (alpha.home / ".wisp/spool" / spool).iterdir())
    assert kept < 270 * 1024
    assert "is full; a larger --spool-size" in told
    collector.start(*key)
    alpha("send")
    numbers, lost = read_back(collector.folder)
    assert lost and len(set(numbers)) == len(numbers) == total - lost
    assert f"{lost:,} events were lost" in told


def test_destroy_says_what_is_unsent_and_a_later_daemon_sends_it(collector, alpha, key):
    alpha.begin("late", *key)
    alpha.load()(5000)
    told = alpha("destroy").stderr
    assert re.search(r"[\d.]+ KiB is still unsent to 10.53.1.1:5346 .*Connection refused", told)
    command = re.search(r"run: wisp (send \S+)", told)[1].split()
    alpha("daemon", "stop")
    assert "still unsent" in alpha.refuses(*command)
    alpha("daemon", "stop")  # or its next try could send the spool before it is asked to
    collector.start(*key)
    assert alpha.json(*command) == {"sent": command[1:], "unsent": []}
    assert_whole(collector.folder / "alpha/late", 5000)
    assert "cannot find the spool" in alpha.refuses(*command)


def test_the_spool_of_a_killed_daemon_is_repaired_and_can_go_elsewhere(collector, alpha, key):
    alpha.begin("orphan", url=f"{alpha.url}:1")
    alpha.load()(5000)
    alpha("stop")
    kill_daemon(alpha)
    last = max((alpha.home / ".wisp/spool").glob("*/0*"))
    last.write_bytes(last.read_bytes() + wire.packet("ust/torn", 0)[:-9])
    collector.start(*key)
    alpha("send", "--set-url", alpha.url, *key)
    alpha("recover", "--discard")
    assert_whole(collector.folder / "alpha/orphan", 5000, gaps=1)
    assert alpha.json("list", alpha.url, *key)["sessions"][0]["state"] == "ended"


def test_what_was_spooled_just_before_a_kill_is_not_recovered_again(collector, alpha, key, tmp):
    alpha.begin("orphan", *key)
    emit = alpha.load("taskset", "-c", min(os.sched_getaffinity(0)))
    emit(100)
    daemon = alpha.json("daemon", "status")
    assert alpha.json("status")["events"] == 100
    kill_daemon(alpha)
    emit(7)
    take_back_release(daemon, 107, 0)
    collector.start(*key)
    alpha("send")
    alpha("daemon", "stop")
    alpha("recover", "-o", tmp / "rest")
    assert_whole(collector.folder / "alpha/orphan", 100, gaps=1)
    assert read_back(tmp / "rest") == (list(range(100, 107)), 0)


def test_the_trace_of_a_killed_sender_never_looks_whole(collector, alpha, key, tmp):
    def gaps(*trace):
        return alpha.json("report", "summary", *trace)["gaps"]

    collector.start(*key)
    alpha.begin("cut", *key, "--live=1ms")
    alpha.load()(100)
    alpha("stop")
    assert gaps(alpha.url, *key) == 0
    kill_daemon(alpha)
    wait_until(lambda: alpha.json("list", alpha.url, *key)["sessions"][0]["state"] != "connected",
               "the collector has noticed")
    assert gaps(alpha.url, *key) == gaps(collector.folder) == 1
    alpha("send")
    alpha("recover", "--discard")
    alpha("export", "--format=ctf", collector.folder, "-o", tmp / "copy")
    assert gaps(alpha.url, *key) == gaps(collector.folder) == gaps(tmp / "copy") == 1


def test_a_frozen_collector_holds_up_no_program_and_no_other_session(collector, alpha, key, tmp):
    collector.start(*key)
    alpha.begin("remote", *key, "--no-compress")
    collector.process.send_signal(signal.SIGSTOP)
    alpha.begin("local", url=tmp / "local")
    emit = alpha.load()
    for _ in range(3):  # More than the kernel buffers for a socket.
        total = emit(150000)
        alpha("rotate", "--no-wait", "remote")
        alpha("rotate", "local")
    alpha("destroy", "local")
    assert alpha.delivery("remote")["unsent_bytes"] > 8 << 20
    collector.process.send_signal(signal.SIGCONT)
    alpha("destroy", "remote")
    for trace in (tmp / "local", collector.folder):
        assert alpha.summary(trace)["by_event"] == {"load:item": total}


def test_sigterm_stops_the_collector_cleanly_and_the_next_one_carries_on(collector, alpha, key):
    collector.start(*key, "--sync")
    alpha.begin("calm", *key, "--live")
    emit = alpha.load()
    emit(3000)
    assert collector.stop() == 0
    emit(3000)
    collector.start()
    alpha("destroy")
    assert_whole(collector.folder, 6000)


def stream_until_the_disk_is_lost(collector, alpha, key, tmp):
    """Leaves the session stopped and the collector dead, and returns what emits more."""
    collector.start(*key)
    alpha.begin("amnesia", *key, "--no-compress")
    emit = alpha.load()
    emit(250000)
    alpha("stop")
    collector.kill()
    collector.folder.rename(tmp / "lost")
    return emit


def test_a_collector_that_lost_its_disk_gets_a_readable_rest(collector, alpha, key, tmp):
    emit = stream_until_the_disk_is_lost(collector, alpha, key, tmp)
    collector.start()
    alpha("start")
    collector.logs("a part was lost here")
    wait_until(lambda: alpha.delivery()["connected"], "it is connected")
    total = emit(10)
    assert "has lost the start of this trace" in alpha("destroy").stderr
    numbers, _ = read_back(collector.folder, gaps=1)
    assert numbers[-10:] == list(range(total - 10, total)) and len(numbers) < total


def test_so_does_one_that_comes_back_only_after_the_session(collector, alpha, key, tmp):
    emit = stream_until_the_disk_is_lost(collector, alpha, key, tmp)
    alpha("start")
    total = emit(10)
    alpha("destroy", "--no-wait")
    collector.start()
    alpha("send")
    assert read_back(collector.folder, gaps=1)[0][-10:] == list(range(total - 10, total))
    assert alpha.json("report", "summary", collector.folder)["gaps"]


def test_rotation_stops_while_the_spool_can_still_count_losses(collector, alpha, key):
    alpha.begin("full", *key, "--spool-size", "64k")
    for letter in "abcdef":  # so that fewer chunks use up the spool's reserve
        alpha("enable-channel", "-u", 200 * letter, "--subbuf-size", "4k")
        alpha("enable-event", "-u", "-c", 200 * letter, "other:*")
    alpha("enable-rotation", "--timer", "1ms")
    wait_until(lambda: "too full to begin a new chunk" in alpha("status").stderr, "rotation fails")
    total = alpha.load()(1000)
    alpha.refuses("rotate", "--no-wait")
    collector.folder.mkdir()
    collector.host.run("mount", "-t", "tmpfs", "none", collector.folder)  # for its many files
    collector.start(*key)
    alpha("destroy")
    summary = collector.host.run(WISP, "report", "summary", "--json", collector.folder).stdout
    assert json.loads(summary)["lost"] == total


def test_the_bandwidth_cap_holds_data_back_without_losing_it(collector, alpha, key):
    collector.start(*key)
    alpha.begin("slow", *key, "--bandwidth", "1k")
    alpha.load()(200000)
    alpha("stop", "--no-wait")
    delivery = alpha.delivery()
    assert delivery["sent_bytes"] < 200 * 1024 < delivery["unsent_bytes"]
    alpha("destroy", "--no-wait")
    alpha("send", "--bandwidth", "0")
    assert_whole(collector.folder, 200000)


def test_200_senders_at_once_in_bounded_memory(collector, new_sender, key):
    collector.start(*key)
    senders = [new_sender(name) for name in ("alpha", "beta")]
    for sender in senders:
        sender.run("sh", "-ec", """for n in $(seq 100); do
            "$0" create s$n --set-url "$@"
            "$0" enable-channel -u c --subbuf-size 128k --num-subbuf 4
            "$0" enable-event -u -c c 'load:*'
            "$0" start; done""", WISP, sender.url, *key)
    listed = senders[0].json("list", senders[0].url, *key)["sessions"]
    assert [session["state"] for session in listed] == ["connected"] * 200
    for sender in senders:
        sender.load()(15000)
        sender("destroy", "--all")
    collector.assert_peak_memory_under(100 << 20)
    traces = list(collector.folder.glob("*/s*"))
    assert len(traces) == 200
    assert senders[0].summary(collector.folder)["by_event"] == {"load:item": 200 * 15000}
    for trace in traces[::50]:
        assert_whole(trace, 15000)


def test_a_sender_that_returns_replaces_its_old_connection(collector, alpha):
    collector.start("--insecure", "--listen", "0.0.0.0")
    first = wire.packet("ust/x", 0)
    with alpha.connect() as old, alpha.connect() as new:
        old.sendall(wire.hello() + first)
        assert [wire.receive(old)[0] for _ in range(2)] == ["w", "a"]
        old.sendall(wire.packet("ust/x", 1)[:30])
        new.sendall(wire.hello())
        assert json.loads(wire.receive(new)[1])["position"] == len(first)
    collector.logs("its sender has connected anew")


def test_a_saved_session_streams_again_when_it_is_loaded(collector, alpha, key):
    collector.start(*key)
    alpha.begin("kept", *key)
    alpha("save", "kept")
    alpha("destroy")
    alpha("load", "kept")
    alpha("start", "kept", status=None)
    alpha.load()(100)
    alpha("destroy", "kept")
    assert_whole(next(collector.folder.glob("alpha/kept-*")), 100)


def test_a_pause_arrives_in_the_coverage(collector, alpha, key):
    collector.start(*key)
    for command in (("create", "s", "-o", alpha.url, *key), ("enable-event", "-u", "load:*"),
                    ("start",)):
        alpha(*command)
    alpha.run(program("stream_load"), input="10", env=PRELOAD)
    for command in ("stop", "start", "destroy"):
        alpha(command)
    metadata, = collector.folder.rglob("metadata")
    coverage = json.loads(json.loads(re.search("coverage = (.*);", metadata.read_text())[1]))
    assert [len(period["rules"]) for period in coverage] == [1, 0, 1]
