"""Return probes, which stand on a function's own returning instructions, and Go's functions."""
import re
import shutil
from collections import Counter

import pytest

from harness import run
from .tracing import PROGRAMS, as_root, record

pytestmark = as_root
TAIL_CALL = {"tail_call": 1}


def returns(program, *names, fields="(retval:s32)"):
    return [f"-euretprobe:{program}:{name}{fields}" for name in names]


def printed(output, name):
    return [{"retval": int(word)} for word in re.findall(rf"^{name} (\S+)$", output, re.M)]


def address_of(program, name):
    return hex(int(re.findall(rf"(\w+) T {name}$", run("nm", program).stdout, re.M)[0], 16))


@pytest.mark.parametrize("compiler, flags", [
    ("gcc", ()), ("gcc", ("-fno-pie", "-no-pie")), ("gcc", ("-fcf-protection", "-fno-plt")),
    ("gcc", ("-fno-asynchronous-unwind-tables",)), ("clang", ("-Os",))])
def test_each_call_ends_once_with_its_result(wisp, compiled, compiler, flags):
    program = compiled("leaver.c", *flags, compiler=compiler)
    exact = ["switched", "switched_leaf", "outermost", "sometimes"]
    got = record(wisp, *returns(program, *exact, "split", "middle", "is_even", "through_*"),
                 "--", program)
    assert got.output == run(program).stdout and not got.lost
    for name in exact:
        assert got.fields(f"uretprobe:{name}") == printed(got.output, name), name
    assert got.fields("uretprobe:split") == printed(got.output, "split") + [{"retval": 4}]
    # Not for the call that longjmp left, nor for the next, which is of its callee alone.
    assert got.fields("uretprobe:middle") == printed(got.output, "outermost")
    assert got.fields("uretprobe:is_even") == [TAIL_CALL, TAIL_CALL, {"retval": 1}]
    assert got.fields("uretprobe:through_plt") == [{"retval": -1}, TAIL_CALL]
    assert got.fields("uretprobe:through_pointer") == [TAIL_CALL]
    assert "'tail_call' in place of a result" in got.messages


def test_entries_and_returns_nest_where_they_share_an_instruction(wisp, compiled):
    program, names = compiled("leaver.c"), ["outermost", "middle", "innermost"]
    got = record(wisp, *(f"-e{kind}:{program}:{name}" for name in names + ["through_pointer"]
                         for kind in ("uprobe", "uretprobe")), "--", program)
    seen = [event["name"] for event in got.all]
    assert seen[:6] == [f"uprobe:{name}" for name in names] + \
        [f"uretprobe:{name}" for name in reversed(names)]
    assert seen[-2:] == ["uprobe:through_pointer", "uretprobe:through_pointer"]


def test_a_stripped_files_functions_are_found_by_its_unwind_tables(wisp, compiled, tmp):
    whole, program = compiled("leaver.c"), tmp / "stripped"
    run("strip", whole, "-o", program)
    places = {name: address_of(whole, name) for name in ("switched", "outermost", "sometimes")}
    got = record(wisp, *returns(program, *places.values()), "--", program)
    for name, place in places.items():
        assert got.fields(f"uretprobe:{place}") == printed(got.output, name), name
    inside = f"uprobe:{program}:{int(places['outermost'], 16) + 1:#x}"
    assert "inside an instruction; use" in wisp.refuses("list", "-e", inside)
    run("objcopy", "--remove-section=.eh_frame", "--remove-section=.eh_frame_hdr", program)
    assert "in no known function" in wisp.refuses("list", "-e", inside)


def test_deep_recursion_loses_no_return(wisp, compiled):
    program = compiled("leaver.c")
    got = record(wisp, *returns(program, "deep"), "--", program, 1000)
    assert got.values("uretprobe:deep", "retval") == list(range(1001))


def test_every_condition_of_a_jump_and_data_among_the_code(wisp, compiled):
    program = compiled("handmade.c")
    got = record(wisp, *returns(program, "on_*", "with_data", "with_label", "host", "guest",
                                "prelude"), "--", program)
    assert got.output == run(program).stdout
    assert [f"{event['name'].split(':')[1]} {event['fields']['retval']}"
            for event in got.all] == got.output.splitlines()


def test_a_loop_at_a_functions_start_is_one_call(wisp, compiled):
    program = compiled("handmade.c")
    got = record(wisp, "-e", f"uprobe:{program}:looping(arg0)", *returns(program, "looping"),
                 "--", program)
    assert [event["fields"] for event in got.all] == [
        {"arg0": 3}, {"retval": 3}, {"arg0": 2}, {"retval": 7}]


def test_so_is_a_loop_just_after_the_avx_instructions_at_the_start(wisp, compiled):
    program = compiled("handmade.c")
    got = record(wisp, "-e", f"uprobe:{program}:vector_looping(arg0)",
                 *returns(program, "to_vector_looping"), "--", program, "vector")
    assert [event["fields"] for event in got.all] == [{"arg0": 3}, {"arg0": 4}, {"retval": 5}]


def test_what_cannot_be_shown_to_be_right_is_refused_and_named(wisp, compiled):
    program = compiled("handmade.c")
    reasons = {"overlapping": "instructions overlap", "pushing": "its own return address",
               "calling_itself": "calls a part of itself", "running_on": "past its end",
               "endless": "never returns", "with_table": "cannot be told from its code",
               "after_abort": "cannot be told from its code"}
    for name, words in reasons.items():
        assert words in wisp.refuses("list", "-e", f"uretprobe:{program}:{name}")
    got = record(wisp, *returns(program, "*"), "--", program)
    assert got.output == run(program).stdout
    assert set(reasons) <= set(re.findall(r"leaves out \d+ places \((.*?)\)",
                                          got.messages)[0].split(", "))


@pytest.mark.parametrize("compiler, level", [("g++", "-O0"), ("g++", "-O2"), ("clang++", "-O2")])
def test_exceptions_pass_through(wisp, compiled, compiler, level):
    program = compiled("thrower.cpp", level, compiler=compiler)
    got = record(wisp, *returns(program, "work", "tidy", "guard"), "--", program)
    assert got.output.split() == ["100", "102", "-2", "106", "108", "-5"]
    assert got.values("uretprobe:work", "retval") == [0, 1, 3, 4]
    assert got.values("uretprobe:tidy", "retval") == [100, 102, 106, 108]
    assert got.values("uretprobe:guard", "retval") == [100, 102, -2, 106, 108, -5]


def test_a_rust_panic_is_caught(wisp, tmp):
    program = tmp / "panicker"
    run("rustc", "-O", PROGRAMS / "panicker.rs", "-o", program)
    got = record(wisp, *returns(program, "work", "guard"), "--", program)
    assert got.output.split() == ["7", "-1", "21"]
    assert got.values("uretprobe:work", "retval") == [7, 21]
    assert got.values("uretprobe:guard", "retval") == [7, -1, 21]


@pytest.fixture(scope="module")
def grower(tmp_path_factory):
    folder = tmp_path_factory.mktemp("go")
    run("env", f"GOCACHE={folder}/cache", "go", "build", "-o", "grower",
        shutil.copy(PROGRAMS / "grower.go", folder), cwd=folder)
    return folder / "grower"


def test_gos_arguments_results_and_strings(wisp, grower):
    numbers = ",".join(f"arg{number}" for number in range(11))
    got = record(wisp, "-e", f"uprobe:{grower}:main.weigh({numbers})",
                 "-e", f"uprobe:{grower}:main.label(word=arg0:str,name=*(arg2+8):str)",
                 *returns(grower, "main.weigh", "main.rescue"),
                 *returns(grower, "main.label", fields="(retval:str)"), "--", grower)
    assert "66 tea  20 -1" in got.messages
    assert [list(each.values()) for each in got.fields("uprobe:main.weigh")] == [[*range(1, 12)]]
    assert got.fields("uprobe:main.label") == [{"word": "cup", "name": "teapot"},
                                               {"word": "", "name": "teapot"}]
    assert [event["fields"]["retval"] for event in got.all if "retval" in event["fields"]] == \
        [66, "tea", "", 20, -1]
    assert "unknown place on the stack" in wisp.refuses(
        "list", "-e", f"uretprobe:{grower}:runtime.nanotime1.abi0")


def test_a_go_call_starts_and_ends_once_while_its_stack_grows(wisp, grower):
    got = record(wisp, "-e", f"uprobe:{grower}:main.climb(arg0)", *returns(grower, "main.climb"),
                 "--", grower)
    assert "66 tea  20 -1" in got.messages
    for name, field in [("uprobe:main.climb", "arg0"), ("uretprobe:main.climb", "retval")]:
        assert Counter(got.values(name, field)) == Counter([*range(501)] * 4)
