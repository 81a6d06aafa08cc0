"""A script whose calls and mappings are known; test_program_reports.py has the answers."""
import mmap
import time


def ackermann(m, n):
    return n + 1 if not m else ackermann(m - 1, ackermann(m, n - 1) if n else 1)


def rest():
    time.sleep(0.03)


def refuse():
    raise KeyError


def relay():
    refuse()


def shelves():
    for shelf in range(4):
        yield shelf


def reserve():
    mmap.mmap(-1, 5 << 20).close()


def main():
    ackermann(2, 2)
    for _ in shelves():
        rest()
        reserve()
        try:
            relay()
        except KeyError:
            pass


main()
