"""<wisp/probe.h>, under the compilers and in the kinds of program that people have."""
import re
from pathlib import Path

import pytest

import judge
from harness import ROOT, run

SOURCES = Path(__file__).parent / "sources"
STRICT = ["-Wall", "-Wextra", "-Wshadow", "-pedantic", "-Werror", f"-I{ROOT}/include"]
COMPILERS = {"gcc": ["gcc", "-std=c99"], "clang": ["clang", "-std=c99"],
             "g++": ["g++", "-std=c++11", "-xc++"], "clang++": ["clang++", "-std=c++11", "-xc++"]}
each_compiler = pytest.mark.parametrize("compiler", COMPILERS.values(), ids=COMPILERS)


def build(compiler, output, *arguments):
    run(*compiler, *STRICT, "-o", output, *arguments)
    return output


def record(wisp, *command, env=None):
    trace = wisp.home / f"trace-{Path(command[0]).name}"
    return trace, wisp("record", "-u", "*", "-o", trace, "--", *command, env=env).stdout


@each_compiler
def test_every_type_comes_out_as_it_went_in(wisp, tmp, compiler):
    program = build(compiler, tmp / "types", "-O2", SOURCES / "types.c")
    assert run(program).stdout == "0 0\n", "off, a probe evaluates nothing"
    trace, printed = record(wisp, program)
    assert printed == "3 1\n"

    events = wisp.events(trace)
    assert events == judge.events(trace)
    none, numbers, usual, null, huge, many, short, cut = (event["fields"] for event in events)
    assert none == {}
    assert list(numbers.values()) == [2**8 - 1, 2**16 - 1, 2**32 - 1, 2**64 - 1, -2**7, -2**15,
                                      -2**31, -2**63, 1, 2, 3, 4, 1.5, -1e100, 0x1234]
    assert usual == {"string": 'tea "é"\n', "slice": "abc", "_slice_cut": 0, "blob": [0, 255],
                     "_blob_cut": 0, "fixed": [-1, 2, -3], "list": [0.5, -2], "_list_cut": 0,
                     "colour": {"value": 5, "label": "green"}, "event": 1}
    assert (null["string"], null["blob"], null["_blob_cut"], null["fixed"], null["colour"]) == \
        ("(null)", [], 1, [0, 0, 0], {"value": -1, "label": "red"})
    assert (huge["string"], huge["slice"], huge["_slice_cut"]) == \
        ("h" * 8192 + "[...cut]", "h" * 8192, 1)
    assert (len(huge["blob"]), huge["_blob_cut"]) == (8192, 0)
    assert list(many.values()) == [*range(27), "last"]
    assert (short, cut) == ({"msg": "1 and two"}, {"msg": "h" * 1024 + "[...cut]"})


@each_compiler
@pytest.mark.parametrize("flags", [
    "-O0", "-O2 -fno-pie -no-pie", "-O2 -flto", "-O2 -masm=intel",
    "-O2 -ffunction-sections -fdata-sections -Wl,--gc-sections"])
def test_probes_survive_the_linker(wisp, tmp, compiler, flags):
    flags = flags.split() + ["-fuse-ld=lld"] * ("clang" in compiler[0] and "-flto" in flags)
    program = build(compiler, tmp / "whole", *flags, SOURCES / "caller.c", SOURCES / "library.c")
    run(program)
    trace, _ = record(wisp, program)
    assert [event["fields"]["from"] for event in wisp.events(trace)] == [1, 2]
    assert re.search(r"Provider: part\s+Name: call\n.*\n.*: -?\d@0\(%r\w+\)",
                     run("readelf", "-n", program).stdout)


@each_compiler
def test_a_shared_library_has_its_own_probes(wisp, tmp, compiler):
    library = build(compiler, tmp / "libpart.so", "-O2", "-shared", "-fPIC", SOURCES / "library.c")
    program = build(compiler, tmp / "caller", "-O2", SOURCES / "caller.c", "-xnone", library)
    trace, _ = record(wisp, program)
    assert [event["fields"]["from"] for event in wisp.events(trace)] == [1, 2]


def test_a_static_program_runs_without_the_library(tmp):
    program = build(["gcc"], tmp / "static", "-O2", "-static", SOURCES / "types.c")
    assert run(program).stdout == "0 0\n"


def test_gdb_turns_a_probe_on_and_reads_its_arguments(tmp):
    program = build(["gcc"], tmp / "types", "-O2", SOURCES / "types.c")
    shown = run("gdb", "-batch", "-ex", "break -probe-stap types:others", "-ex", "run",
                "-ex", "print (char *) $_probe_arg0", "-ex", "print $_probe_arg2", program).stdout
    assert '"tea \\"' in shown and "$2 = 3" in shown


@each_compiler
@pytest.mark.parametrize("definition, call, message", [
    ("(u8, a), (u8, b)", "1", r"too few arguments|requires 3 arguments, but 2"),
    ("(u8, a)", "1, 2", r"too many arguments|requires 2 arguments, but 3"),
    ("(u8, twice), (u16, twice)", "1, 2", r"(duplicate member|redeclaration of).*twice"),
    ("(u65, a)", "1", r"this_is_not_a_wisp_field_type"),
    (", ".join(f"(bytes, b{i})" for i in range(15)), ", ".join(["0"] * 30), "at_most_28_arguments"),
], ids=["few", "many", "repeated", "unknown", "past-limit"])
def test_a_misuse_does_not_compile(tmp, compiler, definition, call, message):
    source = tmp / "misuse.c"
    source.write_text(f"#include <wisp/probe.h>\nWISP_EVENT(p, e, {definition});\n"
                      f"int main(void) {{ wisp_trace(p, e, {call}); }}\n")
    done = run(*compiler, f"-I{ROOT}/include", "-fsyntax-only", source, status=1)
    assert re.search(message, done.stderr)


def test_one_name_with_other_fields_is_another_event(wisp, tmp):
    for number, field in enumerate(["(u8, small)", "(f64, real)"]):
        source = tmp / f"v{number}.c"
        source.write_text(f"#include <wisp/probe.h>\nWISP_EVENT(p, e, {field});\n"
                          "int main(void) { wisp_trace(p, e, 7); return 0; }\n")
        build(["gcc"], tmp / f"v{number}", source)
    trace, _ = record(wisp, "sh", "-c", f"{tmp}/v0; {tmp}/v1; {tmp}/v0")
    assert [event["fields"] for event in judge.events(trace)] == \
        [{"small": 7}, {"real": 7.0}, {"small": 7}]
