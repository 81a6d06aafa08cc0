"""What a power cut leaves of a collector's disk, and the room that traces leave on any."""
import os
import shutil
import subprocess
from pathlib import Path

import pytest

import judge
from harness import program, run, wait_until
from writers import PRELOAD, as_root

from .network import COLLECTORD, assert_whole

DISK = 8 << 20
MARGIN = DISK // 20
BOOKKEEPING = 64 << 10  # metadata and counts of losses may go into the margin

pytestmark = as_root


@pytest.fixture
def mount(tmp, cleanup):
    def on(name, *how):
        (tmp / name).mkdir()
        if run("mount", *how, tmp / name, status=None).returncode:
            pytest.skip(f"cannot mount {how}")
        cleanup(run, "umount", "--lazy", tmp / name)
        return tmp / name
    return on


@pytest.fixture
def disk(mount):
    return mount("disk", "-t", "tmpfs", "-o", f"size={DISK}", "none")


def free(disk):
    status = os.statvfs(disk)
    return status.f_bavail * status.f_frsize


def listen(wisp, folder, env=None):
    collector = wisp.spawn(COLLECTORD, "-o", folder, "--listen", "127.0.0.1:0",
                           stderr=subprocess.PIPE, env=env)
    return "wisp://" + collector.stderr.readline().split("listening on ")[1].split()[0].rstrip(",")


def load(wisp, output, count, *options, channel=()):
    wisp("create", "s", "--set-url" if "://" in str(output) else "-o", output, *options)
    wisp("enable-channel", "-u", "c", "--subbuf-size", "64k", "--num-subbuf", 512, *channel)
    wisp("enable-event", "-u", "-c", "c", "load:*")
    wisp("start")
    wisp.run(program("stream_load"), input=str(count), env=PRELOAD)


@pytest.mark.parametrize("channel", [(), ("--tracefile-size", "64k")], ids=["whole", "split"])
def test_what_was_acknowledged_survives_a_power_cut(wisp, tmp, mount, channel):
    """The image of a mounted disk has only what has been sent to the device."""
    run("mkfs.ext4", "-q", tmp / "image", "32M")
    disk = mount("disk", "-o", "loop,commit=600", tmp / "image")
    load(wisp, listen(wisp, disk / "traces"), 20_000, channel=channel)
    wisp("rotate")
    wisp.run(program("stream_load"), input="5000", env=PRELOAD)
    wisp("stop")
    assert wisp.json("status")["delivery"]["unsent_bytes"] == 0
    shutil.copy(tmp / "image", tmp / "cut")
    session, = mount("after", "-o", "loop", tmp / "cut").glob("traces/*/s")
    assert_whole(session / "archives", 20_000)
    assert_whole(session / "ust", 5000)
    assert int((session / ".sender").read_text().split()[1]) == \
        wisp.json("status")["delivery"]["acknowledged_bytes"]


def test_what_a_disk_failed_to_write_is_sent_again(wisp, tmp):
    run("gcc", "-shared", "-fPIC", "-o", tmp / "failing.so",
        Path(__file__).parent / "sources/failing_sync.c")
    url = listen(wisp, tmp / "traces", {"LD_PRELOAD": str(tmp / "failing.so"),
                                        "ASAN_OPTIONS": "verify_asan_link_order=0"})
    load(wisp, url, 20_000)
    wisp("stop")
    wait_until(lambda: wisp.json("status")["delivery"]["unsent_bytes"] == 0, "all is sent")
    assert wisp.json("status")["delivery"]["failures"] == 1
    wisp("destroy")
    assert_whole(tmp / "traces", 20_000)


def test_a_session_leaves_room_on_its_disk_and_counts_what_it_drops(wisp, disk):
    load(wisp, disk / "trace", 600_000)
    status = wisp.json("destroy")
    assert MARGIN - BOOKKEEPING < free(disk) < 2 * MARGIN
    assert judge.tally(disk / "trace") == (600_000 - status["lost"], status["lost"])


def test_an_archive_of_counters_that_has_no_room_for_a_sample_counts_them_all(wisp, disk):
    (disk / "ballast").write_bytes(bytes(DISK - MARGIN // 2))
    wisp("monitor", "--archive", disk / "archive", "-i", "100ms", "-d", "200ms", status=1)
    lost = wisp.summary(disk / "archive")["lost"]
    assert judge.tally(disk / "archive") == (0, lost) and lost


def test_a_spool_leaves_room_and_counts_what_it_drops(wisp, disk, tmp):
    load(wisp, "wisp://127.0.0.1:1", 600_000, "--spool", disk, "--no-compress")
    lost = wisp.json("destroy")["lost"]
    assert MARGIN - BOOKKEEPING < free(disk) < 2 * MARGIN
    wisp("daemon", "stop")
    wisp("send", *disk.iterdir(), "--set-url", listen(wisp, tmp / "collected"))
    assert judge.tally(tmp / "collected") == (600_000 - lost, lost)


def test_a_collector_leaves_room_too_and_takes_the_rest_later(wisp, disk):
    (disk / "ballast").write_bytes(bytes(DISK * 3 // 4))
    load(wisp, listen(wisp, disk / "traces"), 150_000)
    wait_until(lambda: "No space" in wisp.json("status")["delivery"].get("trouble", ""),
               "the collector refuses")
    assert MARGIN - BOOKKEEPING < free(disk) < 2 * MARGIN
    (disk / "ballast").unlink()
    wisp("destroy")
    wait_until(lambda: wisp("send", status=None).returncode == 0, "all is sent")
    assert_whole(disk / "traces", 150_000)
