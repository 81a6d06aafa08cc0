"""Breakpoints on functions."""
import re
import shutil

import pytest

from harness import run
from .tracing import PROGRAMS, Recording, as_root, record

pytestmark = as_root


@pytest.mark.parametrize("flags", [(), ("-fno-pie", "-no-pie")])
def test_arguments_results_and_each_kind_of_name(wisp, compiled, flags):
    program = compiled("callee.cpp", *flags)
    probes = ["uprobe::many(first=arg0,sixth=arg5,seventh=arg6:u8,eighth=arg7:str)",
              "uretprobe::step_*(result=retval:s32)", "uprobe::shop::Till::ring",
              "uprobe::shop::twice<int>(arg0:s32)", "uretprobe::chosen(retval:s32)"]
    got = record(wisp, *(f"-e{probe.replace('::', f':{program}:', 1)}" for probe in probes),
                 "--", program)
    assert got.output == run(program).stdout
    assert sorted((event["name"], *event["fields"].values()) for event in got.all) == [
        ("uprobe:many", 1, 6, 7, "eight"), ("uprobe:shop::Till::ring",),
        ("uprobe:shop::Till::ring",), ("uprobe:shop::twice<int>", 6), ("uretprobe:chosen", 207),
        ("uretprobe:step_one", 3001), ("uretprobe:step_two", -4)]


def test_what_is_listed_can_be_recorded(wisp, compiled):
    program = compiled("callee.cpp")
    lines = wisp("list", "-e", f"uprobe:{program}:shop::*").stdout.splitlines()
    assert lines == [f"uprobe:{program}:shop::Till::ring", f"uprobe:{program}:shop::twice<int>"]
    assert len(record(wisp, *(f"-e{line}" for line in lines), "--", program).all) == 3


def test_every_function_at_once_leaves_the_program_unharmed(wisp, compiled):
    program = compiled("callee.cpp")
    got = record(wisp, "-e", f"uprobe:{program}:*", "-e", f"uretprobe:{program}:*", "--", program)
    assert got.output == run(program).stdout
    assert [len(got.events(f"{kind}:main")) for kind in ("uprobe", "uretprobe")] == [1, 1]
    assert got.events("uprobe:_start") and not got.events("uretprobe:_start")


def test_offsets_are_checked_against_the_instructions(wisp, compiled):
    program = compiled("callee.cpp")
    listing = run("objdump", "--disassemble=step_one", "--no-show-raw-insn", program).stdout
    first, second = (int(word, 16) for word in re.findall(r"^ +(\w+):\t", listing, re.M)[:2])
    got = record(wisp, "-e", f"uprobe:{program}:step_one+{second - first}",
                 "-e", f"uprobe:{program}:{first:#x}(arg0:s32)", "--", program)
    assert [(event["name"], event["fields"]) for event in got.all] == [
        (f"uprobe:{first:#x}", {"arg0": 3}), (f"uprobe:step_one+{second - first}", {})]
    for place, words in [("step_one+1", f"inside an instruction; use +0 or +{second - first}"),
                         (hex(first + 1), "inside an instruction"), ("step_one+999", "is past"),
                         ("step_on", "no function 'step_on' (did you mean 'step_one'?)")]:
        assert words in wisp.refuses("record", "-e", f"uprobe:{program}:{place}", "--", program)


def test_a_probe_steps_over_leading_vector_instructions(wisp, compiled):
    program = compiled("callee.cpp")
    assert wisp("list", "-e", f"uprobe:{program}:wide").stdout
    address = int(re.findall(r"(\w+) T wide", run("nm", program).stdout)[0], 16)
    assert "AVX instruction is not safe" in wisp.refuses("list", "-e",
                                                         f"uprobe:{program}:{address:#x}")


def test_a_stripped_file_is_probed_by_its_debug_file(wisp, compiled, tmp):
    program, debug = shutil.copy(compiled("callee.cpp"), tmp), tmp / "callee.debug"
    run("objcopy", "--only-keep-debug", program, debug)
    run("objcopy", "--strip-all", f"--add-gnu-debuglink={debug}", program)
    probe = f"uprobe:{program}:step_two(arg0:s32)"
    assert record(wisp, "-e", probe, "--", program).values("uprobe:step_two", "arg0") == [4]
    debug.unlink()
    assert "install its debug symbols" in wisp.refuses("record", "-e", probe, "--", program)


def test_versions_are_taken_together_or_apart(wisp, compiled):
    library = compiled("versions.c", "-shared", "-fPIC", "-s",
                       f"-Wl,--version-script={PROGRAMS}/versions.map")
    for symbol, results in [("answer", [10, 22]), ("answer@ONE", [10]), ("answer@@TWO", [22])]:
        got = record(wisp, "-e", f"uretprobe:{library}:{symbol}", "--",
                     compiled("versions.c", "-DCALLER"), library)
        assert got.values("uretprobe:answer", "retval") == results


def test_a_uretprobe_is_refused_where_a_function_does_not_return_as_others_do(wisp):
    assert "does not return as" in wisp.refuses("list", "-e", "uretprobe:libc:swapcontext")


def test_a_library_goes_by_its_bare_name(wisp):
    got = record(wisp, "-e", "uprobe:libc:chdir(path=arg0:str)", "--", "env", "-C", "/usr", "true")
    assert got.values("uprobe:chdir", "path") == ["/usr"]


def test_lttngs_userspace_probe(wisp, compiled, tmp):
    callee, ticker = compiled("callee.cpp"), compiled("ticker.c")
    wisp("create", "places", "-o", tmp / "trace")
    wisp("enable-event", "-k", "--userspace-probe=./callee:many", "plain", cwd=callee.parent)
    wisp("enable-event", "-k", f"--userspace-probe=elf:{callee}:step_one", "elf")
    wisp("enable-event", "-k", f"--userspace-probe=sdt:{ticker}:ticker:tick", "sdt")
    wisp("start")
    wisp.run(callee)
    wisp.run(ticker, 2)
    wisp("destroy")
    assert sorted(event["name"] for event in Recording(wisp, tmp / "trace", "").all) == \
        ["elf", "plain", "sdt", "sdt"]


def test_breakpoints_that_are_still_being_removed_add_no_hits(wisp, tmp):
    names = [f"numbered{number}" for number in range(96)]  # a stop leaves some to be removed
    (tmp / "many.c").write_text("".join(f"void {name}(void) {{}}\n" for name in names)
                                + f"int main(void) {{ {'(); '.join(names)}(); }}\n")
    run("gcc", tmp / "many.c", "-o", tmp / "many")
    wisp.env["WISP_UPROBES"] = "perf"
    wisp("create", "again", "-o", tmp / "trace")
    wisp("enable-event", "-e", f"uprobe:{tmp}/many:numbered*")
    for command in ("start", "stop", "start"):
        wisp(command)
    wisp.run(tmp / "many")
    wisp("destroy")
    assert [event["name"] for event in Recording(wisp, tmp / "trace", "").all] == [
        f"uprobe:{name}" for name in names]
