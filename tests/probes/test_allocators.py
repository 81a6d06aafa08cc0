"""`--with malloc` under each allocator, and what `report memory` makes of it."""
import re
import shutil

import pytest

from harness import BUILD, run
from .tracing import record

MIB = 1 << 20
RUNTIME = 400_000  # what libc and libstdc++ may take for themselves
ALLOCATORS = {"glibc": (), "jemalloc": ("-l:libjemalloc.so.2",),
              "tcmalloc": ("-l:libtcmalloc_minimal.so.4",), "mimalloc": ("-l:libmimalloc.so.2",)}


def assert_each_block_counts_once(wisp, *command):
    got = record(wisp, "--with", "malloc", "--", *command)
    assert got.output == run(*command).stdout
    allocated, kept = map(int, got.output.split()[-2:])
    report = wisp.json("report", "memory", got.trace)
    assert 0 <= report["allocated_bytes"] - allocated < RUNTIME
    assert 0 <= report["unfreed_bytes"] - kept < RUNTIME
    assert report["mapped_bytes"] == 0 and not got.events("libc:unseen_allocator")
    return got.output


@pytest.mark.parametrize("binding", ["lazy", "now"])
@pytest.mark.parametrize("allocator", ALLOCATORS)
def test_every_way_to_get_a_block_counts_once(wisp, compiled, allocator, binding):
    output = assert_each_block_counts_once(wisp, compiled(
        "allocating.cpp", f"-Wl,--no-as-needed,-z,{binding}", *ALLOCATORS[allocator]))
    assert re.findall(r"\w+malloc", output) == [allocator] * (allocator != "glibc")
    assert "handled thrown" in output or allocator == "mimalloc"


@pytest.mark.parametrize("allocator", ["glibc", "jemalloc"])
def test_a_c_programs_plug_in_in_cxx_is_recorded(wisp, compiled, allocator):
    assert_each_block_counts_once(
        wisp, compiled("opener.c", "-Wl,--no-as-needed", *ALLOCATORS[allocator]),
        compiled("allocating.cpp", "-DPLUG_IN", "-shared", "-fPIC"))


def test_every_way_to_map_memory_counts_once(wisp, compiled):
    report = wisp.json("report", "memory",
                       record(wisp, "--with", "malloc", "--", compiled("mapping.c")).trace)
    assert (report["mapped_bytes"], report["unfreed_bytes"]) == (63 * MIB, 11 * MIB)


@pytest.mark.parametrize("table", ["gnu", "sysv"])
def test_an_allocator_inside_the_program_is_named(wisp, compiled, table):
    program = compiled("own_allocator.c", f"-Wl,--hash-style={table}")
    got = record(wisp, "--with", "malloc", "--", program)
    assert got.output == "done\n" and got.values("libc:unseen_allocator", "path") == [str(program)]
    said = wisp("report", "memory", got.trace)
    assert f"'{program}' has an allocator that could not be recorded" in said.stdout + said.stderr


@pytest.mark.parametrize("flags", [("-fsanitize=address",), ("-fsanitize=leak",),
                                   ("-fsanitize=address", "-static-libasan", "-rdynamic")],
                         ids=["asan", "lsan", "static"])
def test_a_sanitizer_finds_what_it_finds_alone(wisp, compiled, tmp, flags):
    program = compiled("leaking.c", "-g", *flags)
    got = record(wisp, "--with", "malloc", "--", program)
    assert got.values("libc:malloc", "size").count(12345) == 1
    assert not got.events("libc:unseen_allocator")

    def frames(done):
        return done.returncode, re.findall(r"#\d+ 0x\w+ (.*)", done.stderr)

    alone = frames(run(program, "leak", status=None))
    assert alone[0] and "work" in alone[1][1]
    assert frames(wisp("record", "--with", "malloc", "-o", tmp / "leak", "--", program, "leak",
                       status=None)) == alone


def test_no_helper_asks_the_dynamic_linker_for_a_function():
    for helper in (BUILD / "lib/wisp").glob("with-*.so"):
        assert not {"dlsym", "dlvsym", "realpath", "__tls_get_addr"} & set(
            re.findall(r"[Uw] (\w+)", run("nm", "-D", helper).stdout)), helper


def test_a_program_in_a_deep_folder_may_instrument_its_malloc(wisp, compiled, tmp):
    folder = tmp.joinpath(*["x" * 200] * 8)  # realpath allocates for a path this long
    folder.mkdir(parents=True)
    program = shutil.copy(compiled("own_allocator.c", "-finstrument-functions"), folder)
    got = record(wisp, "--with", "functions", "--", program)
    assert got.output == "done\n" and got.values("function:mapping", "path") == [program]
