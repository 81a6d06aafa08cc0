"""`make fuzz`: runs each target for so many seconds, and says how much of its parser it reached.

The corpus in BUILD/fuzz/results/TARGET grows from run to run. An input that fails is left beside
it; once it is mended and minimised, keep it in regressions/TARGET.
"""
import os
import re
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from fuzz.seeds import REGRESSIONS, TARGETS, Seeds
from harness import BUILD, ROOT, Tracer

WORK = BUILD / "fuzz"
RESULTS = WORK / "results"
# No input may take longer than this many seconds, or more than this many MiB.
LIMITS = ["-timeout=30", "-malloc_limit_mb=256", "-rss_limit_mb=1500"]


def covered_by(target):
    comment = (ROOT / f"tests/fuzz/targets/{target}.c").read_text().split("*/")[0]
    return tuple(word for word in comment.split("Covers:")[1].split() if word != "*")


def write_dictionary(target, path):
    sources = [file for start in covered_by(target)
               for pattern in ("*.[ch]", "/*.[ch]") for file in ROOT.glob(start + pattern)]
    words = {word for source in sources
             for word in re.findall(r'"((?:[^"\\\n]|\\.)*)"', source.read_text())
             if re.fullmatch(r"[ -$&-\[\]-~]{2,32}", word) and not word.endswith(".h")}
    path.write_text("".join(f'"{word}"\n' for word in sorted(words | {"wisp"})))


def coverage(target, log):
    """What was reached of the parser. The edges include those to the sanitizers' reports."""
    functions = re.findall(r"COVERED_FUNC: .* edges: (\d+)/(\d+) \S+ (\S+):", log)
    own = [(int(reached), int(edges)) for reached, edges, path in functions
           if any("/" + start in "/" + path for start in covered_by(target))]
    return (f"{sum(reached > 0 for reached, _ in own):3} of {len(own):3} functions, "
            f"{sum(reached for reached, _ in own):4} of {sum(edges for _, edges in own):4} edges")


def cpu_seconds():
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def fuzz(target, seconds, tmp):
    """Returns whether nothing was found."""
    write_dictionary(target, tmp / "dictionary")
    corpora = [path for path in (RESULTS / target, REGRESSIONS / target) if path.exists()]
    end, executions, status = time.monotonic() + seconds, 0, 0
    cpu_before = cpu_seconds()
    while not status and (left := round(end - time.monotonic())) > 0:
        done = subprocess.run(
            ["nice", "-n", "19", WORK / "tests/fuzz" / target, *LIMITS, f"-max_total_time={left}",
             f"-dict={tmp}/dictionary", f"-artifact_prefix={RESULTS}/{target}-",
             "-close_fd_mask=3", "-print_final_stats=1", "-print_coverage=1", *corpora],
            env={**os.environ, "TMPDIR": str(tmp), "FUZZ_RESULTS": str(RESULTS),
                 "UBSAN_OPTIONS": "print_stacktrace=1"},
            stderr=subprocess.PIPE, text=True, errors="replace")
        status = done.returncode
        executions += sum(map(int, re.findall(r"number_of_executed_units: (\d+)", done.stderr)))
        (WORK / f"{target}.log").write_text(done.stderr)
    print(f"{target:12} {executions:11,} inputs in {cpu_seconds() - cpu_before:4.0f} s of CPU",
          coverage(target, done.stderr),
          f"FAILED: see {WORK}/{target}.log" * bool(status), flush=True)
    return not status


def main(seconds, *targets):
    if unknown := set(targets) - set(TARGETS):
        sys.exit(f"'{unknown.pop()}' is not a fuzzer; there are: {' '.join(TARGETS)}")
    with tempfile.TemporaryDirectory(prefix="wisp-fuzz-", dir="/dev/shm") as name:
        tmp = Path(name)
        wisp = Tracer(tmp / "home")
        try:
            seeds = Seeds(wisp, tmp)
            for target in targets:
                seeds.write(target, RESULTS / target)
        finally:
            wisp.close()
        sys.exit(not all([fuzz(target, int(seconds), tmp) for target in targets]))


if __name__ == "__main__":
    main(*sys.argv[1:])
