"""Probes that are made at run time."""
import errno

import judge
from harness import LIBRARY, ROOT, WISP


def test_python_defines_and_fires_one_through_ctypes(wisp, tmp):
    wisp("record", "-u", "*", "-o", tmp / "trace", "/usr/bin/python3", ROOT / "examples/dynamic.py")
    assert [event["fields"] for event in judge.events(tmp / "trace")] == [
        {"id": id, "price": 2.5, "item": item}
        for id, item in enumerate(["tea", "coffee", "cocoa"])]


def test_a_name_that_a_sequence_takes_is_refused(wisp):
    said = wisp.run("/usr/bin/python3", "-c", """if True:
        import ctypes, sys
        define, probe = ctypes.CDLL(sys.argv[1]).wisp_probe_define, ctypes.c_void_p()
        for fields in b"bytes d, u8 _d_length", b"u8 _d_cut, text d", b"str d, u8 _d_cut":
            print(define(b"a:b", fields, 6, ctypes.byref(probe)))""", LIBRARY).stdout
    assert list(map(int, said.split())) == [-errno.EINVAL, -errno.EINVAL, 0]


def test_a_shell_script_emits(wisp, tmp):
    wisp("record", "-u", "*", "-o", tmp / "trace", "sh", "-ec", f"""
         {WISP} emit deploy:start
         {WISP} emit deploy:step name='a "b" = c' n=-3 share=0.5 agent=007 none= small:u8=255""")
    assert [(event["name"], event["fields"]) for event in judge.events(tmp / "trace")] == [
        ("deploy:start", {}),
        ("deploy:step", {"name": 'a "b" = c', "n": -3, "share": 0.5, "agent": "007", "none": "",
                         "small": 255})]


def test_emit_needs_no_session_and_refuses_what_is_malformed(wisp):
    wisp("emit", "nobody:listens", "a=1")
    for arguments, cause in [(("plain",), "PROVIDER:NAME"), (("a:b", "x"), "NAME=VALUE"),
                             (("a:b", "x:u8=256"), "'256' is not a value of type 'u8'"),
                             (("a:b", "x=1", "x=2"), "different field names"),
                             (("a:b", "x:u7=1"), "known types"), (("a:b", "x-y=1"), "letters")]:
        assert cause in wisp.refuses("emit", *arguments)
