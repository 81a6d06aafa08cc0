"""Code written for LTTng-UST builds unchanged against wisp, and gives LTTng's events."""
import gzip
import itertools
import shutil
from pathlib import Path

import pytest

import judge
from harness import BUILD, ROOT, run

SOURCES = Path(__file__).parent / "sources"
EXAMPLES = Path("usr/share/doc/liblttng-ust-dev/examples")
WISP_FLAGS = ([f"-I{ROOT}/include", f"-I{ROOT}/include/wisp-lttng"],
              [f"-L{BUILD}/lib", f"-Wl,-rpath,{BUILD}/lib", "-Wl,--no-as-needed", "-lwisp"])
LTTNG_FLAGS = ([], ["-Wl,--no-as-needed", "-llttng-ust", "-ldl"])
serial = itertools.count()


def recorded(command, start, folder, *rule):
    trace = folder / f"trace{next(serial)}"
    command("create", trace.name, "-o", trace)
    command("enable-event", "-u", *(rule or ("-a", "-x", "lttng_ust_statedump:*,lttng_ust_lib:*")))
    command("start")
    start()
    command("destroy")
    return [(event["name"], event["fields"]) for event in judge.events(trace)]


@pytest.fixture(scope="module")
def examples(tmp_path_factory):
    """Debian's own, fetched where the image leaves /usr/share/doc out."""
    folder = tmp_path_factory.mktemp("examples")
    if ("/" / EXAMPLES).is_dir():
        shutil.copytree("/" / EXAMPLES, folder / EXAMPLES)
    else:
        run("apt-get", "download", "liblttng-ust-dev", cwd=folder)
        run("dpkg-deb", "-x", *folder.glob("*.deb"), folder)
    for packed in folder.glob(f"{EXAMPLES}/**/*.gz"):
        packed.with_suffix("").write_bytes(gzip.decompress(packed.read_bytes()))
    return folder / EXAMPLES


# For each: the commands that build ./program, given a compiler with its flags and the libraries.
RECIPES = {
    "easy-ust": "{cc} -o program sample.c tp.c {libs}",
    "hello-static-lib": "{cc} -c tp.c && ar rcs tp.a tp.o && {cc} -o program hello.c tp.a {libs}",
    "demo": "{cc} -shared -fPIC -o tp.so tp.c tp2.c tp3.c {libs} && "
            "{cc} -o program demo.c -Wl,--no-as-needed $PWD/tp.so -ldl",
    "gen-tp": "/usr/bin/python3 /usr/bin/lttng-gen-tp -o sample_tracepoint.h "
              "-o sample_tracepoint.c sample_tracepoint.tp && "
              "{cc} -o program sample.c sample_tracepoint.c {libs}",
    "demo-tracef": "{cc} -o program demo-tracef.c {libs}",
    "demo-tracef/v": "{cc} -o program demo-vtracef.c {libs}",
    "demo-tracelog": "{cc} -o program demo-tracelog.c {libs}",
    "demo-tracelog/v": "{cc} -o program demo-vtracelog.c {libs}",
    "cmake-multiple-shared-libraries":
        "{cxx} -shared -fPIC -o tp.so tracepoint-provider.cpp {libs} && "
        "{cxx} -shared -fPIC -o a.so aligner-lib.cpp $PWD/tp.so && "
        "{cxx} -shared -fPIC -o t.so tester-lib.cpp $PWD/tp.so && "
        "{cxx} -o program tester.cpp $PWD/a.so $PWD/t.so $PWD/tp.so {libs}",
}


@pytest.mark.parametrize("name", RECIPES)
def test_debians_examples_give_the_same_events(wisp, lttng, examples, tmp, name):
    hurry = tmp / "hurry.so"
    run("gcc", "-shared", "-fPIC", "-o", hurry, SOURCES / "hurry.c")
    outcomes = []
    for tracer, (cflags, libs) in ((wisp, WISP_FLAGS), (lttng, LTTNG_FLAGS)):
        folder = shutil.copytree(examples / name.partition("/")[0], tmp / f"build{next(serial)}")
        flags = " ".join(["-O2", "-I.", *cflags])
        run("sh", "-ec", RECIPES[name].format(cc=f"gcc {flags}", cxx=f"g++ {flags}",
                                              libs=" ".join(libs)), cwd=folder)
        assert ("lttng" in run("ldd", folder / "program").stdout) == (tracer is lttng)
        first_of_a_million = ("-a", "-f", "intfield < 100") * (name == "hello-static-lib")
        outcomes.append(recorded(
            tracer, lambda: tracer.run("env", f"LD_PRELOAD={hurry}", folder / "program"), tmp,
            *first_of_a_million))
    assert outcomes[0] and outcomes[0] == outcomes[1]


def test_every_macro_gives_what_it_gives_in_lttng(wisp, lttng, tmp):
    rules = [("every:*",), ("every:*", "--loglevel", "TRACE_CRIT"),
             ("every:field", "-f", 'secret > 5 && hidden < 50 && unseen == "some*"')]
    run("gcc", f"-I{SOURCES}", "-o", tmp / "theirs", SOURCES / "every.c", *LTTNG_FLAGS[1])
    expected = [recorded(lttng, lambda: lttng.run(tmp / "theirs"), tmp, *rule) for rule in rules]
    assert list(map(len, expected)) == [9, 1, 2]
    for compiler in ("gcc -std=c99 -O0", "clang -O2", "g++ -std=c++11 -xc++ -O2", "clang++ -xc++"):
        run(*compiler.split(), "-Wall", "-Wextra", "-Werror", *WISP_FLAGS[0], "-o", tmp / "ours",
            SOURCES / "every.c", *WISP_FLAGS[1])
        assert [recorded(wisp, lambda: wisp.run(tmp / "ours"), tmp, *rule)
                for rule in rules] == expected


def test_one_file_may_test_an_event_and_another_fire_it(wisp, tmp):
    run("gcc", *WISP_FLAGS[0], "-DFIRING", "-c", "-o", tmp / "firing.o", SOURCES / "apart.c")
    run("gcc", *WISP_FLAGS[0], "-o", tmp / "ours", SOURCES / "apart.c", tmp / "firing.o",
        *WISP_FLAGS[1])
    assert recorded(wisp, lambda: wisp.run(tmp / "ours"), tmp) == \
        [("apart:step", {"number": number}) for number in range(3)]


def test_its_events_are_known_from_the_file(wisp, tmp):
    run("gcc", "-O2", *WISP_FLAGS[0], "-o", tmp / "ours", SOURCES / "every.c")
    said = wisp("record", "-u", "every:garve", "--", tmp / "ours").stderr
    assert "did you mean 'every:grave'" in said
    debugger = wisp.spawn("gdb", "-batch", "-ex", "break -probe-stap every:grave", "-ex", "run",
                          "-ex", "python print('pid', gdb.selected_inferior().pid, flush=True)",
                          "-ex", "shell read line", tmp / "ours")
    pid = next(line for line in debugger.stdout if line.startswith("pid ")).split()[1]
    process, = wisp.json("list", "-u", "-p", pid)["processes"]
    assert {event["name"]: event["level"] for event in process["events"]} == \
        {"every:field": 13, "every:bare": 13, "every:grave": 2, "every:slight": 13}
    debugger.communicate("\n")
