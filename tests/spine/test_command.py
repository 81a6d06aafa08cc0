"""The command under `wisp record` lives as it does alone."""
import ctypes
import json
import os
import platform
import select
import signal
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest

import judge
from harness import PATIENCE, ROOT, WISP, run, status_of, wait_until

SOURCES = Path(__file__).parent / "sources"
RECORD = (WISP, "record", "-q", "-u", "*", "--")
LAUNCHERS = {"record": RECORD, "watch": (WISP, "watch", "agg", "-o", "/dev/null", "--")}


def build(tmp, name, *flags, text=None):
    source = SOURCES / f"{name}.c"
    if text:
        source = tmp / source.name
        source.write_text(text)
    run("gcc", f"-I{ROOT}/include", *flags, "-o", tmp / name, source)
    return tmp / name


def start_signalled(wisp, tmp, launcher, *arguments):
    recorder = wisp.spawn(*launcher, build(tmp, "signalled"), *arguments, process_group=0)
    assert recorder.stdout.readline() == "ready\n"
    return recorder


def signals_before_a_last_one(recorder):
    """wisp passes signals on in turn, so the highest comes after any that was doubled."""
    recorder.send_signal(signal.SIGRTMAX)
    return list(iter(lambda: int(recorder.stdout.readline()), signal.SIGRTMAX))


@pytest.mark.parametrize("launcher", LAUNCHERS)
@pytest.mark.parametrize("own_group", [(), ("own group",)])
def test_a_signal_arrives_once_however_it_was_sent(wisp, tmp, launcher, own_group):
    recorder = start_signalled(wisp, tmp, LAUNCHERS[launcher], *own_group)
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGQUIT, signal.SIGUSR1,
                   signal.SIGALRM, signal.SIGWINCH, signal.SIGTSTP, signal.SIGCONT,
                   signal.SIGRTMIN):
        for send in (os.killpg, os.kill):
            send(recorder.pid, number)
            assert int(recorder.stdout.readline()) == number
            assert signals_before_a_last_one(recorder) == []
    recorder.stdin.close()
    assert recorder.wait(PATIENCE) == 0


def test_a_signal_for_wisps_children_does_not_hide_a_later_one(wisp, tmp):
    recorder = start_signalled(wisp, tmp, RECORD)
    children = Path(f"/proc/{recorder.pid}/task/{recorder.pid}/children").read_text().split()
    witness, = (int(pid) for pid in children if status_of(pid)["Name"] == "signal-witness")
    os.kill(witness, signal.SIGHUP)
    wait_until(lambda: not int(status_of(witness)["ShdPnd"], 16), "the witness drops it")
    recorder.send_signal(signal.SIGHUP)
    assert signals_before_a_last_one(recorder) == [signal.SIGHUP]


def start_job(wisp, launcher):
    job = wisp.spawn(*LAUNCHERS[launcher], "sh", "-c", "echo $$; exec cat", process_group=0)
    return job, int(job.stdout.readline())


def is_stopped(pid):
    return status_of(pid)["State"] == "T"


def blocks_stops(pid):
    blocked = int(status_of(pid)["SigBlk"], 16)
    return all(blocked >> number - 1 & 1 for number in (signal.SIGTSTP, signal.SIGTTIN))


def next_stop(job):
    """The signal that a shell would see the job stopped by."""
    return wait_until(lambda: os.waitid(os.P_PID, job.pid, os.WSTOPPED | os.WNOHANG),
                      "the job stops").si_status


@pytest.mark.parametrize("launcher", LAUNCHERS)
def test_the_job_stops_and_goes_on_with_its_command(wisp, launcher):
    job, command = start_job(wisp, launcher)
    group = -job.pid
    for number, stopped, continued in [
            (signal.SIGTSTP, group, group), (signal.SIGTSTP, job.pid, job.pid),
            (signal.SIGTSTP, group, job.pid), (signal.SIGTTIN, group, group),
            (signal.SIGSTOP, command, group), (signal.SIGSTOP, command, command),
            (signal.SIGSTOP, group, job.pid), (signal.SIGTSTP, job.pid, group)]:
        os.kill(stopped, number)
        assert next_stop(job) == number
        if (number, stopped) == (signal.SIGSTOP, group):  # each stops when it next runs
            wait_until(lambda: is_stopped(command), "the command stops too")
        assert is_stopped(command)
        os.kill(continued, signal.SIGCONT)
        wait_until(lambda: os.waitid(os.P_PID, job.pid, os.WCONTINUED | os.WNOHANG), "it goes on")
        print("awake", file=job.stdin, flush=True)
        assert job.stdout.readline() == "awake\n"
        wait_until(lambda: all(map(blocks_stops, {job.pid, int(status_of(command)["PPid"])})),
                   "wisp has run again")
    os.kill(command, signal.SIGSTOP)
    next_stop(job)
    os.kill(command, signal.SIGKILL)
    assert job.wait(PATIENCE) == 128 + signal.SIGKILL


@contextmanager
def held(pid):
    """As on a busy machine, it does not get to run. Only ptrace can do that without a signal."""
    libc, seize, interrupt, detach = ctypes.CDLL(None), 0x4206, 0x4207, 17
    assert libc.ptrace(seize, pid, None, None) == 0
    assert libc.ptrace(interrupt, pid, None, None) == 0
    os.waitpid(pid, 0)
    yield
    assert libc.ptrace(detach, pid, None, None) == 0


@pytest.mark.parametrize("launcher", LAUNCHERS)
@pytest.mark.parametrize("stopped", ["job", "command"])
def test_a_sigcont_that_a_stop_overtakes_is_forgotten(wisp, launcher, stopped):
    job, command = start_job(wisp, launcher)
    with held(job.pid):
        os.killpg(job.pid, signal.SIGCONT)
        os.kill(job.pid if stopped == "job" else command, signal.SIGTSTP)
    assert next_stop(job) == signal.SIGTSTP
    os.kill(job.pid, signal.SIGCONT)
    wait_until(lambda: not is_stopped(command), "the command goes on")


def test_ctrl_c_at_a_terminal_ends_the_shells_loop(wisp):
    terminal, line = os.openpty()
    shell = wisp.spawn("setsid", "--ctty", "bash", "-c", 'for i in 1 2; do "$@"; done', "bash",
                       *RECORD, "sh", "-c", "echo ready; exec cat", stdin=line)
    assert shell.stdout.readline() == "ready\n"
    os.write(terminal, b"\x03")
    assert (shell.stdout.readline(), shell.wait(PATIENCE)) == ("", -signal.SIGINT)
    os.close(terminal)
    os.close(line)


def test_closed_standard_streams_stay_closed(wisp, tmp):
    wisp.run("sh", "-c", '"$@" <&- >&- 2>&-', "sh", WISP, "record", "-u", "misspelt,away:*",
             "--wait-all", "-o", tmp / "trace", "sh", "-c",
             f"test ! -e /proc/$$/fd/0 -a ! -e /proc/$$/fd/2 && {build(tmp, 'daemonises')}")
    assert judge.count(tmp / "trace") == 1010


def test_a_pipe_ends_when_the_command_closes_it(wisp):
    reading, writing = os.pipe()
    recorder = wisp.spawn(*RECORD, "bash", "-c", f"exec >&- {writing}>&-; read", pass_fds=[writing])
    os.close(writing)
    for pipe in (recorder.stdout, reading):
        wait_until(lambda: select.select([pipe], [], [], 0)[0], "the pipe ends")
    os.close(reading)
    assert recorder.poll() is None


def test_a_signal_for_the_commands_parent_goes_to_wisps(wisp):
    done = wisp.run("sh", "-c", 'trap "echo told" USR1; "$@"', "sh", *RECORD,
                    "sh", "-c", "kill -USR1 $PPID")
    assert done.stdout == "told\n"


@pytest.mark.parametrize("launcher", LAUNCHERS)
def test_so_does_one_that_it_sends_as_it_ends(wisp, launcher):
    """Pending signals come in the order of their numbers, and SIGWINCH is after SIGCHLD."""
    shell = wisp.spawn("sh", "-c", 'trap "echo told" WINCH; "$@"', "sh", *LAUNCHERS[launcher],
                       "sh", "-c", "echo $$ $PPID; read line; kill -WINCH $PPID")
    command, recorder = map(int, shell.stdout.readline().split())
    with held(recorder):
        print(file=shell.stdin, flush=True)
        wait_until(lambda: status_of(command)["State"] == "Z", "the command has ended")
    assert shell.stdout.read() == "told\n"


@pytest.mark.parametrize("launcher", LAUNCHERS)
def test_it_inherits_what_it_would_alone(wisp, launcher):
    unusual = ("prlimit", "--nofile=100:200", "--core=0", "env", "--block-signal=USR2",
               "--ignore-signal=INT,CHLD,PIPE,HUP", "ASAN_OPTIONS=own=1")
    added = ("LD_PRELOAD", "WISP_SCOPE", "WISP_SECCOMP")

    def inherited(*before):
        signals, limits, fds, variables = (
            wisp.run(*unusual, *before, *command).stdout for command in (
                ("grep", "^Sig[BI]", "/proc/self/status"), ("cat", "/proc/self/limits"),
                ("ls", "/proc/self/fd"), ("env", "-0")))
        return signals, limits, fds, {each for each in variables.split("\0")
                                      if each.split("=")[0] not in added}

    assert inherited(*LAUNCHERS[launcher]) == inherited()


@pytest.mark.parametrize("own_options", ["", 'const char *__asan_default_options() { return ""; }'])
@pytest.mark.parametrize("helper", [("-u", "*"), ("--with", "locks")])
def test_addresssanitizers_options_are_the_programs_own(wisp, tmp, own_options, helper):
    leaks = build(tmp, "leaks", "-fsanitize=address", text="#include <stdlib.h>\n"
                  f"{own_options}\nint main() {{ return !malloc(9); }}")
    done = wisp("record", "-q", *helper, "--", "env", "ASAN_OPTIONS=detect_leaks=0", leaks)
    assert "ASan" not in done.stderr and "Sanitizer" not in done.stderr


def test_addresssanitizer_cleans_up_after_a_child_of_vfork(wisp, tmp):
    program = build(tmp, "vforks", "-fsanitize=address", text="""
        #include <stdio.h>
        #include <unistd.h>
        #include <wisp/probe.h>
        WISP_EVENT(vforks, step, (s32, pid));
        void child(void) { char path[40] = "/bin/true"; execl(path, path, NULL); }
        void later(void) { char line[2000]; snprintf(line, sizeof(line), "%1990d", 1); }
        int main() {
            wisp_trace(vforks, step, getpid());
            if (!vfork()) { wisp_trace(vforks, step, getpid()); child(); }
            later();
            wisp_trace(vforks, step, getpid());
        }""")
    wisp("record", "-u", "*", "-o", tmp / "trace", "--", program)
    assert [event["fields"]["pid"] - event["context"]["vpid"]
            for event in wisp.events(tmp / "trace")] == [0] * 3


@pytest.mark.skipif(platform.machine() != "x86_64", reason="needs a 32-bit libc")
@pytest.mark.parametrize("helpers", [(), ("--with", "malloc,locks,functions")])
def test_a_32_bit_child_prints_no_preload_error(wisp, tmp, helpers):
    (tmp / "exit.s").write_text(".globl _start\n_start: push $7\ncall _exit\n")
    run("gcc", "-m32", "-nostdlib", "-no-pie", "-o", tmp / "narrow", tmp / "exit.s",
        "/usr/lib32/libc.so.6")
    done = wisp("record", "-q", *helpers, "--", "sh", "-c",
                f"{tmp}/narrow 2>{tmp}/errors; echo $?")
    assert (done.stdout, (tmp / "errors").read_text()) == ("7\n", "")


def test_a_makefile_that_adds_to_the_preload_keeps_the_library(wisp, tmp):
    (tmp / "Makefile").write_text("export LD_PRELOAD := $(LD_PRELOAD)\nall:\n\t@./daemonises\n")
    build(tmp, "daemonises")
    done = wisp("record", "-q", "-u", "*", "--wait-all", "-o", tmp / "trace", "--",
                "make", "-sC", tmp, env={"MAKEFLAGS": ""})
    assert (done.stderr, judge.count(tmp / "trace")) == ("", 1010)


def start_daemonising(wisp, tmp, *options):
    recorder = wisp.spawn(WISP, "record", "--json", "-u", "*", "-o", tmp / "trace", *options, "--",
                          "env", "setsid", build(tmp, "daemonises"), stderr=subprocess.PIPE)
    return recorder, int(recorder.stdout.readline())


def test_a_descendant_that_outlives_the_command_is_named(wisp, tmp):
    recorder, pid = start_daemonising(wisp, tmp)
    assert recorder.wait(PATIENCE) == 0
    output, messages = recorder.communicate()
    assert json.loads(output)["outliving"] == [{"pid": pid, "name": "daemonises"}]
    assert f"but daemonises ({pid}) still runs; --wait-all" in messages


def test_wait_all_records_until_the_last_descendant_ends(wisp, tmp):
    recorder, pid = start_daemonising(wisp, tmp, "--wait-all")
    wait_until(lambda: int(status_of(pid)["PPid"]) == recorder.pid, "the command has ended")
    summary = json.loads(recorder.communicate()[0])
    assert (summary["events"], summary["outliving"]) == (1010, [])


def test_the_shells_own_children_are_no_descendants(wisp):
    shell = wisp.spawn("sh", "-c", 'exec 3<&0; cat <&3 >/dev/null & exec "$@"', "sh",
                       WISP, "record", "--json", "--wait-all", "-u", "*", "true")
    assert json.loads(shell.stdout.readline())["outliving"] == []


def test_recordings_that_start_together_get_folders_of_their_own(wisp):
    recorders = [wisp.spawn(WISP, "record", "--json", "-q", "-u", "*", "true") for _ in range(8)]
    assert len({json.loads(each.communicate()[0])["output"]["url"] for each in recorders}) == 8


def test_a_stopped_daemon_is_named_and_the_wait_can_be_ended(wisp, tmp):
    daemon = wisp.json("daemon", "start")["pid"]
    os.kill(daemon, signal.SIGSTOP)
    try:
        patient, hasty = (wisp.spawn(*RECORD, "touch", tmp / name, stderr=subprocess.PIPE)
                          for name in ("patient", "hasty"))
        for recorder in (patient, hasty):
            assert f"'kill -CONT {daemon}'" in recorder.stderr.readline()
        hasty.terminate()
        assert hasty.wait(PATIENCE) == -signal.SIGTERM
    finally:
        os.kill(daemon, signal.SIGCONT)
    assert patient.wait(PATIENCE) == 0
    assert (tmp / "patient").exists() and not (tmp / "hasty").exists()


def test_a_report_that_cannot_reach_a_running_process_is_refused(wisp):
    target = wisp.spawn("cat")
    for arguments in (("record", "--for", "locks", "-p", target.pid),
                      ("record", "--for", "locks", "-a"), ("watch", "locks")):
        assert "'wisp record --for locks -- COMMAND'" in wisp.refuses(*arguments)
    assert "neither Python nor PHP" in wisp.refuses("record", "--for", "calltime", "-p", target.pid)
