"""Calls: work 1, branch 7, twig 91, fail 3 (each raises), collatz 112 (nested)."""
import os


def twig(number):
    return number


def branch():
    for number in range(13):
        twig(number)


def fail():
    raise KeyError


def collatz(number):
    return number == 1 or collatz(3 * number + 1 if number % 2 else number // 2)


def work():
    for _ in range(7):
        branch()
    for _ in range(3):
        try:
            fail()
        except KeyError:
            pass
    collatz(27)


print("ready", flush=True)
os.read(0, 1)
work()
