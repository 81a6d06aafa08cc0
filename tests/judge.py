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


def events(trace):
    return [{"time": message.default_clock_snapshot.ns_from_origin,
             "cpu": int(message.event.packet.context_field["cpu_id"]),
             "name": message.event.name,
             "context": plain(message.event.common_context_field),
             "fields": plain(message.event.payload_field)}
            for message in bt2.TraceCollectionMessageIterator(str(trace))
            if isinstance(message, bt2._EventMessageConst)]


def count(trace):
    table = run("babeltrace2", trace, "-c", "sink.utils.counter", "-p", "step=+0").stdout
    return int(re.findall(r"(\d+) Event message", table)[0])


def tally(trace):
    """How many events it prints, and how many it says were discarded."""
    done = run("babeltrace2", "--names=none", "--no-delta", "--clock-cycles", trace)
    assert "may have discarded" not in done.stderr
    return (done.stdout.count("\n"),
            sum(map(int, re.findall(r"discarded (\d+) events?\b", done.stderr))))
