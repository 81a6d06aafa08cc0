"""Real programs with a planted cause, beside a busy bystander that is never to blame."""
import json
import os
import shlex
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import pytest

from harness import BUILD, WISP, program, wait_until
from read.made import MS, row

CULPRITS = program("culprits")
WORKLOAD = program("known_answers")
ROUNDS = 20
QUESTIONS = ("exec open syscalls fileslow bio cache tcp runq states oncpu offcpu wakeup calltime "
             "latency memory locks").split()
NEED_EVERY_SWITCH = {"runq", "states", "offcpu", "wakeup", "latency"}
TRIES = 8

pytestmark = [pytest.mark.alone, pytest.mark.skipif(
    os.geteuid() != 0, reason="the host's kernel events need root; the simulator needs none")]


@pytest.fixture
def bystanders(wisp, tmp):
    shutil.copy(shutil.which("yes"), tmp / "bystander")
    return [wisp.spawn(tmp / "bystander", stdout=subprocess.DEVNULL)
            for _ in range(min(os.cpu_count(), 4))]


@pytest.fixture
def disk():
    folder = Path(tempfile.mkdtemp(dir=BUILD))
    yield folder
    shutil.rmtree(folder)


def record_whole(wisp, trace, *arguments):
    """Some hosts withhold their own agents' switches, and then a gap and unknown time are right."""
    for _ in range(TRIES):
        shutil.rmtree(trace, ignore_errors=True)
        if "the kernel withheld" not in wisp("record", "-o", trace, *arguments).stderr:
            return True
    return False


def check_exec(ask):
    assert row(ask()["execs"], path="/bin/true")["arguments"] in (["true", "it's \ufffd"], None)


def check_open(ask):
    assert row(ask()["opens"], path="/no/such/file", error="ENOENT", process="syncer")


def check_syscalls(ask):
    calls = {each["name"]: each for each in ask()["calls"]}
    assert calls and calls.get("fdatasync", {"calls": ROUNDS})["calls"] == ROUNDS
    assert calls.get("clock_nanosleep", {"max_ns": 200 * MS})["max_ns"] >= 200 * MS


def check_fileslow(ask):
    reads = [each for each in ask("--threshold=0")["operations"]
             if each["process"] == "syncer" and each["operation"] == "pread64"]
    assert len(reads) == 2 * ROUNDS and all(each["path"].endswith("/log") for each in reads)


def check_bio(ask):
    assert row(ask()["processes"], process="culprits")["count"] >= ROUNDS


def check_cache(ask):
    assert ROUNDS <= ask()["misses"] <= ROUNDS + 8, "the loader reads a little too"


def check_tcp(ask):
    assert row(ask()["connections"], event="failed", process="caller")


def check_runq(ask):
    assert row(ask()["threads"], name="victim")["waits"] >= ROUNDS


def check_states(ask):
    threads = ask()["threads"]
    victim, napper = row(threads, name="victim"), row(threads, name="napper")
    assert row(threads, name="burner")["running_ns"] >= 145 * MS and napper["sleep_ns"] >= 195 * MS
    assert victim["lock_ns"] is None or victim["lock_ns"] >= 50 * MS
    assert not napper["lock_ns"] and not sum(each["unknown_ns"] for each in threads)


def check_oncpu(ask):
    assert ask()["functions"][0]["name"] == "burner"


def check_offcpu(ask):
    assert sum(each["total_ns"] for each in ask("--state=sleep")["stacks"]
               if each["name"] == "napper") >= 195 * MS


def check_wakeup(ask):
    pairs = ask()["pairs"]
    first = {each["waiter"]: each["waker"] for each in reversed(pairs)}
    assert first["napper"] in ("[timer]", "[interrupt]") and first["victim"] == "hog"


def check_calltime(ask):
    functions = ask()["functions"]
    assert row(functions, name="slow_holder", calls=ROUNDS)["exclusive_ns"] >= 100 * MS
    assert row(functions, name="quick_holder", calls=2 * ROUNDS)


def check_latency(ask):
    slow = row(ask("--from=job:begin", "--to=job:end", "--by=id")["worst"], key="7")
    assert "sleep in clock_nanosleep, woken by timer" in "\n".join(slow["meanwhile"])


def check_memory(ask):
    answer = ask("--unfreed")
    if answer["allocated_bytes"] is None:
        assert answer["unfreed_bytes"] is None and "freed" not in "".join(answer["findings"])
    else:
        assert ROUNDS * 100000 == sum(
            each["unfreed_bytes"] for each in answer["stacks"]
            if "leaker" in (each["stack"] or []) and each["allocated_bytes"])


def check_locks(ask):
    answer = ask()
    lock = row(answer["locks"], symbol="big_lock", acquisitions=3 * ROUNDS)
    assert (lock["holder"], lock["stack"]) == ("hog", ["slow_holder"])
    assert answer["holders"][0]["caused_ns"] >= 100 * MS


@pytest.mark.parametrize("question", [*QUESTIONS, None])
def test_every_report_on_offer_finds_its_culprit(wisp, ask, tmp, disk, bystanders, question):
    trace = tmp / "trace"
    is_whole = record_whole(wisp, trace, *["--for", question] * bool(question), "--", CULPRITS,
                            disk / "log")
    offered = {*wisp.summary(trace)["reports"], question} - {None}
    assert offered <= set(QUESTIONS)
    for report in offered:
        def answer(*options):
            found = ask(report, trace, *options)
            wakers = json.dumps([found.get("pairs"), [each.get("meanwhile")
                                                      for each in found.get("worst", [])]])
            assert "bystander" not in wakers and not found["lost"]
            return found

        if is_whole or report not in NEED_EVERY_SWITCH:
            globals()[f"check_{report}"](answer)
        else:
            answer(*["--from=job:begin", "--to=job:end"] * (report == "latency"))


def test_an_argument_is_shown_as_a_shell_would_take_it(wisp, tmp):
    words = ["", "it's", "a\\b $c", "\udcff\udcfe1\n'", "é"]
    wisp("record", "--for=exec", "-o", tmp / "trace", "--", "/bin/true", *words)
    line = next(line for line in wisp("report", "exec").stdout.splitlines() if "it" in line)
    shown = line[line.rindex("/bin/true") + len("/bin/true"):]
    assert subprocess.check_output(["bash", "-c", f"printf '%s\\0' {shown}"]) == b"".join(
        os.fsencode(word) + b"\0" for word in words)


@pytest.mark.parametrize("options", [["--for=latency"], ["-u", "job:*"]], ids=["joined", "alone"])
def test_two_containers_have_each_their_own_jobs(wisp, ask, tmp, bystanders, options):
    """Both are pid 1, and the second's slow job begins during the first's."""
    contained = f"unshare --pid --fork {shlex.quote(str(WORKLOAD))} jobs"
    is_whole = record_whole(wisp, tmp / "trace", *options, "--", "sh", "-c",
                            f"{contained} & sleep 0.1; {contained}; wait")
    answer = ask("latency", tmp / "trace", "--from=job:begin", "--to=job:end")
    assert answer["latency"]["count"] == 80
    for slow in answer["worst"][:2]:
        assert slow["duration_ns"] >= 300 * MS
        assert options != ["--for=latency"] or not is_whole or (
            slow["sleep_ns"] >= 295 * MS and slow["pid"] != 1)


def test_a_daemon_in_a_container_knows_its_threads(wisp, ask, tmp):
    """Probes and stacks come with its own ids, and the kernel's events with the host's."""
    script = Path(__file__).parent / "scripts/shop.py"
    wisp.run("unshare", "--pid", "--fork", "--mount-proc", "sh", "-ec", f"""
        {WISP} record --for calltime -o {tmp}/calls -- /usr/bin/python3 -S {script}
        {WISP} record --for oncpu --for offcpu -o {tmp}/stacks -- {WORKLOAD} profile
        {WISP} daemon stop""")
    answer = ask("calltime", tmp / "calls")
    functions = [each for each in answer["functions"] if each["file"] == str(script)]
    assert row(functions, name="main")["inclusive_ns"] == sum(
        each["exclusive_ns"] for each in functions if each["name"] != "<module>")
    assert not answer["unfinished"] and not answer["cut_short"]
    assert row(ask("oncpu", tmp / "stacks")["functions"], name="heavy")["total_share"] > 0.5


def test_watch_has_the_end_of_a_run(wisp):
    for _ in range(5):
        answer = json.loads(wisp("watch", "syscalls", "--json", "--", "perl", "-e",
                                 "getppid for 1..1234").stdout)
        assert row(answer["calls"], name="getppid", calls=1234) and not answer["left_out"]


def test_a_tracked_thread_has_all_its_time(wisp, ask, tmp, bystanders):
    burner = wisp.spawn("sh", "-c", f"read go; exec {WORKLOAD} profile", stdin=subprocess.PIPE)
    for command in (["create", "s", "-o", tmp / "trace"], ["track", "-k", f"--pid={burner.pid}"],
                    ["enable-event", "-k", "sched_switch,sched_waking"], ["start"]):
        wisp(*command)
    burner.communicate("\n")
    wisp("destroy")
    answer = ask("states", tmp / "trace")
    thread, = answer["threads"]
    assert thread["tid"] == burner.pid
    assert thread["running_ns"] + thread["unknown_ns"] >= 790 * MS
    assert answer["gaps"] or not thread["unknown_ns"]
    assert row(wisp.summary(tmp / "trace")["restrictions"], kind="tracker")


def test_a_pause_and_a_loss_are_unknown_time_and_no_wait(wisp, ask, tmp, bystanders):
    """Its two threads wake each other all the time, so they never wait for long."""
    talker = wisp.spawn("sh", "-c", "yes | tr y n >/dev/null", start_new_session=True)
    for command in (["create", "s", "-o", tmp / "trace"],
                    ["enable-channel", "-k", "c", "--subbuf-size=4k", "--num-subbuf=2"],
                    ["enable-event", "-k", "-c", "c", "sched_switch,sched_waking"], ["start"]):
        wisp(*command)
    daemon = wisp.json("daemon", "status")["pid"]
    for interrupt, resume in [(lambda: wisp("stop"), lambda: wisp("start")),
                              (lambda: os.kill(daemon, signal.SIGSTOP),
                               lambda: os.kill(daemon, signal.SIGCONT))]:
        interrupt()
        wisp.run(WORKLOAD, "jobs")
        wisp.run(WORKLOAD, "jobs")
        resume()
    wisp("destroy")
    os.killpg(talker.pid, signal.SIGKILL)
    summary = wisp.summary(tmp / "trace")
    pause = row(summary["restrictions"], kind="pause")
    assert summary["lost"] and pause["end"] - pause["begin"] >= 600 * MS
    # The other gaps are withheld switches, which hide nothing of the threads that wait.
    losses = [loss for loss in summary["losses"] if loss["events"]]
    for wait in ask("runq", tmp / "trace")["worst"]:
        assert all(wait["time"] >= hole["end"]
                   or wait["time"] + wait["duration_ns"] <= hole["begin"]
                   for hole in [pause, *losses])
    assert row(ask("states", tmp / "trace")["threads"],
               tid=bystanders[0].pid)["unknown_ns"] >= 600 * MS


def test_watch_leaves_out_wisp_and_not_its_namesakes(wisp, tmp):
    shutil.copy("/bin/cat", tmp / "wisper")
    watcher = wisp.spawn(WISP, "watch", "open", "-o", tmp / "rows")

    def is_listed():
        wisp.run(tmp / "wisper", "/dev/null")
        return (tmp / "rows").exists() and " wisper " in (tmp / "rows").read_text()

    wait_until(is_listed, "a row for the namesake")
    watcher.terminate()
    watcher.wait()
    assert not [line for line in (tmp / "rows").read_text().splitlines()
                if line.split()[1:2] in ([str(watcher.pid)],
                                         [str(wisp.json("daemon", "status")["pid"])])]
