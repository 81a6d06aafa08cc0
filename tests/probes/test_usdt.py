"""Other programs' USDT probes, and wisp's own through their notes."""
import os
import random
import shutil
import signal
from collections import Counter

import pytest

from harness import LIBRARY, ROOT, WISP, run, wait_until
from .tracing import (PROGRAMS, Attached, Recording, as_nobody, as_root, new_trace, record,
                      record_running, release, start_gated)

pytestmark = as_root


@pytest.mark.parametrize("compiler, flags", [
    ("gcc", ()), ("gcc", ("-O0",)), ("gcc", ("-fno-pie", "-no-pie")),
    ("clang", ()), ("clang", ("-fno-pie", "-no-pie"))])
def test_every_form_of_argument_is_decoded(wisp, compiled, compiler, flags):
    program = compiled("forms.c", *flags, compiler=compiler)
    got = record(wisp, "-e", f"usdt:{program}:forms:*", "--", program)
    assert [list(got.fields(f"forms:{name}")[0].values()) for name in ("widths", "places")] == [
        [-1, 255, -300, 65535, -70000, 2**64 - 1], [-7, 12, 13, -123456, -5, -3]]
    assert got.fields("forms:rare") == [
        {"arg0": 0x12, "arg1": 12, "arg2": -3, "arg3": -2, "arg4": -5, "arg6": 2**32 - 1}]
    assert "cannot read arg5 of forms:rare, '8f@%xmm0'" in got.messages


def test_strings_are_whole_or_marked(wisp, compiled):
    program = compiled("forms.c")
    got = record(wisp, "-e", "usdt::forms:text(text=arg0:str)", "-e",
                 "usdt:./forms:forms:node(label=*(*(arg0+8)+16):str,weight=*(*(arg0+8)+24):s32)",
                 "--", program, cwd=program.parent)
    assert got.values("forms:text", "text") == [
        "across", "(null)", "(unreadable)", "x" * 20000, "y" * 65535 + "[...cut]"]
    assert got.fields("forms:node") == [{"label": "last", "weight": -9, "unreadable": 0}]
    assert run("babeltrace2", got.trace).stdout.count("forms:") == 6


@pytest.mark.parametrize("way", ["links", "perf"])
@pytest.mark.parametrize("mode, workers", [("fork", 2), ("threads", 9)])
def test_children_and_threads_are_counted_exactly_and_strangers_not(wisp, compiled, way, mode,
                                                                    workers):
    wisp.env["WISP_UPROBES"] = way
    program = compiled("ticker.c")
    child, stranger = (start_gated(wisp, program, 1000, mode) for _ in range(2))
    attached = Attached(wisp, child.pid, "-e", "usdt::ticker:tick")
    for process in (stranger, child):
        release(process)
        assert process.wait() == 0
    got = attached.finish()
    assert sorted(got.values("ticker:tick", "arg0")) == sorted(list(range(1000)) * workers)
    assert len({event["context"]["tid"] for event in got.all}) == workers and not got.lost


def test_a_burst_of_strings_loses_nothing(wisp, compiled):
    trace = new_trace(wisp)
    wisp("record", "-o", trace, "-e", "usdt::ticker:tick(number=arg0,label=arg1:str)", "--",
         compiled("ticker.c"), 200000)
    summary = wisp.summary(trace)
    assert (summary["by_event"], summary["lost"]) == ({"ticker:tick": 200000}, 0)


def test_hits_that_find_the_ring_full_are_counted(wisp, compiled):
    child = start_gated(wisp, compiled("ticker.c"), 60000, env={"BALLAST": "x" * 8192})
    attached = Attached(wisp, child.pid, "-e", "usdt::ticker:tick", "--stacks")
    daemon = wisp.json("daemon", "status")["pid"]
    os.kill(daemon, signal.SIGSTOP)
    release(child)
    child.wait()
    os.kill(daemon, signal.SIGCONT)
    assert attached.recorder.wait() == 0
    summary = wisp.summary(attached.trace)
    assert summary["lost"] and summary["by_event"]["ticker:tick"] + summary["lost"] == 60000


def semaphore_of(child):
    child.stdin.write("?")
    child.stdin.flush()
    return int(child.stdout.readline())


def code_of(pid):
    with open(f"/proc/{pid}/maps") as maps, open(f"/proc/{pid}/mem", "rb") as memory:
        start, end = (int(word, 16) for word in
                      next(line for line in maps if " r-xp " in line).split()[0].split("-"))
        return os.pread(memory.fileno(), end - start, start)


@pytest.mark.parametrize("ending", ["stop", "kill record", "kill daemon"])
def test_the_program_is_put_back(wisp, compiled, ending):
    child = start_gated(wisp, compiled("ticker.c"), 1)
    before = code_of(child.pid)
    attached = Attached(wisp, child.pid, "-e", "usdt::ticker:*")
    assert semaphore_of(child) == 1 and code_of(child.pid) != before
    if ending == "stop":
        attached.stop()
    else:
        os.kill(attached.recorder.pid if ending == "kill record"
                else wisp.json("daemon", "status")["pid"], signal.SIGKILL)
        wait_until(lambda: not semaphore_of(child) and code_of(child.pid) == before, "it is back")
    assert semaphore_of(child) == 0 and code_of(child.pid) == before
    release(child)
    assert child.wait() == 0


def test_a_session_filters_shares_a_site_and_starts_again(wisp, compiled, tmp):
    program = compiled("ticker.c")
    probe = f"usdt:{program}:ticker:tick(number=arg0,label=arg1:str)"
    wisp("create", "ticks", "-o", tmp / "trace")
    wisp("enable-event", "-e", probe, "--filter", 'number < 3 && label == "a label*"')
    wisp("enable-event", "-e", probe, "--filter", 'number == 2 || number == 7')
    for command in ("start", "stop", "start"):
        wisp(command)
        wisp.run(program, 10)
    wisp("disable-event", "-k", probe)
    wisp.run(program, 10)
    wisp("destroy")
    assert Recording(wisp, tmp / "trace", "").values("ticker:tick", "number") == [0, 1, 2, 7] * 2


def test_a_process_in_a_container_is_listed_and_recorded(wisp, compiled, tmp):
    (tmp / "inside").mkdir()
    child = start_gated(
        wisp, "unshare", "--mount", "--pid", "--fork", "--kill-child", "sh", "-c",
        f"mount -t tmpfs none {tmp}/inside && cp {compiled('ticker.c')} {tmp}/inside/ "
        f"&& exec {tmp}/inside/ticker 5")
    pid = int(open(f"/proc/{child.pid}/task/{child.pid}/children").read())
    line, = wisp("list", "-e", "usdt::ticker:*", "-p", pid).stdout.splitlines()
    assert line == f"usdt:{tmp}/inside/ticker:ticker:tick" and not os.listdir(tmp / "inside")
    attached = Attached(wisp, pid, "-e", line)
    release(child)
    assert attached.finish().values("ticker:tick", "arg0") == list(range(5))


def test_a_process_is_listed_across_its_libraries(wisp, compiled):
    child = start_gated(wisp, compiled("ticker.c", "-Wl,--no-as-needed", "-lstdc++"), 1)
    listed = wisp.json("list", "-e", "usdt", "-p", child.pid)["probes"]
    assert {"ticker:tick", "libstdcxx:throw"} <= {probe["name"] for probe in listed}


def test_own_probes_are_the_same_without_the_library_and_never_twice(wisp, compiled):
    program = compiled("own.c")
    expected = record(wisp, "-u", "own:*", "--", program)
    bare = record_running(wisp, start_gated(wisp, program), "-u", "own:*")
    # Of two children, one has the library, and so is under the other's breakpoints too.
    family = wisp.spawn("sh", "-c", f"exec 3<&0; {program} <&3 & "
                        f"LD_PRELOAD={LIBRARY} {program}; wait")
    assert [family.stdout.readline() for _ in range(2)] == ["ready\n"] * 2
    attached = Attached(wisp, family.pid, "-u", "own:step")
    family.stdin.close()
    counts = Counter(event["context"]["vpid"] for event in attached.finish().all)
    assert set(counts.values()) == {100}
    both = record_running(wisp, start_gated(wisp, program, env={"LD_PRELOAD": str(LIBRARY)}),
                          "-u", "own:*")
    assert len(expected.all) == 102 and (bare.trace / "probes").is_dir()
    for got in (bare, both):
        assert [(event["name"], event["fields"]) for event in got.all] == \
            [(event["name"], event["fields"]) for event in expected.all]
        assert "never" not in got.messages


def test_lttng_style_probes_are_the_same_through_their_notes(wisp, compiled):
    program = compiled("styled.c", f"-I{ROOT}/include/wisp-lttng", f"-I{PROGRAMS}")
    expected = record(wisp, "-u", "styled:*", "--", program).fields("styled:all")
    assert [fields["name"] for fields in expected] == ["tea"]
    assert record_running(wisp, start_gated(wisp, program),
                          "-u", "styled:*").fields("styled:all") == expected
    got = record(wisp, "-u", "styled:*", "--stacks", "--", program)
    assert got.fields("styled:all") == expected
    assert "main" in got.names(got.events("styled:all")[0])


def test_a_daemon_in_a_container_knows_its_own_ids(wisp, compiled, tmp):
    wisp.run("unshare", "--pid", "--fork", "--mount-proc", "sh", "-ec",
             f"{WISP} record -o {tmp}/trace --stacks -e usdt::ticker:tick -- "
             f"{compiled('ticker.c')} 3 fork; {WISP} daemon stop")
    got = Recording(wisp, tmp / "trace", "")
    ticks = got.events("ticker:tick")
    assert len(ticks) == 6 and all(event["context"]["vpid"] < 100 for event in ticks)
    assert got.names(ticks[-1])[-1] == "_start"


def test_gdb_and_perf_see_own_probes(compiled, tmp):
    program = compiled("own.c")
    shown = run("gdb", "-batch", "-nx", "-ex", "break -probe-stap own:step", "-ex", "run",
                "-ex", "continue 7", "-ex", "print $_probe_arg0", program).stdout
    assert "$1 = 7" in shown
    run("perf", "--buildid-dir", tmp, "buildid-cache", "--add", program)
    assert "sdt_own:step" in run("perf", "--buildid-dir", tmp, "list", "sdt").stdout


@pytest.mark.parametrize("probe, words", [
    ("usdt:{program}:ticker:tock", "no probe 'ticker:tock' (did you mean 'ticker:tick'?)"),
    ("usdt:{program}:ticker:tick(arg2)", "has no arg2: it has 2 arguments"),
    ("usdt:/no/such:a:b", "cannot read '/no/such'"),
    ("usdt:/etc/passwd:a:b", "'/etc/passwd' is not an ELF file"),
    ("usdt:/dev/null:a:b", "'/dev/null' is not a file"),
    ("usdt:no-such-command:a:b", "no command or library 'no-such-command'")])
def test_a_mistake_is_one_line_and_the_command_does_not_run(wisp, compiled, tmp, probe, words):
    assert words in wisp.refuses("record", "-e", probe.format(program=compiled("ticker.c")),
                                 "--", "touch", tmp / "ran")
    assert not (tmp / "ran").exists()


def test_without_a_path_a_slip_is_refused_and_a_stranger_awaited(wisp, compiled):
    command = ("--", compiled("ticker.c"), 1)
    assert "did you mean 'ticker:tick'" in wisp.refuses("record", "-eusdt::ticker:tock", *command)
    assert "never matched" in record(wisp, "-eusdt::plugin:loaded", *command).messages


def test_a_process_that_has_exited_is_one_line(wisp, compiled):
    child = start_gated(wisp, compiled("ticker.c"), 1)
    release(child)
    os.waitid(os.P_PID, child.pid, os.WEXITED | os.WNOWAIT)
    assert "has exited" in wisp.refuses("record", "-e", "usdt::ticker:*", "-p", child.pid)


def test_missing_privileges_are_one_line(wisp, compiled, tmp):
    nobody = as_nobody(wisp, tmp)
    done = run(*nobody, "record", "-e", "usdt::ticker:*", "--", compiled("ticker.c"), 1, status=1)
    assert "need privileges" in done.stderr and done.stderr.count("\n") == 1
    done = run(*nobody, "record", "--stacks", "-u", "own:*", "--", compiled("own.c"))
    assert "leaving out programs' stacks" in done.stderr and "102 events" in done.stderr
    run(*nobody, "daemon", "stop")


def test_damaged_files_are_refused_or_read_but_never_crash(wisp, compiled, tmp):
    whole, broken = compiled("forms.c").read_bytes(), tmp / "broken"
    broken.write_bytes(whole[:len(whole) // 2])
    assert "truncated or corrupt" in wisp.refuses("record", "-e", f"usdt:{broken}:*:*", "-a")
    wisp("create", "damage", "--no-output")
    generator, notes = random.Random(5), whole.index(b"stapsdt\0")
    for turn in range(60):
        damaged = bytearray(whole)
        start, size = generator.choice([(0, 700), (notes, 600), (len(whole) - 4000, 4000)])
        for _ in range(12):
            damaged[start + generator.randrange(size)] = generator.randrange(256)
        broken = tmp / f"broken{turn}"
        broken.write_bytes(damaged)
        for probe in (f"usdt:{broken}:*:*", f"uprobe:{broken}:*"):
            done = wisp("enable-event", "-e", probe, status=None)
            assert done.returncode == 0 or (done.returncode, done.stderr.count("\n")) == (1, 1)
    assert wisp.json("list")["sessions"][0]["name"] == "damage"


def test_a_note_that_points_into_an_instruction_is_not_followed(wisp, compiled, tmp):
    program = shutil.copy(compiled("ticker.c"), tmp)
    content = bytearray(open(program, "rb").read())
    content[content.index(b"stapsdt\0") + 8] += 2
    open(program, "wb").write(content)
    assert "does not point to a probe" in wisp.refuses(
        "record", "-e", f"usdt:{program}:*:*", "--", program, 1)


def test_debians_kernel_takes_the_same_probes(guest, compiled):
    folder = guest.new_folder()
    for source in ("ticker.c", "forms.c"):
        shutil.copy(compiled(source), folder)
    guest.run("export WISP_HOME=/tmp/probes; mkdir -p $WISP_HOME\n"
              "wisp record -o trace -e usdt:./ticker:*:* -e 'usdt:./forms:*:text(arg0:str)' "
              "-e 'usdt:./forms:*:node(empty=arg0:str)' "
              "-- sh -c './ticker 50 fork; ./forms' </dev/null\n"
              "wisp daemon stop", cwd=folder)
    shown = run(WISP, "view", folder / "trace").stdout
    assert shown.count("ticker:tick") == 100 and '"across"' in shown
    assert 'empty=""' in shown


def test_debians_kernel_takes_probes_with_counters_and_stacks(guest, compiled):
    """Counters take the form of the BPF program that cannot sleep."""
    folder = guest.new_folder()
    shutil.copy(compiled("ticker.c"), folder)
    guest.run("export WISP_HOME=/tmp/probes; mkdir -p $WISP_HOME\n"
              "wisp record -o trace -e usdt:./ticker:*:* -t perf:cpu:page-fault --stacks "
              "-- ./ticker 5 fork </dev/null\n"
              "wisp daemon stop", cwd=folder)
    assert run(WISP, "view", folder / "trace").stdout.count("ticker:tick") == 10
