"""Writes sub-traces packet by packet, as wisp's daemon would, and asks the reader for the holes."""
import json
import struct
import uuid

from harness import BUILD, run

LOSSES = 1 << 31
EVER = 2**64 - 1
ALL = -1
OPENED = 5
METADATA = """/* CTF 1.8 */
typealias integer { size = 32; align = 8; } := u32;
typealias integer { size = 64; align = 8; } := u64;
trace { major = 1; minor = 8; uuid = "%s"; byte_order = le;
  packet.header := struct { u32 magic; integer { size = 8; } uuid[16]; u32 stream_id;
                            u64 stream_instance_id; }; };
env { hostname = "%s"; domain = "kernel"; trace_name = "%s"; producer_name = "%s";
      producer_format = 1; };
clock { name = c; freq = 1000000000; offset = %d; };
typealias integer { size = 64; align = 8; map = clock.c.value; } := time;
stream { id = %d;
  packet.context := struct { time timestamp_begin; time timestamp_end; u64 content_size;
    u64 packet_size; u64 packet_seq_num; u64 events_discarded; u32 cpu_id; };
  event.header := struct { time timestamp; }; };
event { name = "%s"; fields := struct { u32 number; }; };
"""


class Rings:
    """An event is a time, which is also its number, or (time, number)."""

    def __init__(self, path, host="alpha", session="s", producer="wisp", origin=0, opened=OPENED,
                 stream_class=0, identity=None, released=False, program=0, event="e"):
        self.path, self.stream_class, self.uuid = path, stream_class, identity or uuid.uuid4()
        self.sequence, self.time, self.program = {}, {}, program
        path.mkdir(parents=True)
        (path / "metadata").write_text(METADATA % (self.uuid, host, session, producer, origin,
                                                   stream_class, event))
        if released:  # as 1.0.0 did
            self.packet(0, begin=opened).packet(0)
        elif producer == "wisp":
            self.packet(LOSSES, begin=opened)

    def packet(self, ring, *events, begin=None, lost=0, skip=0):
        events = [each if isinstance(each, tuple) else (each, each) for each in events]
        begin = self.time[ring] if begin is None else begin
        self.time[ring] = events[-1][0] if events else begin
        self.sequence[ring] = self.sequence.get(ring, -1) + 1 + skip
        bits, cpu = 8 * (84 + 12 * len(events)), ring & ~LOSSES
        with open(self.path / f"channel_{cpu}{'.losses' * (ring != cpu)}", "ab") as stream:
            stream.write(struct.pack("<I16sIQ6QI", 0xc1fc1fc1, self.uuid.bytes, self.stream_class,
                                     self.program << 32 | ring, begin, self.time[ring], bits, bits,
                                     self.sequence[ring], lost, cpu))
            stream.writelines(struct.pack("<QI", *event) for event in events)
        return self

    def open(self, ring, *events, begin=OPENED):
        return self.packet(ring, begin=begin).packet(ring, *events)


def told(trace, *span):
    return [tuple(json.loads(line))
            for line in run(BUILD / "tests/read/holes", trace, *span).stdout.splitlines()]


def holes(trace):
    """(kind, begin, end, cpu, events), each checked to have come before any event after `begin`."""
    found, latest = [], 0
    for line in told(trace)[:-1]:
        assert line[1] >= latest, f"{line} came after the event of {latest}"
        if line[0] == "event":
            latest = line[1]
        else:
            found.append(line)
    return sorted(found)


def totals(trace, *span):
    """Events lost, and gaps."""
    return told(trace, *span)[-1][1:]
