"""What earlier releases stored, and programs built with their headers, go on working."""
import json

from harness import BUILD, run


def lines(text):
    return [json.loads(line) for line in text.splitlines()]


def as_far_as(old, new):
    """`new`, without the members that later releases have added to `old`."""
    if isinstance(old, dict) and isinstance(new, dict):
        return {key: as_far_as(old[key], value) for key, value in new.items() if key in old}
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        return [as_far_as(*pair) for pair in zip(old, new)]
    return new


def assert_as_kept(found, file):
    kept = lines(file.read_text())
    assert kept and as_far_as(kept, found) == kept


def build(samples, name, *flags):
    run("gcc", f"-I{samples}/include", "-o", samples / name, samples / f"{name}.c",
        f"-L{BUILD}/lib", f"-Wl,-rpath,{BUILD}/lib,--no-as-needed", *flags)
    return samples / name


def test_traces_read_as_they_did(wisp, samples):
    for name in ("programs", "compressed", "kernel", "archive", "collected"):
        assert_as_kept(wisp.events(samples / name), samples / f"{name}.events")


def test_an_archive_gives_the_same_samples_and_can_be_continued(wisp, samples):
    def replay():
        return lines(wisp("monitor", "--json", "--read", samples / "archive").stdout)

    before = replay()
    assert_as_kept(before, samples / "archive.samples")
    wisp("monitor", "--archive", samples / "archive", "-i", "100ms", "-d", "200ms")
    assert len(replay()) > len(before)


def test_a_session_file_makes_the_same_session(wisp, samples, tmp):
    wisp("load", "-i", samples / "saved.lttng", "--override-url", tmp / "trace")
    kept, found = json.loads((samples / "saved.status").read_text()), wisp.json("status")
    for member in ("name", "mode", "clock", "channels", "trackers"):
        assert as_far_as(kept[member], found[member]) == kept[member]


def test_a_spool_is_sent_and_a_collector_takes_its_frames(wisp, samples, collect, tmp):
    wisp("send", samples / "spool", "--set-url", collect(tmp / "anew"))
    assert_as_kept(wisp.events(tmp / "anew"), samples / "collected.events")


def test_a_collector_knows_what_its_folder_already_has(wisp, samples, collect):
    url = collect(samples / "collected")
    wisp("send", samples / "spool", "--set-url", url)
    assert [session["state"] for session in wisp.json("list", url)["sessions"]] == ["ended"]
    assert_as_kept(wisp.events(samples / "collected"), samples / "collected.events")


def test_probes_of_every_type_record_the_same(wisp, samples, tmp):
    wisp("record", "-o", tmp / "trace", "-u", "*", "--", build(samples, "types"))
    assert [(event["name"], event["fields"]) for event in wisp.events(tmp / "trace")] == \
        [(event["name"], event["fields"])
         for event in lines((samples / "programs.events").read_text())]


def test_programs_that_link_the_libraries_work(wisp, samples, tmp):
    wisp.run(build(samples, "control", "-lwispctl"), tmp / "trace",
             build(samples, "shop", "-lwisp"))
    assert wisp.summary(tmp / "trace")["by_event"] == {"shop:order": 1000}


def test_a_program_built_with_the_headers_for_lttng_records(wisp, samples, tmp):
    ported = build(samples, "ported", f"-I{samples}/include/wisp-lttng", "-lwisp")
    wisp("record", "-o", tmp / "trace", "-u", "*", "--", ported)
    assert [event["fields"]["msg"] for event in wisp.events(tmp / "trace")] == ["written for LTTng"]
