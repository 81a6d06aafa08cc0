"""Probes in programs that were not built for wisp, and profiles, beside perf and bpftrace. As root.

A USDT hit: a loop fires one probe with two integers and times itself. wisp and perf write each hit
to disk, and the hits are counted back; perf gets a ring large enough to lose none. bpftrace is run
twice: only counting in a map, which is the least that a breakpoint can cost, and printing each hit.
A rejected hit has a filter on its first integer, in wisp and in bpftrace.
Figures are medians of interleaved runs.

A burst: the same loop with two strings, under wisp and bpftrace with their defaults.

Stacks: Debian's python3, php, xz and sort each work for about half a second, sampled at 499 Hz by
wisp and by `perf record --call-graph dwarf`. For both, a stack is whole if its outermost frame is
in the entry code of the program, libc or the dynamic linker. Bytes are those of the whole trace,
for each sample.
"""
import json
import os
import random
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Callable, Iterator

from measure import BUILD, Row, count_back, run

WISP = BUILD / "bin/wisp"
HITS = BUILD / "bench/probes/hits"
COUNT = 200000
ROUNDS = 5
CUT = 2**64 - 1
WORKLOADS = """
/usr/bin/python3 -c 'import json, re
for i in range(400): re.findall("[a-z]+", json.dumps([{"key": str(j)} for j in range(999)]))'
php -n -r 'for ($i = 0; $i < 1500; $i++) { $a = range(1, 999); shuffle($a); usort($a, "strcmp"); }'
xz -T1 -3 <words >/dev/null
sort --parallel=1 words >/dev/null
"""


def took(output: str) -> float:
    return float(re.findall(r"took ([\d.]+)", output)[0])


def wisp_record(folder: Path, *arguments: object) -> str:
    shutil.rmtree(folder / "trace", ignore_errors=True)
    return run(WISP, "record", "-o", folder / "trace", *arguments, cwd=folder)


def under_wisp(folder: Path) -> float:
    output = wisp_record(folder, "-e", f"usdt:{HITS}:bench:numbers", "--", HITS, "numbers", COUNT)
    assert count_back(folder / "trace") == COUNT
    return took(output)


def under_perf(folder: Path) -> float:
    perf = f"perf --buildid-dir {folder}/ids"
    output = run("unshare", "--mount", "sh", "-ec", f"""
        mountpoint -q /sys/kernel/tracing || mount -t tracefs none /sys/kernel/tracing
        {perf} buildid-cache --add {HITS}
        {perf} probe -q -x {HITS} %sdt_bench:numbers
        trap '{perf} probe -q -d sdt_bench:numbers' EXIT
        {perf} record -q -N -m 32M -o perf.data -e sdt_bench:numbers -- {HITS} numbers {COUNT}
        {perf} script -i perf.data -F tid | wc -l""", cwd=folder)
    assert int(output.split()[-1]) == COUNT
    return took(output)


def under_bpftrace(probe: str, action: str) -> str:
    return run("bpftrace", "-e", f"usdt:{HITS}:bench:{probe} {{ {action} }}",
               "-c", f"{HITS} {probe} {COUNT}")


def counted_by_bpftrace(folder: Path) -> float:
    output = under_bpftrace("numbers", "@hits = count();")
    assert f"@hits: {COUNT}" in output
    return took(output)


def printed_by_bpftrace(folder: Path) -> float:
    return took(under_bpftrace("numbers", r'printf("%d %d\n", arg0, arg1);'))


def rejected_by_wisp(folder: Path) -> float:
    output = wisp_record(folder, "-e", f"usdt:{HITS}:bench:numbers", "--filter", "arg0 == 7", "--",
                         HITS, "numbers", COUNT)
    assert count_back(folder / "trace") == 1
    return took(output)


def rejected_by_bpftrace(folder: Path) -> float:
    output = under_bpftrace("numbers", "if (arg0 == 7) { @hits = count(); }")
    assert "@hits: 1\n" in output
    return took(output)


def hit_rows(folder: Path) -> Iterator[Row]:
    tracers: list[Callable[[Path], float]] = [under_wisp, under_perf, counted_by_bpftrace,
                                              printed_by_bpftrace, rejected_by_wisp,
                                              rejected_by_bpftrace]
    rounds = [[tracer(folder) for tracer in tracers] for _ in range(ROUNDS)]
    wisp, perf, counting, printing, rejected, rejected_there = (
        statistics.median(each[i] for each in rounds) for i in range(len(tracers)))
    yield Row("USDT hit", "ns", wisp, "perf", perf, "at most perf's", wisp <= perf)
    yield Row("USDT hit", "ns", wisp, "bpftrace, only counting", counting, "close to it")
    yield Row("USDT hit", "ns", wisp, "bpftrace, printing", printing)
    yield Row("USDT hit that a filter rejects", "ns", rejected, "bpftrace", rejected_there)


def burst_row(folder: Path) -> Row:
    wisp_record(folder, "-e", f"usdt:{HITS}:bench:strings(file=arg0:str,func=arg1:str,line=arg2)",
                "--", HITS, "strings", COUNT)
    lost = COUNT - count_back(folder / "trace")
    printed = under_bpftrace("strings", r'printf("%s %s %d\n", str(arg0), str(arg1), arg2);')
    return Row(f"burst of {COUNT:,} USDT hits with strings", "% lost", 100 * lost / COUNT,
               "bpftrace", 100 - 100 * printed.count("apply_discount") / COUNT, "none", not lost)


def is_entry(path: str, offset: int) -> bool:
    """Whether a file offset lies in the code that starts a program and calls its main."""
    if not os.path.isfile(path):
        return False
    for start_main in re.findall(r"(\w+) T __libc_start_main@@", run("nm", "-D", path)):
        return abs(offset - int(start_main, 16)) < 256
    headers = subprocess.getoutput(f"readelf -lW '{path}'")
    entry = int(re.findall(r"Entry point 0x(\w+)", headers)[0], 16)
    start, address = re.findall(r"LOAD +0x(\w+) 0x(\w+) .* R E", headers)[0]
    return 0 <= offset - (entry - int(address, 16) + int(start, 16)) < 80


def share_at_entry(ends: list[tuple[str, int]]) -> float:
    return 100 * sum(ends.count(end) for end in set(ends) if is_entry(*end)) / len(ends)


def wisp_ends(folder: Path) -> list[tuple[str, int]]:
    """The file and offset of each stack's outermost frame."""
    ends, mappings = [], []
    for event in map(json.loads, run(WISP, "view", "--json", folder / "trace").splitlines()):
        pid = event["context"].get("pid") or event["context"].get("vpid")
        if event["name"] == "symbols:mapping":
            mappings.append({**event["fields"], "pid": pid})
        elif event["name"] == "profile:sample":
            last = (event["context"]["callstack_user"] or [CUT])[-1]
            ends.append(next(((each["path"], last - each["start"] + each["offset"])
                              for each in reversed(mappings) if each["pid"] == pid
                              and 0 <= last - each["start"] < each["size"]), ("[cut]", 0)))
    return ends


def perf_ends(folder: Path) -> list[tuple[str, int]]:
    script = run("perf", "script", "-i", folder / "perf.data", "-F", "tid,ip,dso", "--no-inline",
                 "--max-stack", 1024)
    frames = [[frame for frame in re.findall(r"^\s+(\w+) \((.*)\)$", sample, re.M)
               if frame[1] != "[unknown]"] for sample in script.strip().split("\n\n")]
    return [(each[-1][1], int(each[-1][0], 16)) if each else ("", 0) for each in frames]


def stack_rows(folder: Path) -> Iterator[Row]:
    generator = random.Random(1)
    (folder / "words").write_text("".join(f"{generator.getrandbits(40):x}\n"
                                          for _ in range(400000)))
    wisp_record(folder, "--profile=499", "--", "sh", "-ec", WORKLOADS)
    run("perf", "record", "-q", "-N", "-F", 499, "-e", "cpu-clock", "--call-graph", "dwarf",
        "-o", "perf.data", "--", "sh", "-ec", WORKLOADS, cwd=folder)
    ours, theirs = wisp_ends(folder), perf_ends(folder)
    whole = share_at_entry(ours)
    yield Row("whole user stacks in Debian's programs", "%", whole, "perf",
              share_at_entry(theirs), "at least 99%", whole >= 99)
    size = sum(path.stat().st_size for path in (folder / "trace").rglob("*") if path.is_file())
    size_each, perf_each = size / len(ours), (folder / "perf.data").stat().st_size / len(theirs)
    yield Row("bytes for each of those stacks", "B", size_each, "perf", perf_each,
              "1/20 of perf's", 20 * size_each <= perf_each)


def rows() -> Iterator[Row]:
    if os.geteuid():
        print("leaving out USDT probes and profiles, which need root", file=sys.stderr)
        return
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        os.environ["WISP_HOME"] = name
        try:
            yield from hit_rows(folder)
            yield burst_row(folder)
            yield from stack_rows(folder)
        finally:
            run(WISP, "daemon", "stop")
            del os.environ["WISP_HOME"]
