"""Runs every bench_NAME.py in this folder, or those named, and prints their tables.

For the benchmarks that give a range with each figure, REPEATS=N in the environment sets how often
each variant runs, and SHORT=1 runs each once, at a tenth of its length.
"""
import importlib
import signal
import sys
from pathlib import Path
from typing import Sequence

from measure import SHORT, machine


def line(cells: Sequence[str]) -> str:
    return "| " + " | ".join(cells) + " |"


def main() -> None:
    known = sorted(path.stem.removeprefix("bench_")
                   for path in Path(__file__).parent.glob("bench_*.py"))
    for name in set(sys.argv[1:]) - set(known):
        sys.exit(f"'{name}' is not a benchmark; there are: {' '.join(known)}")
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # to end daemons and delete traces
    print(machine() + "\nThese runs are short: they show only that the benchmarks work." * SHORT)
    headings = ()
    for name in sys.argv[1:] or known:
        for row in importlib.import_module(f"bench_{name}").rows():
            if row.HEADINGS != headings:
                headings = row.HEADINGS
                print("", line(headings), "|---" * len(headings) + "|", sep="\n")
            print(line(row.cells()), flush=True)


if __name__ == "__main__":
    main()
