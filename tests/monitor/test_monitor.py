"""`wisp monitor`: its lines, its live view, its archive and its thresholds."""
import fcntl
import json
import os
import pty
import re
import signal
import struct
import subprocess
import termios

import pytest

from harness import BUILD, ROOT, WISP, run, wait_until
from monitor.fake import process_stat

FAST = ("-i", "100ms")
MANY_DISKS = {"proc/diskstats": "".join(f"8 0 sd{n} 1 0 0 0 0 0 0 0 0 0 0\n" for n in range(300))}


def samples(done):
    return [json.loads(line) for line in done.stdout.splitlines()]


def size_of(folder):
    return sum(path.stat().st_size for path in folder.glob("*/counters/*"))


def record(wisp, archive, count, *options):
    """Archives at least so many samples, and gives them as they were printed live."""
    monitor = wisp.spawn(WISP, "monitor", "--json", *FAST, "--archive", archive, *options)
    lines = [monitor.stdout.readline() for _ in range(count)]
    monitor.terminate()
    lines += monitor.stdout.readlines()
    assert monitor.wait() == 0
    return [json.loads(line) for line in lines]


def test_the_archive_reads_back_as_it_was_shown_and_is_an_ordinary_trace(wisp, tmp):
    live = record(wisp, tmp / "archive", 3)
    assert samples(wisp("monitor", "--read", tmp / "archive", "--json")) == live
    assert wisp.summary(tmp / "archive")["by_event"]["counters:memory"] == len(live)
    assert run("babeltrace2", tmp / "archive").stdout.count(" counters:memory: ") == len(live)


def test_a_time_range_takes_just_its_samples_and_ends_with_their_average(wisp, fake, tmp):
    live = []
    for available in (900, 500, 100):
        fake.write({"proc/meminfo": f"MemTotal: 1000 kB\nMemAvailable: {available} kB\n"})
        live.append(record(wisp, tmp / "archive", 2, "--root", fake.root))
    chosen = live[1] + live[2][:1]
    span = ("--read", tmp / "archive", "--begin", chosen[0]["time"], "--end", chosen[-1]["time"])
    assert samples(wisp("monitor", *span, "--json")) == chosen
    lines = wisp("monitor", *span, "--show", "memory").stdout.splitlines()
    assert [line.split()[1] for line in lines[2:-1]] == ["50%"] * len(live[1]) + ["90%"]
    weights = [sample["sample"]["interval_seconds"] for sample in chosen]
    label, used = lines[-1].split()[:2]
    assert label == "average"
    assert int(used[:-1]) == pytest.approx(50 + 40 * weights[-1] / sum(weights), abs=0.51)


def test_the_archive_keeps_its_size_across_restarts_and_removes_only_its_own(wisp, fake, tmp):
    fake.write(MANY_DISKS)
    archive = tmp / "archive"
    (archive / "000000-notes").mkdir(parents=True)
    options = ("--root", fake.root, "--max-size", "256k")
    live = record(wisp, archive, 6, *options) + record(wisp, archive, 6, *options)
    kept = samples(wisp("monitor", "--read", archive, "--json"))
    assert 1 < len(kept) < len(live) and kept == live[-len(kept):]
    assert 128 << 10 < size_of(archive) <= 256 << 10
    assert (archive / "000000-notes").exists()


def test_a_torn_archive_is_mended_by_the_next_monitor(wisp, tmp):
    first = record(wisp, tmp / "archive", 2)
    stream, = tmp.glob("archive/*/counters/samples")
    os.truncate(stream, stream.stat().st_size - 10)
    second = record(wisp, tmp / "archive", 1)
    assert samples(wisp("monitor", "--read", tmp / "archive", "--json")) == first[:-1] + second
    run("babeltrace2", tmp / "archive")


def assert_recovers_and_counts_its_losses(wisp, monitor, archive):
    """For a monitor that a limit on the size of files holds back."""
    assert "is losing samples" in monitor.stderr.readline()
    run("prlimit", "--pid", monitor.pid, "--fsize=unlimited:")
    assert "takes samples again" in monitor.stderr.readline()
    monitor.terminate()
    assert monitor.wait() == 0
    assert wisp.summary(archive)["lost"] > 0


def test_samples_that_cannot_be_stored_are_counted_and_storing_resumes(wisp, tmp):
    monitor = wisp.spawn(WISP, "monitor", *FAST, "--archive", tmp / "archive",
                         stderr=subprocess.PIPE, restore_signals=False)  # SIGXFSZ stays ignored
    wait_until(lambda: any(path.stat().st_size > 1000 for path in tmp.glob("archive/*/*/samples")),
               "a sample is stored")
    run("prlimit", "--pid", monitor.pid, "--fsize=1000:")
    assert_recovers_and_counts_its_losses(wisp, monitor, tmp / "archive")


def test_two_monitors_cannot_share_an_archive(wisp, tmp):
    first = wisp.spawn(WISP, "monitor", "--json", *FAST, "--archive", tmp / "archive")
    first.stdout.readline()
    assert "another monitor" in wisp.refuses("monitor", "--archive", tmp / "archive")


def test_rows_are_sorted_and_cut(wisp, fake):
    fake.write({f"proc/{pid}/stat": process_stat(pid, f"job{pid}", threads=pid, state="D")
                for pid in range(1, 30)})
    shown = wisp("monitor", "--root", fake.root, *FAST, "-d", "100ms", "--show", "process",
                 "--sort", "threads", "--top", "2").stdout
    assert re.findall(r"job\d+", shown) == ["job29", "job28"]


def test_a_filter_chooses_rows_of_the_archive(wisp, fake, tmp):
    fake.write(MANY_DISKS)
    record(wisp, tmp / "archive", 1, "--root", fake.root)
    first, *_ = samples(wisp("monitor", "--read", tmp / "archive", "--json",
                             "--filter", 'device == "sd7"'))
    assert [row["device"] for row in first["disk"]] == ["sd7"]
    assert first["memory"]["used_percent"] == 20


def test_the_live_view_takes_keys_and_leaves_the_terminal_as_it_was(wisp, fake):
    fake.write({"proc/sys/fs/file-nr": "990 0 1000\n"})
    ours, theirs = pty.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 20, 100, 0, 0))
    before = termios.tcgetattr(theirs)
    monitor = wisp.spawn(WISP, "monitor", "--root", fake.root, *FAST, stdin=theirs, stdout=theirs,
                         env={"TERM": "xterm"})

    def read_until(words):
        seen = b""
        while words not in seen:
            seen += os.read(ours, 1)
        return seen

    frame = read_until(b"process | q quit")
    assert b"running out of open files" in frame and frame.count(b"\n") == 19
    os.write(ours, b"\t\ts")
    read_until(b"cgroup by cpu |")
    os.write(ours, b"q")
    read_until(b"\x1b[?1049l")
    assert monitor.wait() == 0
    assert termios.tcgetattr(theirs) == before
    os.close(ours)
    os.close(theirs)


def test_a_threshold_fires_once_each_time_that_it_has_held(wisp, fake, tmp):
    for available, count in ((900, 1), (20, 5), (900, 1), (20, 5)):
        fake.write({"proc/meminfo": f"MemTotal: 1000 kB\nMemAvailable: {available} kB\n"})
        record(wisp, tmp / "archive", count, "--root", fake.root)

    def firings(condition, *options):
        return wisp("monitor", "--read", tmp / "archive", "--when", condition,
                    *options).stderr.count(" fired: ")

    assert firings("memory.used>95", "--rest", "0") == 2
    assert firings("memory.available_bytes <= 20k", "--rest", "0", "--hold", "300ms") == 2
    assert firings("memory-pressure", "--rest", "0") == 2
    assert firings("memory.used>95", "--rest", "1h") == 1
    assert firings("memory.used>95", "--hold", "1h") == 0
    assert firings("memory.used>98") == 0
    assert firings("pressure.cpu_some<1") == 0, "the unknown is not below anything"


def test_an_interrupt_ends_it_with_the_averages(wisp):
    monitor = wisp.spawn(WISP, "monitor", *FAST)
    for _ in range(4):
        monitor.stdout.readline()
    monitor.send_signal(signal.SIGINT)
    assert monitor.stdout.readlines()[-1].startswith("average")
    assert monitor.wait() == 0


@pytest.mark.parametrize("options, words", [
    ("-i 99ms", "'99ms' is out of range"), ("--show disks", "did you mean 'disk'"),
    ("--show disk --sort awiat", "did you mean 'await'"), ("--begin 1s", "add --read"),
    ("--when cpu.bussy>9", "did you mean 'cpu.busy'"), ("--when cpu.busy", "compares nothing"),
    ("--when cpu.busy>high", "'high' is not a limit"), ("--snapshot s", "need a condition"),
    ("--max-size 1M", "needs --archive"), ("--archive a --max-size 1k", "'1k' is too small"),
    ("--archive /dev/null/a", "'/dev/null/a'"), ("--listen 70000", "is not an address"),
    ("--read nowhere", "'nowhere'")])
def test_bad_options_are_refused(wisp, tmp, options, words):
    assert words in wisp.refuses("monitor", *options.split(), cwd=tmp)


def test_the_manual_lists_every_group(wisp):
    manual = (ROOT / "doc/counters.md").read_text()
    assert [group["name"] for group in wisp.json("monitor", "--list")["groups"]
            if f"`{group['name']}`" not in manual] == []


def test_the_systemd_unit_is_sound_and_its_command_runs(wisp, tmp):
    unit = (ROOT / "dist/wisp-monitor.service.in").read_text().replace("@PREFIX@", str(BUILD))
    command = re.search("ExecStart=(.*)", unit)[1].replace("/var/log/wisp", str(tmp / "log"))
    options = re.search('OPTIONS=(.*)"', unit)[1]
    wisp.run(*command.replace("$WISP_MONITOR_OPTIONS", options).split(),
             *FAST, "-d", "100ms", "--listen", "0")
    assert size_of(tmp / "log")
    if not os.path.exists("/usr/bin/systemd-analyze"):
        pytest.skip("systemd-analyze is not installed")
    (tmp / "wisp-monitor.service").write_text(unit)
    complaints = run("systemd-analyze", "verify", "--man=no", tmp / "wisp-monitor.service").stderr
    assert "wisp-monitor" not in complaints


def test_a_sample_that_can_never_fit_costs_the_archive_nothing(wisp, fake, tmp):
    options = ("--root", fake.root, "--max-size", "256k")
    live = record(wisp, tmp / "archive", 1, *options)
    fake.write({"proc/net/dev": "".join(f"{n}{'x' * 1000}: 1\n" for n in range(300))})
    done = wisp("monitor", *FAST, "-d", "100ms", "--archive", tmp / "archive", *options, status=1)
    assert "does not fit" in done.stderr
    assert samples(wisp("monitor", "--read", tmp / "archive", "--json")) == live


def test_under_nohup_it_outlives_a_hangup(wisp, fake):
    monitor = wisp.spawn("nohup", WISP, "monitor", "--json", "--root", fake.root, *FAST)
    monitor.stdout.readline()
    monitor.send_signal(signal.SIGHUP)
    for files in (1, 2):
        fake.write({"proc/sys/fs/file-nr": f"{files} 0 1000\n"})
        assert any(json.loads(line)["limits"]["files"] == files for line in monitor.stdout)


def test_samples_lost_before_a_chunk_could_begin_are_counted(wisp, fake, tmp):
    monitor = wisp.spawn("prlimit", "--fsize=1000:", WISP, "monitor", *FAST, "--root", fake.root,
                         "--archive", tmp / "archive", stderr=subprocess.PIPE,
                         restore_signals=False)  # SIGXFSZ stays ignored
    assert_recovers_and_counts_its_losses(wisp, monitor, tmp / "archive")


def test_an_archive_is_not_read_into_itself(wisp, fake, tmp):
    record(wisp, tmp / "archive", 1, "--root", fake.root)
    assert "into itself" in wisp.refuses("monitor", "--read", "archive", "--archive",
                                         tmp / "archive", cwd=tmp)
