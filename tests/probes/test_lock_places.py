"""The locks helper records enough to name each lock and the function that took it."""
import functools

import pytest

from harness import BUILD, run
from .tracing import Recording, new_trace, process_of, record, release, start_gated


@functools.cache
def symbols_of(path):
    rows = (line.split() for line in run("nm", "-S", path).stdout.splitlines())
    return [(int(row[0], 16), int(row[1], 16), row[3]) for row in rows if len(row) == 4]


def name_of(address, mappings):
    mapping = next((each for each in reversed(mappings)
                    if 0 <= address - each["start"] < each["size"]), None)
    if not mapping or not mapping["path"]:
        return None
    address += mapping["address"] - mapping["start"]
    return next(name for start, size, name in symbols_of(mapping["path"])
                if 0 <= address - start < size)


def takings(got):
    """Each lock and its taker, named by nm from the mappings that their process had recorded."""
    mappings, named = {}, []
    for event in got.all:
        fields, own = event["fields"], mappings.setdefault(process_of(event), [])
        if event["name"] == "pthread:mapping":
            own.append(fields)
        elif "caller" in fields:
            named.append((name_of(fields["lock"], own), name_of(fields["caller"] - 1, own)))
    return named


def plug_in(compiled, lock, **options):
    return compiled("placed.c", f"-DPLUG_IN={lock}", "-shared", "-fPIC", "-Wl,--build-id",
                    **options)


@pytest.mark.parametrize("compiler, flag", [("gcc", "-pie"), ("gcc", "-no-pie"),
                                            ("musl-gcc", "-pie")])
def test_a_lock_and_its_taker_can_be_named_wherever_they_lie(wisp, compiled, compiler, flag):
    library = plug_in(compiled, "first", compiler=compiler)
    got = record(wisp, "--with", "locks", "--", compiled("placed.c", flag, compiler=compiler),
                 "places", "./placed", cwd=library.parent)
    assert takings(got) == [(None, "take")] * 2 + [("in_data", "each_way")] * 2 + \
        [("in_bss", "each_way")] * 2 + [("of_c11", "each_way")] * 3 + [("first", "take")]
    mappings = [fields for fields in got.fields("pthread:mapping") if fields["path"]]
    assert len(mappings) == 4 and mappings[-1]["path"] == str(library.resolve())
    assert f"Build ID: {mappings[-1]['build_id']}\n" in run("readelf", "-n", library).stdout
    assert run("babeltrace2", got.trace).stdout.count("pthread:") == len(got.all)


@pytest.mark.parametrize("helpers", ["locks", "functions,locks", "locks,functions"])
def test_what_comes_after_an_unloaded_library_does_not_get_its_names(wisp, compiled, helpers):
    got = record(wisp, "--with", helpers, "--", compiled("placed.c"), "unload",
                 plug_in(compiled, "first"), plug_in(compiled, "second"))
    assert takings(got) == [(lock, "take") for lock in ("in_bss", "first", None, "second")]


def test_a_child_records_its_own_mappings(wisp, compiled):
    got = record(wisp, "--with", "locks", "--", compiled("placed.c"), "fork")
    assert takings(got) == [("in_bss", "take")] * 3 and len(got.events("pthread:mapping")) == 4


def start_preloaded(wisp, *command):
    return start_gated(wisp, *command, env={
        "LD_PRELOAD": f"{BUILD}/lib/libwisp.so {BUILD}/lib/wisp/with-locks.so"})


def take_again(child):
    release(child)
    assert child.stdout.readline() == "ready\n"


def test_each_later_session_gets_the_mappings(wisp, compiled):
    child = start_preloaded(wisp, compiled("placed.c"), 1)
    traces = {name: new_trace(wisp) for name in ("early", "late")}
    for name, trace in traces.items():
        wisp("create", name, "-o", trace)
        wisp("enable-event", "-u", "pthread:*")
        wisp("start")
        take_again(child)
    for name, count in (("early", 2), ("late", 1)):
        wisp("destroy", name)
        assert takings(Recording(wisp, traces[name], "")) == [("in_bss", "take")] * count


def test_a_flight_recorder_that_has_wrapped_still_has_the_mappings(wisp, compiled):
    trace = new_trace(wisp)
    wisp("create", "flight", "--snapshot", "-o", trace)
    wisp("enable-channel", "-u", "small", "--subbuf-size", "256k", "--num-subbuf", 4)
    wisp("enable-event", "-u", "pthread:mutex_lock,pthread:mapping", "-c", "small")
    wisp("start")
    start_preloaded(wisp, compiled("placed.c"), 200000)
    wisp("snapshot", "record")
    got = Recording(wisp, trace, "")
    assert len(got.all) < 200000 and takings(got)[-1] == ("in_bss", "take")
    assert len(got.events("pthread:mapping")) <= 2 * (200000 // 16384 + 1)
