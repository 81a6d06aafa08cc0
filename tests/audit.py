"""What must hold for every trace that a test leaves behind: other readers can open it.

babeltrace2 decodes it, and its packets obey the rules of Trace Compass's parser.
"""
import collections
import os
import re
import struct
import tempfile
from pathlib import Path

from harness import WISP, run

HEADER = struct.Struct("<I16sIQQQQQQQI")  # struct ctf_packet_header
MAGIC = 0xc1fc1fc1
WHOLE_MAX = 4 << 20  # of a longer stream file, babeltrace2 gets this much, from both ends
BATCH = 64  # sub-traces for one babeltrace2

Packet = collections.namedtuple("Packet", "offset size content begin end sequence lost")


def packets(file):
    """The whole packets at the start of a stream file."""
    found, offset, length = [], 0, file.stat().st_size
    with open(file, "rb", buffering=0) as stream:
        while len(header := os.pread(stream.fileno(), HEADER.size, offset)) == HEADER.size:
            magic, _, _, _, begin, end, content, size, sequence, lost, _ = HEADER.unpack(header)
            if magic != MAGIC or not HEADER.size <= size // 8 <= length - offset:
                break
            found.append(Packet(offset, size // 8, content // 8, begin, end, sequence, lost))
            offset += size // 8
    return found


def hidden_from_trace_compass(row):
    """It ends a file at any packet but the first that is empty, or begins before the last."""
    for place in range(1, len(row)):
        if row[place].content == HEADER.size or row[place].begin < row[place - 1].begin:
            return [packet for packet in row[place:] if packet.content > HEADER.size]
    return []


class Subtrace:
    def __init__(self, folder):
        self.folder = folder
        self.streams = {file: packets(file) for file in folder.iterdir()
                        if file.is_file() and file.name != "metadata" and file.name[0] != "."}

    def is_cut_off(self):
        """Its writer was killed in the middle of a packet, and it has not been recovered."""
        return any(sum(packet.size for packet in row) < file.stat().st_size
                   for file, row in self.streams.items()) and \
            any((folder / ".recording").exists() for folder in self.folder.parents)

    def is_compressed(self):
        return any(packet.content > packet.size for row in self.streams.values() for packet in row)

    def is_long(self):
        return any(file.stat().st_size > WHOLE_MAX for file in self.streams)

    def abridge(self, copy):
        copy.mkdir()
        (copy / "metadata").symlink_to(self.folder / "metadata")
        for file, row in self.streams.items():
            tail = file.stat().st_size - WHOLE_MAX // 2
            with open(file, "rb") as whole, open(copy / file.name, "wb") as part:
                for packet in row:
                    if not WHOLE_MAX // 2 < packet.offset < tail:
                        part.write(os.pread(whole.fileno(), packet.size, packet.offset))
        return copy

    def for_babeltrace(self, scratch):
        folder = self.abridge(scratch / "abridged") if self.is_long() else self.folder
        if not self.is_compressed():
            return folder
        run(WISP, "export", "--format", "ctf", "-o", scratch / "plain", folder)
        return scratch / "plain"


def recorded_under(top):
    """Each sub-trace that wisp wrote, with its uuid."""
    for folder, _, names in os.walk(top):
        metadata = Path(folder, "metadata")
        text = metadata.read_bytes() if "metadata" in names and metadata.is_file() else b""
        if b'producer_name = "wisp";' in text and (uuid := re.search(b'uuid = "(.*?)"', text)):
            yield Subtrace(Path(folder)), uuid[1]


def check(top):
    batches = []  # babeltrace2 would take two copies of a sub-trace for parts of one
    with tempfile.TemporaryDirectory(prefix="wisp-audit-") as scratch:
        for subtrace, uuid in recorded_under(top):
            for file, row in subtrace.streams.items():
                hidden = hidden_from_trace_compass(row)
                assert not hidden, f"Trace Compass would not get to {hidden[0]} of {file}"
            if subtrace.is_cut_off():
                continue
            batch = next((each for each in batches if uuid not in each and len(each) < BATCH), None)
            if batch is None:
                batches.append(batch := {})
            batch[uuid] = subtrace.for_babeltrace(Path(tempfile.mkdtemp(dir=scratch)))
        for batch in batches:
            run("babeltrace2", *batch.values(), "--component=sink.utils.dummy")
