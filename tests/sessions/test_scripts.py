"""LTTng's scripts and session files, and what other programs read."""
import json
import shlex
import socket
from xml.etree import ElementTree

import pytest

import judge
from harness import run, wait_until
from writers import Writer

SCRIPT = """
    create web --output={output}
    enable-channel --userspace big --subbuf-size=1M --num-subbuf=8 --buffers-uid --switch-timer=5000
    enable-channel -u slow --subbuf-size 8k --num-subbuf 2 --blocking-timeout=inf -C 1M -W 4
    enable-channel -u last --subbuf-size 8k --num-subbuf 2 --overwrite
    enable-event -u -c big 'shop:*' --filter 'qty > 1 && item != "<t&a>"'
    enable-event -u -c slow log:error,log:info --loglevel=TRACE_WARNING
    enable-event -u -c last 'test:*' --loglevel-only=TRACE_DEBUG_LINE
    disable-event -u -c slow log:info
    disable-channel -u last
    add-context -u -c big -t vpid -t procname
    track -u --vuid=0,1000
    enable-rotation --size=100M --timer=1h
"""


def play(command, output, *prefix):
    return [command(*prefix, *shlex.split(line.format(output=output)))
            for line in SCRIPT.strip().splitlines()]


def settings(wisp, name="web"):
    """All that a session file holds, in an order of its own."""
    status = wisp.json("status", name)
    for channel in status["channels"]:
        channel["rules"].sort(key=str)
        channel["contexts"].sort()
    for tracker in status["trackers"]:
        tracker["ids"].sort()
    status["channels"].sort(key=lambda channel: channel["name"])
    return {key: status[key] for key in ("name", "mode", "active", "channels", "trackers",
                                         "rotation", "output", "snapshot_outputs")}


@pytest.fixture
def saved(wisp, tmp):
    """A file of wisp's, and the settings that it should give."""
    play(wisp, tmp / "trace")
    expected = settings(wisp)
    wisp("save", "web", "-o", tmp)
    wisp("destroy")
    return tmp / "web.lttng", expected


def test_each_loads_the_others_files(wisp, lttng, saved, tmp):
    file, expected = saved
    run("xmllint", "--noout", "--schema", "/usr/share/xml/lttng/session.xsd", file)
    lttng("load", "-i", file)
    lttng("save", "web", "-o", tmp / "round-trip")
    lttng("destroy", "web")
    play(lttng, tmp / "trace")
    lttng("save", "web", "-o", tmp / "theirs")
    for folder in ("round-trip", "theirs"):
        wisp("load", "--force", "-i", tmp / folder, "web")
        if folder == "round-trip":
            wisp("disable-channel", "-u", "last")  # `lttng load` turns every channel on
        assert settings(wisp) == expected


def texts(element):
    return [(node.tag.partition("}")[2], (node.text or "").strip()) for node in element.iter()]


def test_the_machine_interface_has_what_lttngs_has(wisp, lttng, tmp):
    def facts(command, output):
        play(command, output)
        for arguments in (("start",), ("list",), ("list", "web"), ("stop",), ("destroy",)):
            said = command("--mi", "xml", *arguments)
            root = ElementTree.fromstring(getattr(said, "stdout", said))
            yield root.tag, {(tag, text.replace(str(output), "OUTPUT")) for tag, text in texts(root)
                             if text and tag not in ("monitor_timer_interval", "loglevel")}

    for (our_root, ours), (their_root, theirs) in zip(facts(wisp, tmp / "ours"),
                                                      facts(lttng, tmp / "theirs")):
        assert our_root == their_root and theirs - ours == set()


def test_every_command_speaks_xml_and_json(wisp, tmp):
    more = ["start", "status", "rotate", "regenerate statedump", "clear", "set-session web",
            "untrack -u --vuid=1000", "disable-rotation --size", "stop", "save -f", "destroy",
            "load", "add-trigger --condition event-rule-matches --action notify", "list-triggers",
            "remove-trigger trigger0", "destroy --all", "create f --snapshot", "enable-event -u -a",
            "start", "snapshot record", "snapshot list-output", "destroy", "list -u", "version"]
    for option, parse in (("--mi=xml", ElementTree.fromstring), ("--json", json.loads)):
        answers = play(wisp, tmp / option, option) + [wisp(option, *line.split()) for line in more]
        assert all(len(parse(answer.stdout)) for answer in answers)
    failed = ElementTree.fromstring(wisp("--mi", "xml", "start", "none", status=1).stdout)
    assert ("success", "false") in texts(failed)


def test_a_control_character_in_a_trigger_leaves_the_xml_well_formed(wisp):
    wisp("add-trigger", "--condition", "event-rule-matches", "--type=user",
         "--filter", 'item == "a\x01b"', "--action", "notify")
    listed = ElementTree.fromstring(wisp("--mi", "xml", "list-triggers").stdout)
    assert ("filter", 'item == "a?b"') in texts(listed)


def reordered(text):
    root = ElementTree.fromstring(text)
    for node in root.iter():
        if len({child.tag for child in node}) == len(node):
            node[:] = reversed(node)
    return ElementTree.tostring(root)


EDITS = {
    "bom-crlf": lambda text: b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode(),
    "utf-16": lambda text: text.encode("utf-16"),
    "utf-16-be": lambda text: ("\ufeff" + text.replace("UTF-8", "UTF-16")).encode("utf-16-be"),
    "mislabelled": lambda text: text.replace("UTF-8", "UTF-16").encode(),
    "latin-1": lambda text: (text.replace("UTF-8", "ISO-8859-1") + "<!-- é -->").encode("latin-1"),
    "comments": lambda text: text.replace("</", "<!-- why --></").encode(),
    "spaces": lambda text: ("\n\n" + text.replace("</", " \n\t</").replace("e>", "e> ")).encode(),
    "case": lambda text: text.replace("true", "True").replace("DISCARD", "discard").encode(),
    "order": reordered,
}


@pytest.mark.parametrize("edit", EDITS.values(), ids=EDITS)
def test_a_file_as_people_edit_it_loads_the_same(wisp, saved, edit):
    file, expected = saved
    file.write_bytes(edit(file.read_text()))
    wisp("load", "-i", file)
    assert settings(wisp) == expected


@pytest.mark.parametrize("old, new, cause", [
    ("</subbuffer_count>", "</subbuffer_cuont>", "not well-formed"),
    ("<enabled>true</enabled>", "<enabeld>true</enabeld>", "did you mean 'enabled'"),
    ("<enabled>true", "<enabled>maybe", "true or false, not 'maybe'"),
    ("<subbuffer_count>8", "<subbuffer_count>eight", "whole number, not 'eight'"),
    (">DISCARD<", ">DISCRAD<", "did you mean 'DISCARD'"),
    ("qty &gt; 1", "qty = 1", "write == to compare"),
    ("<sessions>", '<!DOCTYPE s [<!ENTITY e SYSTEM "/etc/hostname">]><sessions>', "DOCTYPE"),
])
def test_an_error_gives_file_line_and_cause(wisp, saved, old, new, cause):
    file, _ = saved
    text = file.read_text()
    file.write_text(text.replace(old, new, 1))
    said = wisp.refuses("load", "-i", file)
    assert f"{file}:{text[:text.index(old)].count(chr(10)) + 1}: " in said and cause in said
    assert wisp.json("list") == {"sessions": []}


def test_bytes_outside_the_declared_encoding_get_one_line(wisp, tmp):
    (tmp / "s.lttng").write_bytes(b'<?xml version="1.0" encoding="Shift_JIS"?><sessions>\x81 \xff')
    assert "not in the encoding that it declares" in wisp.refuses("load", "-i", tmp)


@pytest.mark.parametrize("character", ["\x01", "\uffff"])
def test_what_xml_cannot_hold_is_not_saved_as_something_else(wisp, tmp, character):
    wisp("create", "web")
    wisp("enable-event", "-u", "shop:*", "--filter", f'item == "{character}"')
    assert "the <filter> 'item == \"?" in wisp.refuses("save", "-o", tmp)
    assert not list(tmp.glob("*.lttng"))
    assert ElementTree.fromstring(wisp("--mi", "xml", "list", "web").stdout).findall(".//{*}event")


def test_a_late_failure_leaves_no_session(wisp, saved, tmp):
    file, _ = saved
    (tmp / "z.lttng").write_text(file.read_text().replace(">web<", ">z<").replace("VPID", "MOOD"))
    assert "z.lttng:4: programs have no context 'mood'" in wisp.refuses("load", "-i", tmp)
    assert wisp.json("list") == {"sessions": []}
    file.write_text("<sessions>" + " " * (9 << 20))
    assert "over the limit" in wisp.refuses("load", "-i", file)


def test_names_and_paths_stay_text(wisp, tmp):
    name, output = ' a "b" <c> & \'d\' é..\\n$(x)', tmp / 'x/../o "u" <t> é'
    wisp("create", name, "-o", output)
    wisp("enable-event", "-u", "-c", name, "test:count")
    wisp("start")
    Writer(wisp).do("fire 1")
    expected = settings(wisp, name)
    assert (expected["name"], expected["output"]["url"]) == (name, str(output))
    assert name in [node.text for node in
                    ElementTree.fromstring(wisp("--mi", "xml", "list").stdout).iter()]
    wisp("save")
    wisp("destroy")
    assert judge.environment(output)["trace_name"] == name

    assert "already has a trace" in wisp("load", name).stderr
    loaded = settings(wisp, name)
    assert (loaded["active"], loaded["channels"][0]["name"], loaded["output"]["url"]) == \
        (True, name, f"{output}-2")
    assert "not UTF-8" in wisp.refuses("create", "caf\udce9")


def test_doctor_names_a_fix(wisp):
    checks = wisp.json("doctor", env={"GLIBC_TUNABLES": "glibc.pthread.rseq=0"})["checks"]
    by_name = {check["name"]: check for check in checks}
    assert by_name["installation"]["verdict"] == "ok"
    assert by_name["rseq"]["verdict"] == "limited" and "GLIBC_TUNABLES" in by_name["rseq"]["fix"]
    assert wisp.json("daemon", "status", status=1)["running"] is False


def rules_of(wisp):
    return wisp.json("status")["channels"][0]["rules"]


def test_disabling_counters_leaves_a_channels_other_rules(wisp):
    wisp("create", "s", "--no-output")
    wisp("enable-event", "-u", "test:count", "--counters")
    wisp("disable-event", "-u", "--counters")
    assert {rule["kind"]: rule["enabled"] for rule in rules_of(wisp)} == \
        {"tracepoint": True, "counters": False}


def test_every_exclude_option_counts(wisp):
    wisp("create", "s", "--no-output")
    wisp("enable-event", "-u", "--all", "-x", "a:b,a:c", "--exclude", "a:d")
    assert rules_of(wisp)[0]["exclusions"] == ["a:b", "a:c", "a:d"]


def test_counters_at_the_usual_interval_are_loaded_as_saved(wisp):
    wisp("create", "s", "--no-output")
    assert "Enabled counters in " in wisp("enable-event", "--counters").stdout
    before = rules_of(wisp)
    wisp("save")
    wisp("load", "--force")
    assert rules_of(wisp) == before


def test_a_name_is_looked_for_among_lttngs_files_too(wisp, tmp):
    wisp("create", "old", "--no-output")
    wisp("save", "-o", tmp / ".lttng/sessions")
    wisp("destroy")
    wisp("create", "new", "--no-output")
    wisp("save")
    wisp("load", "old", env={"LTTNG_HOME": str(tmp)})
    assert wisp.json("status")["name"] == "old"


def test_every_transient_session_ends_with_its_connection_and_no_other(wisp):
    wisp("create", "s", "--no-output")
    with socket.socket(socket.AF_UNIX) as link:
        link.connect(f"{wisp.json('daemon', 'status')['folder']}/control")
        with link.makefile("rw") as lines:
            for request, name, transient in (("create", "a", True), ("create", "b", True),
                                             ("destroy", "b", True), ("create", "b", False)):
                print(json.dumps({"version": 1, "request": request, "name": name, "session": name,
                                  "transient": transient}), file=lines, flush=True)
                assert "result" in json.loads(lines.readline())
    wait_until(lambda: [each["name"] for each in wisp.json("list")["sessions"]] == ["s", "b"],
               "only the transient session has ended")
