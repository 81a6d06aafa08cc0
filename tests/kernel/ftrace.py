"""ftrace as a judge: scripts that run it in the guest, and a reader of its binary pages."""
import re
import struct

from kernel.tracing import TRACEFS

PAGE = 4096
PADDING, TIME_EXTEND, TIME_STAMP = 29, 30, 31
INSTANCE = f"{TRACEFS}/instances/judge"


def start(*events):
    return f"""
        grep -q tracefs /proc/mounts || mount -t tracefs tracefs {TRACEFS}
        mkdir {INSTANCE}
        echo 16384 >{INSTANCE}/buffer_size_kb
        for event in {" ".join(event.replace(":", "/") for event in events)}; do
            echo 1 >{INSTANCE}/events/$event/enable
            cat {INSTANCE}/events/$event/format >>formats
        done
    """


STOP = f"""
    echo 0 >{INSTANCE}/tracing_on
    for cpu in $(ls {INSTANCE}/per_cpu); do
        grep -q '^overrun: 0' {INSTANCE}/per_cpu/$cpu/stats
        dd if={INSTANCE}/per_cpu/$cpu/trace_pipe_raw iflag=nonblock ibs={PAGE} obs=1M \\
            of=$cpu.pages 2>/dev/null || true
    done
    rmdir {INSTANCE}
"""


def read_formats(text):
    field = r"field:(.*?) ?(\w+)(\[.*\])?;\toffset:(\d+);\tsize:(\d+);\tsigned:(\d);"
    return {int(number): (name, [each for each in re.findall(field, body)
                                 if not each[1].startswith("common_")])
            for name, number, body in re.findall(r"name: (\w+)\nID: (\d+)\n(.*?)print fmt", text,
                                                 re.S)}


def decode(layout, record):
    """Integers as numbers, text as strings, and other arrays as bytes."""
    values = {}
    for kind, name, array, offset, size, signed in layout:
        value = record[int(offset):][:int(size)]
        if "__data_loc" in kind:
            start, length = struct.unpack("<HH", value)
            value, array = record[start:][:length], "[]"
        if not array:
            value = int.from_bytes(value, "little", signed=signed == "1")
        elif re.search(r"(^|loc )char", kind):
            value = value.split(b"\0")[0].decode()
        values[name] = value
    return values


def records(page):
    at, end = 16, 16 + (struct.unpack_from("<Q", page, 8)[0] & 0xfffff)
    while at < end:
        header, length = struct.unpack_from("<II", page + bytes(4), at)
        kind = header & 31
        if kind in (TIME_EXTEND, TIME_STAMP):
            at += 8
        elif kind in (0, PADDING):
            if kind == 0:
                yield page[at + 8:at + 4 + length]
            at += 4 + length
        else:
            yield page[at + 4:at + 4 + 4 * kind]
            at += 4 + 4 * kind


def read(folder):
    """Each hit as (cpu, name, fields), in each CPU's order."""
    formats = read_formats((folder / "formats").read_text())
    hits = []
    for file in folder.glob("cpu*.pages"):
        pages = file.read_bytes()
        for offset in range(0, len(pages), PAGE):
            for record in records(pages[offset:offset + PAGE]):
                name, layout = formats[struct.unpack_from("<H", record)[0]]
                hits.append((int(file.stem[3:]), name, decode(layout, record)))
    return hits
