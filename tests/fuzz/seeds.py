"""Where each target starts: what the product itself writes, and a few lines of what it is given."""
import json
import os
import struct
from pathlib import Path

from harness import BUILD, LIBRARY, ROOT, program, run
from monitor.fake import process_stat
from read.made import HEADER, Hex, MadeTrace, by
from read.story import Story, tell_everything
from stream.wire import frame, hello, packet

TARGETS = sorted(path.stem for path in ROOT.glob("tests/fuzz/targets/*.c"))
REGRESSIONS = ROOT / "tests/fuzz/regressions"


def strings(*parts):
    return b"\0".join(map(os.fsencode, parts))


def files(contents):
    """As take_files() reads them."""
    return b"".join(b"\n==> %s\n%s" % (os.fsencode(name), os.fsencode(content))
                    for name, content in contents.items()) + b"\n==> \n"


def folder(path, prefix=""):
    return {prefix + str(file.relative_to(path)): file.read_bytes()
            for file in sorted(path.rglob("*")) if file.is_file()}


def zstd(data):
    """A frame of one raw block."""
    return struct.pack("<IBII", 0xfd2fb528, 0xa0, len(data), len(data) << 3 | 1)[:-1] + data


class Seeds:
    """A method for each target. The first lines run a session, whose output several start from."""

    def __init__(self, wisp, tmp):
        self.wisp, self.tmp = wisp, tmp
        for name, *options in [("plain",), ("packed", "--compress")]:
            wisp("create", name, "-o", tmp / name, *options)
            wisp("enable-channel", "-u", "small", "--subbuf-size", "4k")
            wisp("enable-event", "-u", "-c", "small", "shop:*", "--filter", "qty > 0")
            wisp("enable-event", "-u", "-c", "small", "test:*", "-x", "test:no", "--loglevel", "14")
            wisp("add-context", "-u", "-t", "vtid", "-t", "procname")
            wisp("untrack", "-u", "--vgid", "--all")
            wisp("track", "-u", "--vgid", os.getgid())
            wisp("enable-rotation", "--timer", "1h")
            wisp("start")
            wisp.run(program("writer"), input="order 1 2 tea\nfire 20\n",
                     env={"LD_PRELOAD": str(LIBRARY)})
            self.manifests = [file.read_bytes() for file in Path("/dev/shm").glob(
                f"wisp-{wisp.tag():x}-*/manifest-*")]
            wisp("disable-rotation", "--timer")
            wisp("save", name, "-o", tmp)
            wisp("stop")
            self.session = wisp.json("status")
            assert self.session["events"] == 21, self.session
            wisp("destroy")

    def recorded(self, name):
        """One sub-trace, with the longest of its streams."""
        found = folder(next((self.tmp / name).rglob("metadata")).parent)
        metadata = found.pop("metadata")
        return {"metadata": metadata, "stream": max(found.values(), key=len)}

    def filter(self):
        return [strings(text, "\0\1\0\0\0\0\0\0\0\1\0\0\0\0\0\0\xf0\x3f\2words") for text in [
            'a > 0x10 && (b <= -1.5e3 || c == "w*s\\*") && !d[2]',
            '$ctx.vpid != 010 || (a << 3 | ~b ^ 1 & +c >> 1) >= 7u && "x" < c']]

    def bytecode(self):
        steps = [(0, 0, 0, 0, 0), (0, 1, 0, 0, 0), (17, 0, 0, 0, 0), (10, 0, 0, 6, 0),
                 (9, 0, 0, 120, 1), (4, 1, 0, 120, 0)]
        code = b"".join(struct.pack("<BBHIq", *step) for step in steps)
        return [struct.pack("<IHH", 128, 6, 1) + code + struct.pack("<4I8s", 120, 0, 0, 0, b"a*")]

    def seccomp(self):
        load, if_equal, give = 0x20, 0x15, 0x06
        steps = [(load, 0, 0, 0), (if_equal, 0, 1, 0), (give, 0, 0, 0x7fff0000), (give, 0, 0, 0)]
        return [bytes(64) + b"".join(struct.pack("<HBBI", *step) for step in steps)]

    def recipe(self):
        def recipe(steps, filter=b""):
            body = b"".join(struct.pack("<HHIqq", kind, size, 0, 0, 8 if kind == 21 else -1)
                            for kind, size in steps)
            return struct.pack("<I6HHBBI248x", 272 + len(body) + len(filter), 0, len(steps), 4, 0,
                               0, 0, 0, 0, 0, 0) + body + filter + b"\4\0\4\0some text\0"
        sizes = {0: 4, 2: 9, 3: 8, 8: 2, 10: 1, 14: 4, 15: 2, 16: 8, 17: 2, 20: 2, 21: 2, 22: 8}
        return [recipe([(kind, sizes.get(kind, 0)) for kind in [0, *range(2, 27), 1]]),
                recipe([(26, 0), (1, 0)], *self.bytecode())]

    def probe(self):
        return [b"kprobe:vfs_read+0x10(n=arg2:u32, name=*(*(arg0+16)+40):str, *(arg1-8):s8)\0abc",
                b"kretprobe:vfs_*(retval:s64)", b"uprobe:/bin/sh:main+4", b"usdt:libc:a:b(arg0)"]

    def tracefs(self):
        def described(*fields):
            fields = [("unsigned short common_type", 0, 2), ("int common_pid", 4, 4), *fields]
            lines = [f"\tfield:{declared};\toffset:{at};\tsize:{size};\tsigned:1;\n"
                     for declared, at, size in fields]
            return "name: e\nID: 7\nformat:\n%s\n%s\nprint fmt: \"%%pS\", REC->ip\n" % (
                "".join(lines[:2]), "".join(lines[2:]))
        return [strings("sched:sched_process_fork", described(
            ("char comm[16]", 8, 16), ("pid_t parent_pid", 24, 4), ("int prio", 28, 4),
            ("void * ip", 32, 8), ("__data_loc char[] name", 40, 4), ("u16 many[20]", 48, 40),
            ("__rel_loc u32[] ids", 44, 4)), 'name == "a*" && many[1] || $ctx.pid', "raw" * 30),
            strings("59", described(
                ("int __syscall_nr", 8, 4), ("const char * filename", 16, 8),
                ("const char *const * argv", 24, 8), ("struct sockaddr * uservaddr", 32, 8),
                ("int addrlen", 40, 8)), 'argv[1] == "x"', "memory")]

    def description(self):
        body = (b"shop:order\0" + struct.pack("<BHI3sqq3s", 0, 0x14, 1, b"id", -1, 5, b"a\"") +
                b"".join(struct.pack("<BHI2s", *field) for field in [
                    (1, 0x81, 0, b"s"), (2, 0x148, 3, b"a"), (3, 0x22, 0, b"q"),
                    (3, 0x81, 4, b"t")]))
        return [struct.pack("<BBHI", 1, 6, 5, size) + body for size in (8 + len(body), 0)]

    def registry(self):
        heap = 8 + 8 * 32768
        return [struct.pack("<BQQ", 2, heap, heap + 1) + self.description()[0]]

    def row(self):
        keys = [bytes(8), b"\1\2\3\4", b"te\xff\0", b"abc", b"name".ljust(16, b"\0")]
        return [bytes([way]) + bytes(range(80)) + b"".join(keys[:way % 6]) for way in range(256)]

    def ring(self):
        records = struct.pack("<HHQ", 0xffff, 0, 9) + b"\1\0\12\0\0text\0\2\0\13\0\0\1abcd"
        seals = b"".join(struct.pack("<4Q", 4096 * lap + len(records), 11, 3 * lap + 3, lap)
                         for lap in range(8))
        return [bytes([overwrite, 0, 1, 0]) + struct.pack(
            "<6Q", 3 * laps + 3, 4096 * laps + len(records), 11, laps, 4096, 0) + seals + records
            for overwrite, laps in [(0, 0), (0, 2), (1, 5)]]

    def manifest(self):
        return [b"\0" + each for each in self.manifests] + [
            bytes([flaw]) + self.manifests[0] for flaw in (1, 2)]

    def packed(self):
        stream = self.recorded("packed")["stream"]
        *_, content, size, _, _, _ = HEADER.unpack_from(stream, HEADER.size)
        records = b"\1\0\12\0\0text\0" + bytes(8) + b"\2\0\13\0\0\1ab\1\0\0\0x\0abc"
        return [b"\2\0" + 8 * records, b"\7\0\1\1\0\2\0\1\2\1\0\5\6", struct.pack(
            "<H", content // 8 - HEADER.size) + stream[2 * HEADER.size:HEADER.size + size // 8]]

    def torn(self):
        return [self.recorded("plain")["stream"][:-5]]

    def trace(self):
        foreign = (ROOT / "tests/fuzz/foreign.tsdl").read_bytes()
        wrapped = struct.pack("<I20xII3xBB", 0x75d11d57, *2 * [8 * (37 + len(foreign))], 1, 8)
        events = b"\xc1\xfc\x1f\xc1\0\0\0\0" + b"\0\1\0\0\0\0\0\0\1\2a\0b\0ab\x3f\x80\0\0" * 2
        return [files(self.recorded("plain")) + b'item == "t*" || $ctx.vtid > 1',
                files(self.recorded("packed") | {".recording": ""}),
                *[files({"metadata": text, "stream": events}) + b"small"
                  for text in (foreign, wrapped + foreign)]]

    def reports(self):
        made = MadeTrace(self.tmp / "story")
        tell_everything(made)
        story = Story(made, 1000)
        connection = {"skaddr": Hex(16), "sport": 80, "dport": 81, "family": 2, "protocol": 6,
                      "saddr": [127, 0, 0, 1], "daddr": [127, 0, 0, 1]}
        for time, (old, new) in enumerate([(7, 2), (2, 1), (1, 7)]):
            story(time, 10, "inet_sock_set_state", **connection, oldstate=old, newstate=new)
        made(1003 * 10**6, "counters:sample", 0, interval_seconds=1.0)
        made(1003 * 10**6, "counters:process", 0, pid=1, name="init", cpu_percent=5.0)
        made(1003 * 10**6, "profile:sample", 0, by(10, callstack_user=[Hex(64)]))
        trace = files(folder(story.end(5), "trace/"))
        asked = [report["name"] for report in self.wisp.json("report")["reports"]]
        return [b"\0" + trace + b"summary", *[b"\1" + trace + strings(name) for name in asked],
                b"\2" + trace + strings("latency", "shop:order", "shop:ship"),
                b"\2" + trace + strings("agg", "libc:malloc", "size", "procname"),
                *[b"\2" + trace + name for name in b"perfetto jsonl csv ctf monitor".split()]]

    def frames(self):
        trace = self.recorded("packed")
        stream, packets = trace["stream"], []
        while stream:
            size = HEADER.unpack_from(stream)[7] // 8
            packets += [frame("P", b"ust/s\0" + struct.pack("<QQ", 200, 2) + stream[:size])]
            stream = stream[size:]
        return b"".join([
            frame("M", b"ust\0" + zstd(trace["metadata"][:40])), *packets, frame("C", b"ust/s\0"),
            frame("F", {"folder": "archives/1", "tops": ["ust"], "ship": True}), *packets[:1],
            frame("R", {"folder": "archives/0"}), frame("E", {})])

    def collector(self):
        return [hello() + frame("?", b"") + frame("T", {"offset_ns": 5, "error_ns": 1}) +
                self.frames(), hello(role="ask"), hello(role="list", path="mock/s"),
                hello(role="read", path="mock", follow=True)]

    def mirror(self):
        return [frame("f", b"a/.clock\0" + zstd(b"{}")) + frame("p", b"a/b/s\0" + zstd(b"bytes")) +
                frame("c", {"ended": False}) + frame("x", b"no")]

    def spool(self):
        left = files({"manifest.json": '{"format": 1, "url": "wisp://nowhere"}',
                      "%016x" % 0: frame("C", b"a\0"),
                      "%016x" % 7: frame("E", {})})
        return [files({"manifest.json": '{"format": 1, "url": "wisp://nowhere"}',
                       "%016x" % 0: packet("a", 0, b"records")}),
                left + frame("w", {"position": 7, "idle_ns": 9, "folder": "f"}) +
                6 * frame("!", bytes(8)) + frame("a", struct.pack("<Q", 7))]

    def control(self):
        rule = {"kind": "tracepoint", "pattern": "a:*", "exclusions": ["a:b"], "filter": "n > 1"}
        watched = {"session": "s", "domain": "user", "channel": "small"}
        conditions = [{"type": "event-rule-matches", "domain": "user", "rule": rule},
                      {"type": "channel-buffer-usage-ge", **watched, "threshold_ratio": 0.5},
                      {"type": "session-consumed-size-ge", **watched, "threshold_size": 1},
                      {"type": "session-rotation-finishes", **watched}]
        actions = [{"type": kind, "session": "s", "every": 1} for kind in [
            "notify", "stop-session", "start-session", "rotate-session", "snapshot-session"]]
        stories = [
            [("enable-event", {"rules": [rule]}), ("add-context", {"contexts": ["vpid"]}),
             ("disable-event", {"names": ["a:*"]}), ("stop", {}), ("list", {}), ("destroy", {})],
            [("set-channel", {"channel": "c", "enabled": True, "settings": {"subbuf_count": 2}}),
             ("track", {"changes": [{"attribute": "pid", "ids": [1], "remove": False}]}),
             ("enable-event", {"domain": "counters", "rules": [
                 {"kind": "counters", "pattern": "1h,pressure", "filter": "cpu_some > 1"}]})],
            [("set-rotation", {"size": 1 << 20, "keep_size": 1 << 30}), ("rotate", {}),
             ("clear", {}), ("regenerate", {}), ("resample-clock", {}), ("recover", {})],
            [("load", {"replace": True, "sessions": [{"name": "s", "active": True}]})],
            [("create", {"name": "f", "mode": "snapshot", "active": True}),
             *[(request, {"session": "f", "name": "n", "url": "/o", "max_size": 1 << 20})
               for request in ("add-snapshot-output", "snapshot", "remove-snapshot-output")]],
            *[[("subscribe", {}),
               ("add-trigger", {"trigger": {"name": "t", "condition": each, "actions": actions}}),
               ("fire-trigger", {"name": "t"}), ("list-triggers", {}),
               ("remove-trigger", {"name": "t"})] for each in conditions]]
        create = ("create", {**self.session,
                             "name": "s", "active": True, "clock": "monotonic"})
        return [os.fsencode("".join(
            json.dumps({"version": 1, "request": request, **watched, **arguments}) + "\n"
            for request, arguments in [create, *story])) for story in stories]

    def session_xml(self):
        saved = (self.tmp / "packed.lttng").read_bytes()
        places = [b"<type>PROBE</type>\n<attributes><probe_attributes>\n"
                  b"<symbol_name>f</symbol_name>\n<offset>4</offset>\n"
                  b"</probe_attributes></attributes>",
                  b"<type>USERSPACE_PROBE</type>\n<attributes><userspace_probe_function_attributes>"
                  b"\n<binary_path>/a</binary_path>\n<function_name>f</function_name>\n"
                  b"</userspace_probe_function_attributes></attributes>"]
        self.wisp("create", "flight", "--snapshot", "-o", self.tmp / "flight")
        self.wisp("save", "flight", "-o", self.tmp)
        return [saved, (self.tmp / "flight.lttng").read_bytes(),
                *[saved.replace(b"<type>TRACEPOINT</type>", place) for place in places]]

    def proc(self):
        def own(*names):
            return {f"proc/{name}": b"".join(Path("/proc", name).read_bytes().splitlines(True)[:12])
                    for name in names if Path("/proc", name).exists()}
        parts = [
            own("stat", "loadavg", "schedstat", "interrupts", "pressure/io", "sys/fs/file-nr"),
            own("meminfo", "vmstat", "diskstats", "loadavg") | {"dev/kmsg": (
                "3,7,1,-;Killed process 9 (a) total-vm:4kB, anon-rss:2kB\n3,9,2,-;I/O error\n")},
            own("net/dev", "net/snmp", "net/sockstat", "net/softnet_stat"),
            {"proc/7/stat": process_stat(7, "a", threads=2), "proc/7/io": "read_bytes: 1\n",
             "proc/7/task/8/stat": process_stat(8, "b"), "proc/7/limits": "Max open files 9 9\n",
             "proc/9/stat": process_stat(9, "c", state="D", parent=7), "proc/9/fd/0": ""},
            {"proc/self/mountinfo": "1 1 0:2 / /c rw - cgroup2 none rw\n2 1 8:1 / / rw,sync - ext4 "
             "/dev/a\\040b rw\n3 1 0:3 / /c rw - cgroup none rw,cpu,cpuset,memory\n",
             "proc/self/cgroup": "1:cpu,memory:/a\n0::/a\n", "c/a/cpu.max": "5 10\n",
             "c/a/cpu.stat": "usage_usec 1\nnr_periods 1\nnr_throttled 1\n", "c/a/pids.max": "9\n",
             "c/a/cpuset.cpus.effective": "0-1,3\n", "c/a/memory.current": "8\n",
             "c/a/memory.max": "9\n", "c/a/pids.current": "8\n"}]
        return [b"\3" + files(part) + files({name: os.fsencode(content).replace(b" 1", b" 91")
                                             for name, content in part.items()}) for part in parts]

    def process(self):
        return [b"\x18\0" + text for text in [
            Path("/proc/self/maps").read_bytes()[:400], Path("/proc/self/stat").read_bytes(),
            Path("/proc/self/status").read_bytes(),
            b"10 T first\n20 t second\t[module]\n", b"10 20 compiled code\n\nNStgid:\t4\t1\n",
            b"A=b\0WISP_HOME=/c\0", b"1-2 rw-s 0 00:1a 7 /dev/shm/wisp-1-0/page\n"]]

    def netlink(self):
        def attribute(kind, body):
            return struct.pack("<HH", 4 + len(body), kind) + body

        def answers(*bodies):
            return b"".join(struct.pack("<HIHHII", 16 + len(body), 16 + len(body), 20, 0, 0, 0) +
                            body for body in bodies)
        delays = bytes(4) + attribute(5, attribute(3, b"\12" + bytes(63)))
        return [answers(*[bytes([2, state]) + 70 * b"\1" + attribute(2, 104 * b"\1")
                          for state in (1, 10)]),
                answers(bytes(4) + attribute(1, b"\24\0\0\0"), delays, delays)]

    def perf(self):
        def record(kind, body):
            return struct.pack("<IHH", kind, 0x2000, 8 + len(body)) + body

        def sample(tap, raw, rest=b""):
            return record(9, struct.pack("<QIIQ", tap, 7, 7, 1) + raw + rest)
        call = struct.pack("<I8xq6Q4x", 68, 0, 64, 0, 0, 0, 0, 0)
        copy = struct.pack("<III8xq6Q16xQQIQQI4s", 132, 36, 1, 0, *6 * [64], 8, 64, 8, 99, 99, 4,
                           b"ab")
        news = [record(7, struct.pack("<4I32x", 8, 7, 8, 7)), record(2, bytes(40)),
                record(3, struct.pack("<2I8s24x", 8, 8, b"name")), record(4, bytes(48)),
                *[record(10, struct.pack("<2I3Q8xQ16x8s24x", 8, 8, start, 4096, 0, 5, b"/file"))
                  for start in (4096, 6144)]]
        return [b"\0" + b"".join(news), b"\0" + sample(0, bytes(8) + call), *[
            b"\0" + sample(5, copy) + sample(tap, call, bytes(96)) for tap in range(1, 5)]]

    def http(self):
        return [b"GET /metrics?a=b HTTP/1.1\r\nHost: here\r\n\r\n", b"HEAD / HTTP/1.0\n\n"]

    def values(self):
        return [b"0x10", b"1.5 MiB", b"-250ms", b"2030-01-02 03:04:05.6", b"1700000000.5",
                b"wisp://[::1]:80/a/b", b"net://host:1", b"TRACE_DEBUG_LINE", b"0-3,8"]

    def elf(self):
        run("strip", "-g", "-o", self.tmp / "program", program("writer"))
        return [(self.tmp / "program").read_bytes(),
                (BUILD / "lib/wisp/with-locks.so").read_bytes()]

    def sdt(self):
        return [b"8@%rax -4@-20(%rbp) 1@%ah 8f@table+8(%rip) 2@$-5 8@16(%r8,%rcx,4) %esi"]

    def sdt_arm(self):
        return [b"8@x0 -4@[sp, 12] 1@w30 8@xzr 2@#-5 8@[x0, x1, lsl 3] 4@[x2, #:lo12:table+4]",
                b"8@table 8f@d0 -8@[x29] 4@0x10 x31"]

    def library(self):
        code = struct.pack("<" + "BBHIq" * 3, 0, 0, 0, 0, 0, 0, 1, 0, 1, 0, 17, 0, 0, 0, 0)
        return [b"u64 id, str item, f32 f, bytes b, text t\0" + struct.pack(
            "<IBIHBB16s", 0, 1, 24, 1, 0, 14, b"shop:*\0a") + struct.pack("<IHH", 120, 3, 2) +
            code +
            struct.pack("<2IiI2IiI16s16s", 88, 0, index, 0, 104, context, -1, 0, left, right)
            for left, index, right, context in [
                (b"item", -1, b"procname", 1), (b"b", 1, b"_b_length", 0), (b"id", -1, b"f", 0)]]

    def write(self, target, corpus):
        """Gives the paths."""
        corpus.mkdir(parents=True, exist_ok=True)
        paths = []
        for number, seed in enumerate(getattr(self, target)()):
            paths.append(corpus / f"seed-{number}")
            paths[-1].write_bytes(seed)
        return paths
