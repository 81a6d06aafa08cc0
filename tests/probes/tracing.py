"""Recording a program, started by wisp or already running, and reading the result."""
import itertools
import os
import subprocess
from pathlib import Path

import pytest

from harness import BUILD, PATIENCE, WISP, run

PROGRAMS = Path(__file__).parent / "programs"
CUT = 2**64 - 1
NOBODY = ("setpriv", "--reuid=65534", "--regid=65534", "--clear-groups")
as_root = pytest.mark.skipif(os.geteuid() != 0, reason="breakpoints and profiles need root")
numbers = itertools.count()


class Recording:
    def __init__(self, wisp, trace, messages, output=""):
        self.trace, self.messages, self.output = trace, messages, output
        self.all = wisp.events(trace)
        self.lost = wisp.summary(trace)["lost"]

    def events(self, name):
        return [event for event in self.all if event["name"] == name]

    def fields(self, name):
        return [event["fields"] for event in self.events(name)]

    def values(self, name, field):
        return [fields[field] for fields in self.fields(name)]

    def names(self, event):
        """An event's user stack, named from nothing but the trace."""
        mappings = [other["fields"] for other in self.events("symbols:mapping")
                    if process_of(other) == process_of(event)
                    and other["time"] <= event["time"]]
        functions = self.fields("symbols:function")
        names = []
        for depth, address in enumerate(event["context"]["callstack_user"]):
            place = address - bool(depth)
            found = [function["name"] for mapping in mappings
                     if 0 <= place - mapping["start"] < mapping["size"]
                     for function in functions if function["file"] == mapping["file"]
                     and 0 <= place - mapping["start"] + mapping["offset"] - function["offset"]
                     < function["size"]]
            names.append("[cut]" if address == CUT else found[-1] if found else "?")
        return names


def process_of(event):
    return event["context"].get("pid", event["context"].get("vpid"))


def new_trace(wisp):
    return wisp.home.parent / f"trace{next(numbers)}"


def record(wisp, *arguments, **options):
    trace = new_trace(wisp)
    done = wisp("record", "-o", trace, *arguments, **options)
    return Recording(wisp, trace, done.stderr, done.stdout)


def start_gated(wisp, *command, **options):
    """Starts a program that prints a line once it is ready, and then waits for one."""
    child = wisp.spawn(*command, **options)
    assert child.stdout.readline() == "ready\n"
    return child


def release(child):
    child.stdin.write("\n")
    child.stdin.flush()


class Attached:
    """`wisp record -p` or `--cgroup`, from the moment that its probes are in place."""

    def __init__(self, wisp, target, *arguments, option="-p"):
        self.wisp, self.trace, self.messages = wisp, new_trace(wisp), ""
        self.recorder = wisp.spawn(WISP, "record", "-o", self.trace, option, target, *arguments,
                                   stderr=subprocess.PIPE)
        while "wisp: recording" not in self.messages:
            line = self.recorder.stderr.readline()
            assert line, self.messages
            self.messages += line

    def finish(self):
        self.messages += self.recorder.stderr.read()
        assert self.recorder.wait(PATIENCE) == 0, self.messages
        return Recording(self.wisp, self.trace, self.messages)

    def stop(self):
        self.recorder.terminate()
        return self.finish()


def record_running(wisp, child, *arguments):
    attached = Attached(wisp, child.pid, *arguments)
    release(child)
    assert child.wait(PATIENCE) == 0
    return attached.finish()


def as_nobody(wisp, tmp):
    """The start of a command line that runs a copy of wisp without privileges."""
    run("cp", "-r", BUILD / "bin", BUILD / "lib", tmp)
    home = tmp / "nobody"
    home.mkdir()
    os.chown(home, 65534, 65534)
    return (*NOBODY, "env", f"WISP_HOME={home}", tmp / "bin/wisp")
