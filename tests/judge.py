"""babeltrace2, as the independent judge of a trace."""
import re

import bt2

from harness import run


def plain(field):
    """A field in the form that `wisp view --json` gives it."""
    if isinstance(field, bt2._EnumerationFieldConst):
        return {"value": int(field), "label": next(iter(field.labels), None)}
    if isinstance(field, bt2._StructureFieldConst):
        return {name: plain(member) for name, member in field.items()
                if not re.fullmatch("_.*_length", name)}
    if isinstance(field, bt2._ArrayFieldConst):
        return [plain(item) for item in field]
    kinds = ((bt2._IntegerFieldConst, int), (bt2._RealFieldConst, float),
             (bt2._StringFieldConst, str))
    return next((kind(field) for base, kind in kinds if isinstance(field, base)), {})


def messages(trace):
    return (message for message in bt2.TraceCollectionMessageIterator(str(trace))
            if isinstance(message, bt2._EventMessageConst))


def as_viewed(message):
    event = message.event
    return {"time": message.default_clock_snapshot.ns_from_origin,
            "cpu": int(event.packet.context_field["cpu_id"]), "name": event.name,
            "context": plain(event.common_context_field), "fields": plain(event.payload_field)}


def events(trace):
    return list(map(as_viewed, messages(trace)))


def events_by_stream(trace):
    return [(message.event.stream.name, as_viewed(message)) for message in messages(trace)]


def environment(trace):
    return {key: str(value)
            for key, value in next(messages(trace)).event.stream.trace.environment.items()}


def count(trace):
    table = run("babeltrace2", trace, "-c", "sink.utils.counter", "-p", "step=+0").stdout
    return int(re.findall(r"(\d+) Event message", table)[0])


def tally(trace):
    """How many events it prints, and how many it says were discarded."""
    done = run("babeltrace2", "--names=none", "--no-delta", "--clock-cycles", trace)
    assert "may have discarded" not in done.stderr
    return (done.stdout.count("\n"),
            sum(map(int, re.findall(r"discarded (\d+) events?\b", done.stderr))))
