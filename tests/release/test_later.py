"""What a later release stores or says is refused, in a line that gives both versions.

tests/kernel has the module's case, and tests/stream the wire's.
"""
import json
import re
import socket

from harness import BUILD, run

LATER = 99


def raise_format(file, pattern):
    text, count = re.subn(rf"({pattern})\d+", rf"\g<1>{LATER}", file.read_text())
    assert count == 1
    file.write_text(text)


def assert_refusal(line, kind, path):
    assert re.search(rf"the {kind} '{path}[^']*' has format {LATER}, but wisp \S+ knows only up to "
                     r"\d+; upgrade wisp$", line), line


def test_a_trace(wisp, samples, tmp):
    trace = samples / "programs"
    raise_format(next(trace.rglob("metadata")), "producer_format = ")
    for command in ("view", "report summary", f"export --format ctf -o {tmp}/copy"):
        assert_refusal(wisp.refuses(*command.split(), trace), "trace", trace)
    assert_refusal(wisp.refuses("view", samples), "trace", trace)


def test_an_archive(wisp, samples):
    archive = samples / "archive"
    raise_format(next(archive.rglob("metadata")), "producer_format = ")
    assert_refusal(wisp.refuses("monitor", "--read", archive), "trace", archive)


def test_a_session_file(wisp, samples):
    file = samples / "saved.lttng"
    raise_format(file, r'<\?wisp format="')
    file.write_text(file.read_text().replace("<started>", "<novelty/><started>"))
    assert_refusal(wisp.refuses("load", "-i", file), "session file", file)


def test_a_spool_is_left_as_it_is(wisp, samples):
    spool = samples / "spool"
    raise_format(spool / "manifest.json", '"format": ')
    before = {file: file.read_bytes() for file in spool.iterdir()}
    assert_refusal(wisp.refuses("send", spool), "spool", spool)
    assert {file: file.read_bytes() for file in spool.iterdir()} == before


def test_a_collectors_folder(samples):
    folder = samples / "collected"
    raise_format(folder / ".format", "^")
    line, = run(BUILD / "bin/wisp-collectord", "-o", folder, "--listen", "127.0.0.1:0",
                status=1).stderr.splitlines()
    assert_refusal(line, "collector's folder", folder)


def test_a_request(wisp):
    wisp("create", "idle")
    daemon = wisp.json("daemon", "status")
    with socket.socket(socket.AF_UNIX) as connection:
        connection.connect(f"{daemon['folder']}/control")
        connection.sendall(json.dumps({"version": LATER, "request": "list"}).encode() + b"\n")
        error = json.loads(connection.makefile().readline())["error"]
    assert f"version 1 of the protocol, not {LATER}" in error and str(daemon["pid"]) in error


def test_a_probe_stays_off_and_its_program_runs(wisp, samples, tmp):
    raise_format(samples / "include/wisp/probe-abi.h", "define WISP_ABI_VERSION ")
    run("gcc", f"-I{samples}/include", "-o", tmp / "shop", samples / "shop.c")
    told = wisp("record", "-o", tmp / "trace", "-u", "*", "--", tmp / "shop").stderr
    assert f"probes have format {LATER}" in told and "recorded 0 events" in told


def test_rings(wisp, samples, tmp):
    """The library only claims the later version, so a rule that matches nothing keeps it away."""
    run("gcc", "-static", "-Wl,--gc-sections,--undefined=wisp_refresh", f"-I{samples}/include",
        "-o", tmp / "shop", samples / "shop.c", BUILD / "lib/libwisp.a")
    record = ("record", "-u", "other:*", "--", tmp / "shop")
    assert "rings of format" not in wisp(*record).stderr
    (tmp / "version").write_bytes(bytes([LATER]))
    run("objcopy", f"--update-section=wisp_shm_version={tmp}/version", tmp / "shop")
    assert f"libwisp has rings of format {LATER}" in wisp(*record).stderr
