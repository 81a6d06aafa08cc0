"""Recordings of sources/lodger.c."""
import itertools

import judge
from writers import Writer

ALICE, BOB = 61001, 61002
serial = itertools.count()


def steps(trace):
    """The numbers of the lodger's events, according to babeltrace2."""
    events = judge.events(trace) if any(trace.rglob("metadata")) else []
    return [event["fields"]["number"] for event in events if event["name"] == "lodger:step"]


def record(wisp, *command, by=None, **options):
    """The numbers in the trace, what the command printed, and what `wisp record` said."""
    trace = wisp.home / f"trace{next(serial)}"
    done = (by or wisp)("record", "-u", "lodger:*", "-o", trace, "--", *command, **options)
    return steps(trace), done.stdout, done.stderr


def lodge(wisp, *command, preload="", **options):
    """Starts a lodger, and returns once it has reached its first `wait`."""
    return Writer(wisp, {"LD_PRELOAD": str(preload)}, command, **options).wait()
