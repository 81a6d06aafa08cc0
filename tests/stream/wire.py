"""A client written from doc/protocol.md, for saying what wisp never would."""
import json
import struct
import subprocess

HEADER = struct.Struct("<I16sIQQQQQQQI")


def frame(kind, body):
    body = body if isinstance(body, bytes) else json.dumps(body).encode()
    return struct.pack("<cI", kind.encode(), len(body)) + body


def hello(**changes):
    return frame("H", {"version": 1, "role": "send", "host": "mock", "session": "s", "id": "1",
                       **changes})


def packet(path, sequence, body=b"", content=None, file_size=0):
    size = HEADER.size + len(body)
    content = size if content is None else HEADER.size + content
    header = HEADER.pack(0xc1fc1fc1, bytes(16), 0, 0, 0, 0, 8 * content, 8 * size, sequence, 0, 0)
    return frame("P", path.encode() + b"\0" + struct.pack("<QQ", file_size, 0) + header + body)


def zeros_compressed(size):
    return subprocess.run(["zstd", "-1", f"--stream-size={size}"], input=bytes(size), check=True,
                          capture_output=True).stdout


def receive(connection):
    """The next frame's type and body, or None at the end."""
    def take(size):
        data = b""
        while len(data) < size and (more := connection.recv(size - len(data))):
            data += more
        return data
    header = take(5)
    if not header:
        return None
    kind, size = struct.unpack("<cI", header)
    return kind.decode(), take(size)


def refusal(connection):
    while answer := receive(connection):
        if answer[0] == "x":
            return answer[1].decode(errors="replace")
    return None
