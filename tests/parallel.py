"""A pytest plugin: which tests may run side by side, under pytest-xdist's `--dist loadgroup`.

Guest tests take longest, so they start first, in one worker, and the other workers yield the CPU
to it. Tests marked `alone` come last, and each stops all others.
"""
import contextlib
import fcntl
import os
import re
import shutil
import tempfile
from pathlib import Path

import pytest

from guest.machine import Guest

NICENESS = 4


def shares_the_guest(item):
    return "guest" in item.fixturenames or item.get_closest_marker("guest")


def needs_a_guest(item):
    return shares_the_guest(item) or "Guest" in vars(item.module)


def is_alone(item):
    return item.get_closest_marker("alone")


def group_of(item):
    if needs_a_guest(item):
        return "guest"
    if is_alone(item):
        return "alone"
    # What a file's tests share is then made once.
    if any(definitions[-1].scope == "module"
           for definitions in item._fixtureinfo.name2fixturedefs.values()):
        return item.path.stem
    return None


def pytest_configure(config):
    config.addinivalue_line("markers", "alone: measures the host, or needs all of it")
    config.addinivalue_line("markers", "guest: uses a guest, though not through that fixture")
    config.addinivalue_line("markers", "ends_guest: shuts the shared guest down")
    if config.getoption("numprocesses", None):
        config.locks = tempfile.mkdtemp(prefix="wisp-locks-")
        config.add_cleanup(lambda: shutil.rmtree(config.locks))


@pytest.hookimpl(optionalhook=True)
def pytest_configure_node(node):
    node.workerinput["locks"] = node.config.locks


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    # A guest of a test's own ends the shared one, so those that share come in a row.
    items.sort(key=lambda item: (not needs_a_guest(item), not shares_the_guest(item),
                                 bool(item.get_closest_marker("ends_guest")),
                                 bool(is_alone(item))))
    for item in items:
        if hasattr(config, "workerinput") and (group := group_of(item)):
            item.add_marker(pytest.mark.xdist_group(group))


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_logreport(report):
    """xdist appends the group to a test's name, which could then not be used to run it again."""
    if hasattr(report, "node"):
        report.nodeid = re.sub(r"@\w+$", "", report.nodeid)


@contextlib.contextmanager
def turn(locks, alone):
    """Whoever waits holds the queue, so that a stream of others cannot starve one that is alone."""
    with open(locks / "queue", "w") as queue, open(locks / "machine", "w") as machine:
        fcntl.flock(queue, fcntl.LOCK_EX)
        fcntl.flock(machine, fcntl.LOCK_EX if alone else fcntl.LOCK_SH)
        fcntl.flock(queue, fcntl.LOCK_UN)
        yield
        fcntl.flock(machine, fcntl.LOCK_UN)


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_protocol(item):
    worker = getattr(item.config, "workerinput", None)
    if not worker:
        yield
        return
    if not needs_a_guest(item) and not worker.get("yields"):
        worker["yields"] = True
        os.nice(NICENESS)
    with turn(Path(worker["locks"]), is_alone(item)):
        yield


@pytest.fixture(autouse=True)
def guests_stay_in_their_group(request):
    jobs = (Guest.current, Guest.current and Guest.current.jobs)
    yield
    assert needs_a_guest(request.node) or not Guest.current or \
        jobs == (Guest.current, Guest.current.jobs), \
        "this test used a guest unannounced, so two could run at once; give it the mark `guest`"
