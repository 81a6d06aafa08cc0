"""Listing, viewing and following by URL, and many hosts on one timeline."""
import glob
import json
import subprocess

from harness import BUILD, PATIENCE, WISP, program, wait_until

SECOND = 10 ** 9


def numbers(lines):
    return [json.loads(line)["fields"]["number"] for line in lines]


def test_list_shows_each_session_and_namesakes_stay_apart(collector, new_sender, key):
    alpha, beta = new_sender("alpha"), new_sender("beta")
    collector.start(*key)
    assert alpha.json("list", alpha.url, *key) == {"sessions": []}
    for count in (10, 20):
        alpha.record(count, *key)
    beta.begin("busy", *key)
    beta("rotate")
    first, second, busy = alpha.json("list", alpha.url, *key)["sessions"]
    assert (busy["host"], busy["state"], busy["chunks"]) == ("beta", "connected", 1)
    for session, count in ((first, 10), (second, 20)):
        assert session["state"] == "ended" and session["bytes"] > 0
        assert len(alpha.events(f"{alpha.url}/alpha/{session['session']}", *key)) == count
    assert alpha("list", f"{alpha.url}/beta/", *key).stdout.startswith(
        f"{alpha.url}:5346/beta/busy [connected]")
    assert "connected to 10.53.2.1:5346, as beta/busy" in beta("status").stdout


def test_a_url_reads_like_the_folder_behind_it(collector, alpha, key, tmp):
    collector.start(*key)
    alpha.record(100000, *key)
    expected = alpha("view", collector.folder).stdout
    assert alpha("view", *key).stdout == expected
    summary = alpha.json("report", "summary", alpha.url, *key)
    assert (summary["trace"], summary["events"]) == (alpha.url, 100000)
    alpha("export", "--format", "ctf", alpha.url, *key, "-o", tmp / "copy")
    assert alpha("view", tmp / "copy").stdout == expected
    assert "there is no 'alpha/typo'" in alpha.refuses("view", f"{alpha.url}/alpha/typo", *key)
    alpha.run("sh", "-c", '"$@" | head -1', "sh", WISP, "view", *key)
    assert not list(alpha.home.glob("wisp-copy-*"))


def test_following_goes_through_rotations_and_ends_with_the_session(collector, alpha, key):
    collector.start(*key)
    alpha.begin("live", *key, "--live")
    emit = alpha.load()
    emit(5)
    viewer = alpha.spawn(WISP, "view", "--follow", "--json", f"{alpha.url}/alpha/live", *key)
    assert numbers(viewer.stdout.readline() for _ in range(5)) == list(range(5))
    for number in range(5, 11):
        emit(1)  # Every other CPU is idle.
        assert numbers([viewer.stdout.readline()]) == [number]
        if number % 2:
            alpha("rotate")
    emit(100)
    alpha("destroy")
    assert sorted(numbers(viewer.stdout)) == list(range(11, 111))
    assert viewer.wait(PATIENCE) == 0
    again = alpha("view", "--follow", "--json", f"{alpha.url}/alpha/live", *key)
    assert numbers(again.stdout.splitlines()) == list(range(111))


def test_a_follower_says_so_when_its_collector_dies(collector, alpha, key):
    collector.start(*key)
    alpha.begin("live", *key, "--live")
    viewer = alpha.spawn(WISP, "view", "--follow", alpha.url, *key, stderr=subprocess.PIPE)
    alpha.load()(1)
    assert "number=0" in viewer.stdout.readline()
    collector.kill()
    assert "the collector at 10.53.1.1:5346" in viewer.stderr.read()
    assert viewer.wait(PATIENCE) == 1


def test_hosts_whose_clocks_disagree_merge_in_the_true_order(collector, new_sender, key):
    alpha, beta = new_sender("alpha"), new_sender("beta")
    library, = glob.glob("/usr/lib/*/faketime/libfaketimeMT.so.1")
    beta.spawn("env", f"LD_PRELOAD={library}", "FAKETIME=-3600", "FAKETIME_DONT_FAKE_MONOTONIC=1",
               "NO_FAKE_STAT=1", BUILD / "bin/wisp-consumerd")
    wait_until(lambda: beta("daemon", "status", status=None).returncode == 0, "its daemon runs")
    collector.start(*key)
    for sender in (alpha, beta):
        sender.begin("timed", *key)
    for sender in (alpha, beta) * 5:
        sender.run("env", f"LD_PRELOAD={BUILD}/lib/libwisp.so.1", program("stream_load"), input="1")
    beta("rotate")
    for sender in (alpha, beta):
        sender("destroy")

    clocks = [session["clock"] for session in alpha.json("list", alpha.url, *key)["sessions"]]
    for clock, truth in zip(clocks, (0, 3600 * SECOND)):
        # The sessions' own clocks are tied to the wall clock only so well.
        assert abs(clock["offset_ns"] - truth) <= clock["error_ns"] + SECOND // 1000
        assert clock["error_ns"] > 0
    for trace in ((collector.folder,), (alpha.url, *key)):
        assert [event["host"] for event in alpha.events(*trace)] == ["alpha", "beta"] * 5
    alone = [alpha.events(collector.folder / host)[0]["time"] for host in ("alpha", "beta")]
    assert alone[0] - alone[1] > 3000 * SECOND
