"""USDT probes, uprobes and stacks on arm64."""
import shlex
from pathlib import Path

import pytest

import judge
from guest.sysroot import SYSROOT
from harness import ROOT, run
from probes.test_returns import TAIL_CALL, printed, returns
from probes.test_stacks import stacks_in
from probes.tracing import PROGRAMS, Recording

FUNCTIONS = Path(__file__).parent / "functions.c"
NO_FRAMES = "-fomit-frame-pointer"
SIGNED = "-mbranch-protection=standard"


def build(tracing, source, *flags):
    """sys/sdt.h is the host's, which serves every machine."""
    run("aarch64-linux-gnu-gcc", f"--sysroot={SYSROOT}", "-O2", "-D_GNU_SOURCE", "-I",
        ROOT / "include", "-idirafter", "/usr/include/x86_64-linux-gnu", PROGRAMS / source, *flags,
        "-o", tracing.folder / Path(source).stem)


def record(tracing, arguments):
    done = tracing.sh(f"rm -rf trace; wisp record -o trace {arguments}")
    got = Recording(tracing.reader, tracing.folder / "trace", done.stderr, done.stdout)
    assert judge.tally(got.trace) == (len(got.all), 0)
    return got


@pytest.mark.parametrize("flags", ["-O2", "-O0", "-fno-pie -no-pie"])
def test_every_form_of_argument_is_decoded(module, flags):
    build(module, "forms.c", *flags.split())
    got = record(module, "-e 'usdt:./forms:forms:*' -- ./forms")
    assert [list(got.fields(f"forms:{name}")[0].values()) for name in ("widths", "places")] == [
        [-1, 255, -300, 65535, -70000, 2**64 - 1], [-7, 12, 13, -123456, -5, -3]]
    assert got.fields("forms:rare") == [
        {"arg0": 0, "arg1": 10, "arg2": 13, "arg3": -2, "arg4": -5, "arg6": 2**32 - 1}]
    assert "cannot read arg5 of forms:rare, '8f@v0'" in got.messages


def test_strings_are_whole_or_marked(module):
    build(module, "forms.c")
    got = record(module, "-e 'usdt::forms:text(text=arg0:str)' -- ./forms")
    assert got.values("forms:text", "text") == [
        "across", "(null)", "(unreadable)", "x" * 20000, "y" * 65535 + "[...cut]"]


def test_a_guarded_probe_is_counted_in_each_thread(module):
    build(module, "ticker.c")
    got = record(module, "-e usdt::ticker:tick -- ./ticker 50 threads")
    assert sorted(got.values("ticker:tick", "arg0")) == sorted(list(range(50)) * 9)


def test_own_probes_are_the_same_through_their_notes_and_have_stacks(module):
    build(module, "own.c", "-fno-ipa-cp")
    expected = record(module, "-u 'own:*' -- ./own")
    got = record(module, "-u 'own:*' --stacks -- ./own")
    for name in ("own:all", "own:large", "own:step"):
        assert got.fields(name) == expected.fields(name) != []
    stack = got.names(got.events("own:step")[-1])
    assert stack[:2] == ["climb", "main"] and stack[-1] == "_start"


def test_arguments_and_results_of_functions(module):
    build(module, FUNCTIONS)
    got = record(module, "-e 'uprobe::many(first=arg0,eighth=arg7,ninth=arg8:u8,tenth=arg9:str)' "
                 "-e 'uretprobe::chosen(retval:s32)' -e uprobe::awkward+16 -- ./functions")
    assert got.output == "373\n"
    assert {(event["name"], *event["fields"].values()) for event in got.all} == {
        ("uprobe:many", 1, 8, 9, "ten"), ("uretprobe:chosen", 207), ("uprobe:awkward+16",)}


def test_every_function_at_once_leaves_the_program_unharmed(module):
    build(module, FUNCTIONS, SIGNED)
    got = record(module, "-e 'uprobe:./functions:*' -e 'uretprobe:./functions:*' -- ./functions")
    assert got.output == "373\n"
    assert [len(got.events(f"{kind}:main")) for kind in ("uprobe", "uretprobe")] == [1, 1]


@pytest.mark.parametrize("flags", [NO_FRAMES, SIGNED])
def test_each_call_ends_once_with_its_result(module, flags):
    build(module, "leaver.c", flags)
    exact = ["switched", "switched_leaf", "outermost", "sometimes"]
    probes = returns("./leaver", *exact, "middle", "through_*")
    got = record(module, f"{shlex.join(probes)} -- ./leaver")
    for name in exact:
        assert got.fields(f"uretprobe:{name}") == printed(got.output, name) != [], name
    assert got.fields("uretprobe:middle") == printed(got.output, "outermost")
    assert got.fields("uretprobe:through_plt") == [{"retval": -1}, TAIL_CALL]
    assert got.fields("uretprobe:through_pointer") == [TAIL_CALL]


def test_every_condition_of_a_jump(module):
    build(module, Path(__file__).parent / "jumps.c")
    got = record(module, "-e 'uretprobe:./jumps:on_*' -- ./jumps")
    assert [f"{event['name'].split(':')[1]} {event['fields']['retval']}"
            for event in got.all] == got.output.splitlines() != []


def test_gos_arguments_and_growing_stacks(module):
    run("env", "GOARCH=arm64", f"GOCACHE={module.folder}/cache", "go", "build", "-o",
        module.folder / "grower", PROGRAMS / "grower.go")
    got = record(module, "-e 'uprobe:./grower:main.weigh(arg0,arg10)' "
                 "-e 'uprobe:./grower:main.label(word=arg0:str)' -e uprobe:./grower:main.climb "
                 "-e uretprobe:./grower:main.climb -e uretprobe:./grower:main.rescue -- ./grower")
    assert got.fields("uprobe:main.weigh") == [{"arg0": 1, "arg10": 11}]
    assert got.values("uprobe:main.label", "word") == ["cup", ""]
    assert got.values("uretprobe:main.rescue", "retval") == [20, -1]
    assert sorted(got.values("uretprobe:main.climb", "retval")) == sorted([*range(501)] * 4)
    assert len(got.events("uprobe:main.climb")) == 501 * 4


def test_places_that_would_harm_are_refused(module):
    build(module, FUNCTIONS)
    for place, words in [("many+6", "inside an instruction; use +4 or +8"),
                         ("awkward+0", "load of a literal"), ("awkward+4", "atomic operation"),
                         ("awkward+12", "atomic operation")]:
        assert words in module.refuses(f"record -e uprobe:./functions:{place} -- ./functions")


def test_a_library_goes_by_its_bare_name(module):
    got = record(module, "-e 'uprobe:libc:chdir(path=arg0:str)' -- env -C /usr true")
    assert got.values("uprobe:chdir", "path") == ["/usr"]


@pytest.mark.parametrize("mode, flag, start, end", [
    ("plain", NO_FRAMES, ["spin", "middle", "main"], "_start"),
    ("plain", SIGNED, ["spin", "middle", "main"], "_start"),
    ("thread", NO_FRAMES, ["spin", "middle"], None), ("signal", NO_FRAMES, ["spin"], "_start"),
    ("jit", "-O2", ["spin", "Compiled.method(int)", "compile_and_run", "main"], "_start")])
def test_stacks_are_whole(module, mode, flag, start, end):
    build(module, "spinner.c", flag)
    stacks = stacks_in(record(module, f"--profile=199 -- ./spinner {mode}"), "spin")
    assert stacks
    for stack in stacks:
        assert stack[:len(start)] == start and stack[-1] == (end or stack[-1]) != "[cut]", stack


def test_the_kernels_events_have_user_stacks(every):
    build(every, "spinner.c", SIGNED)
    got = record(every, "--syscall=clock_nanosleep --stacks -- ./spinner nap")
    event, = got.events("syscall_entry_clock_nanosleep")
    addresses = event["context"]["callstack_user"]
    assert len(addresses) > 5 and max(addresses) < 2**48, "no address keeps its signature"
    if every.way == "perf":
        assert "nap" in got.names(event) and got.names(event)[-1] == "_start"
