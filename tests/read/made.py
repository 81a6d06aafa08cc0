"""Writes traces with exactly known content, in wisp's layout, and reads babeltrace2's text."""
import json
import re
import struct
import uuid
from collections import defaultdict

from harness import run

EPOCH = 1_700_000_000 * 10**9
MS = 10**6
HEADER = struct.Struct("<I16sIQ6QI")
PRELUDE = """/* CTF 1.8 */
typealias integer { size = 16; align = 8; signed = false; } := u16;
typealias integer { size = 32; align = 8; signed = false; } := u32;
typealias integer { size = 64; align = 8; signed = false; } := u64;
trace { major = 1; minor = 8; uuid = "%s"; byte_order = le;
  packet.header := struct { u32 magic; integer { size = 8; align = 8; } uuid[16]; u32 stream_id;
                            u64 stream_instance_id; }; };
env { hostname = "%s"; domain = "%s"; %s };
clock { name = "c"; uuid = "5a0e4d3c-1111-4222-8333-944455566677"; freq = %d; offset_s = %d; };
typealias integer { size = 24; align = 8; signed = false; map = clock.c.value; } := short_time;
typealias integer { size = 64; align = 8; signed = false; map = clock.c.value; } := long_time;
stream { id = 0;
  packet.context := struct { long_time timestamp_begin; long_time timestamp_end; u64 content_size;
    u64 packet_size; u64 packet_seq_num; u64 events_discarded; u32 cpu_id; };
  event.header := struct { enum : u16 { compact = 0 ... 65534, extended = 65535 } id;
    variant <id> { struct { short_time timestamp; } compact;
                   struct { u16 id; long_time timestamp; } extended; } v; } align(8); };
"""


class Hex(int):
    """An address."""


def declare(name, value):
    if isinstance(value, list):
        return f"u32 __{name}_length; " + declare(f"{name}[__{name}_length]",
                                                  value[0] if value else Hex())
    kind = {int: "integer { size = 64; align = 8; signed = true; }", str: "string", bytes: "string",
            Hex: "integer { size = 64; align = 8; base = 16; }",
            float: "floating_point { exp_dig = 11; mant_dig = 53; align = 8; }"}[type(value)]
    return f"{kind} _{name};"


def encode(value):
    if isinstance(value, list):
        return struct.pack("<I", len(value)) + b"".join(map(encode, value))
    if isinstance(value, (str, bytes)):
        return (value.encode() if isinstance(value, str) else value) + b"\0"
    return struct.pack({int: "<q", Hex: "<Q", float: "<d"}[type(value)], value)


class MadeTrace:
    """Call it to add an event. Each CPU's events must come in time order."""

    def __init__(self, path, host="alpha", domain="kernel", env="", frequency=10**9):
        self.path = path
        self.uuid = uuid.uuid4()
        self.ids = {}
        self.waiting = defaultdict(list)
        self.sequence = defaultdict(int)
        self.lost = defaultdict(int)
        self.shapes = {}
        path.mkdir(parents=True)
        self.declare(PRELUDE % (self.uuid, host, domain, env, frequency, EPOCH // 10**9))

    def declare(self, text):
        with open(self.path / "metadata", "a") as metadata:
            metadata.write(text)

    def number_of(self, event, context, fields):
        scopes = [" ".join(declare(*item) for item in scope.items()) for scope in (context, fields)]
        if (event, *scopes) not in self.ids:
            number = self.ids[(event, *scopes)] = len(self.ids)
            self.declare('event { name = "%s"; id = %d; stream_id = 0; context := struct { %s };'
                         " fields := struct { %s }; };\n" % (event, number, *scopes))
        return self.ids[(event, *scopes)]

    def __call__(self, time, event, cpu=0, context=None, /, **fields):
        context = context or {}
        values = [*context.values(), *fields.values()]
        shape = (event, len(context), *context, *fields,
                 *(type(value[0] if value and type(value) is list else value) for value in values))
        if shape not in self.shapes:
            self.shapes[shape] = self.number_of(event, context, fields)
        self.waiting[cpu].append((time, self.shapes[shape], b"".join(map(encode, values))))

    def begin_of(self, cpu, events):
        return events[0][0]

    def packet(self, cpu):
        events, body, last = self.waiting.pop(cpu), [], None
        for time, number, payload in events:
            if last is not None and time - last < 1 << 24:
                body += [struct.pack("<HI", number, time & 0xffffff)[:5], payload]
            else:
                body += [struct.pack("<HHQ", 0xffff, number, time), payload]
            last = time
        bits = 8 * (HEADER.size + sum(map(len, body)))
        self.sequence[cpu] += 1
        return HEADER.pack(0xc1fc1fc1, self.uuid.bytes, 0, cpu, self.begin_of(cpu, events), last,
                           bits, bits, self.sequence[cpu] - 1, self.lost[cpu], cpu) + b"".join(body)

    def flush(self, suffix="", cpus=None):
        for cpu in [cpu for cpu in self.waiting if cpus is None or cpu in cpus]:
            with open(self.path / f"channel_{cpu}{suffix}", "ab") as stream:
                stream.write(self.packet(cpu))
        return self.path


class WispTrace(MadeTrace):
    """It says that wisp wrote it, and dates its losses and keeps its coverage as wisp does."""

    def __init__(self, path, host="alpha", domain="kernel", env="", coverage=None):
        env += f'producer_name = "wisp"; producer_format = 1; trace_name = "{host}";'
        if coverage:
            env += f"coverage = {json.dumps(json.dumps(coverage))};"
        super().__init__(path, host, domain, env)
        self.ends = defaultdict(int)

    def begin_of(self, cpu, events):
        begin, self.ends[cpu] = self.ends[cpu], events[-1][0]
        return begin

    def lose(self, cpu=0, count=1):
        """Between the CPU's events so far and its next, of which there must be one."""
        self.flush(cpus=[cpu])
        self.lost[cpu] += count


def by(tid, name="worker", pid=None, **more):
    """The contexts of an event."""
    return {"tid": tid, "pid": pid or tid, "procname": name, **more}


def write_long_trace(made, packets):
    """Copies of one packet of 10,000 events, each moved by a whole turn of the short clock."""
    for number in range(10000):
        made(number, "syscall_exit_read" if number % 2 else "syscall_entry_read", 0,
             {"tid": 1 + number // 2 % 8})
    packet = bytearray(made.packet(0))
    with open(made.path / "channel_0", "wb") as stream:
        for turn in range(packets):
            struct.pack_into("<QQ", packet, 32, turn << 24, (turn << 24) + 9999)
            struct.pack_into("<Q", packet, 64, turn)
            struct.pack_into("<Q", packet, HEADER.size + 4, turn << 24)
            stream.write(packet)
    return made.path


def babeltrace_events(trace):
    """(time, name, cpu, fields) for events whose fields are numbers and plain strings."""
    for line in run("babeltrace2", "--clock-seconds", "--no-delta", trace).stdout.splitlines():
        time, name, rest = re.match(r"\[([\d.]+)\] \S+ (\S+): (.*)", line).groups()
        rest = re.sub(r"\w+ = \[ .*? \](?=,| })", "", rest)
        values = [(key, text[1:-1] if text[0] == '"' else int(text, 0))
                  for key, text in re.findall(r'(\w+) = ("[^"]*"|-?\w+)', rest)]
        yield int(time.replace(".", "")), name, values[0][1], [
            pair for pair in values[1:] if not pair[0].startswith("_")]


def flattened(event):
    """An event of `wisp view --json`, in the same form."""
    return event["time"], event["name"], event["cpu"], [
        pair for scope in ("context", "fields") for pair in event[scope].items()
        if not isinstance(pair[1], list)]


def row(rows, **wanted):
    """The one row of a table that has these values."""
    found = [each for each in rows if all(each.get(key) == value for key, value in wanted.items())]
    assert len(found) == 1, f"{len(found)} rows have {wanted}, among {rows[:30]}"
    return found[0]
