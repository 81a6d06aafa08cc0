"""Runs every bench_NAME.py in this folder, or those named, and prints one table."""
import importlib
import sys
from pathlib import Path

from measure import machine


def main() -> None:
    known = sorted(path.stem.removeprefix("bench_")
                   for path in Path(__file__).parent.glob("bench_*.py"))
    for name in set(sys.argv[1:]) - set(known):
        sys.exit(f"'{name}' is not a benchmark; there are: {' '.join(known)}")
    print(machine())
    print("\n| what | wisp | peer | ratio | target | met |\n|---|---|---|---|---|---|")
    for name in sys.argv[1:] or known:
        for row in importlib.import_module(f"bench_{name}").rows():
            print(row, flush=True)


if __name__ == "__main__":
    main()
