"""The daemon validates each request against the model, and reports what is true."""
import errno
import json
import os
import socket
from xml.etree import ElementTree

import pytest

from harness import wait_until
from writers import WRITER, Writer, begin, frozen_daemon


def request(wisp, what, **arguments):
    with socket.socket(socket.AF_UNIX) as connection:
        connection.connect(wisp.json("daemon", "start")["folder"] + "/control")
        line = json.dumps({"version": 1, "request": what, **arguments})
        connection.sendall(line.encode() + b"\n")
        return json.loads(connection.makefile().readline())


@pytest.mark.parametrize("rule, number, words", [
    ({"pattern": "a", "kind": "nonsense"}, errno.ENOTSUP, "'nonsense' is not a kind of rule"),
    ({"pattern": "a", "level_max": 300}, errno.EINVAL, "'level_max' must be"),
    ({"pattern": "a", "exclusions": [1]}, errno.EINVAL, "'exclusions' must be a string"),
    ({"filter": "1"}, errno.EINVAL, "'pattern' must be a string"),
])
def test_a_malformed_rule_is_refused_with_its_whole_request(wisp, rule, number, words):
    wisp("create", "s", "--no-output")
    answer = request(wisp, "enable-event", session="s", domain="user",
                     rules=[{"pattern": "good"}, rule])
    assert answer["errno"] == number and words in answer["error"]
    assert wisp.json("status")["channels"] == []


def test_unknown_and_null_members_are_ignored(wisp):
    answer = request(wisp, "create", name="s", clock=None, output=None, novelty=[1])
    assert answer["result"]["name"] == "s"


def test_no_request_can_make_a_session_that_only_counts(wisp):
    assert "is not a mode" in request(wisp, "create", name="s", mode="count")["error"]


def test_a_trigger_is_no_session_and_leaves_nothing_to_recover(wisp):
    wisp("add-trigger", "--name", "t", "--condition", "event-rule-matches", "--name", "*",
         "--action", "notify")
    writer = Writer(wisp).do("fire 3")
    assert wisp.json("daemon", "status")["sessions"] == 0
    assert wisp.json("recover")["recovered"] == []
    writer.do("fire 4")
    wait_until(lambda: wisp.json("list-triggers")["triggers"][0]["fired"] == 7, "seven matches")


def lost_packets(wisp):
    listing = ElementTree.fromstring(wisp("--mi", "xml", "list", "s").stdout)
    return int(listing.find(".//{*}lost_packets").text)


@pytest.mark.parametrize("mode", ["--overwrite", "--discard"])
def test_lost_packets_are_the_sub_buffers_that_were_overwritten(wisp, mode):
    begin(wisp, "--subbuf-size=4k", "--num-subbuf=4", mode)
    writer = Writer(wisp, command=("taskset", "-c", min(os.sched_getaffinity(0)), WRITER))
    writer.do("fire 1")
    assert lost_packets(wisp) == 0
    with frozen_daemon(wisp):
        writer.do("fire 20000")
    status = wisp.json("stop")
    assert status["lost"] > 10000
    if mode == "--discard":
        assert lost_packets(wisp) == 0
    else:
        # The ring kept between three and four sub-buffers, and the lost ones were as full.
        kept = status["events"] - 1
        assert 3 <= lost_packets(wisp) * kept / status["lost"] <= 4.1
