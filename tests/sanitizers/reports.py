"""A pytest plugin for `make test-asan` and `make test-tsan`: any report fails the test.

Reports go to files, because nobody may read a daemon's standard error or its exit status.
"""
import os
import shutil
import tempfile
from pathlib import Path

import pytest

from harness import SANITIZER
from parallel import needs_a_guest


# A test's name, or its start, and why it cannot run under that sanitizer.
LEFT_OUT = {
    "asan": {
        "test_a_sanitizer_finds": "its program's reports and frames would be taken for wisp's",
        "test_ten_times_the_trace_takes_the_same_memory": "ASan keeps freed memory",
        "test_rings_that_recovery_cannot_map": "ASan ends a program that cannot map memory",
        "test_stacks_keep_the_daemon_under": "ASan keeps freed memory",
        "test_the_worst_probe_stays_within": "UBSan's build has larger stack frames",
        "test_the_first_instrumented_call_fits": "UBSan's build has larger stack frames",
    },
    "tsan": {
        "test_a_sanitizer_finds": "its program's reports and frames would be taken for wisp's",
        "test_tar_waits_for_gzip": "TSan can make the daemon too slow to lose no event",
        "test_memory_is_charged_to_a_scripts_function[options2": "TSan makes unwinding too slow",
        "test_rings_that_recovery_cannot_map": "TSan ends a program that cannot map memory",
        "test_stacks_keep_the_daemon_under": "TSan's shadow memory counts as the daemon's",
    },
}


def pytest_configure(config):
    config.reports = Path(tempfile.mkdtemp(prefix="wisp-reports-"))
    # Other users write reports too, and may be unable to read the source.
    config.suppressions = shutil.copytree(Path(__file__).parent, config.reports / "source")
    config.reports.chmod(0o1777)
    config.add_cleanup(lambda: shutil.rmtree(config.reports))


def set_options(config, find_deadlocks):
    common = f"log_path={config.reports}/report:log_exe_name=1"
    # Some tests preload libfaketime, which then comes before ASan's run time.
    os.environ["ASAN_OPTIONS"] = (f"{common}:handle_sigill=1:detect_stack_use_after_return=1:"
                                  "verify_asan_link_order=0")
    os.environ["LSAN_OPTIONS"] = ("print_suppressions=0:"
                                  f"suppressions={config.suppressions}/lsan.supp")
    os.environ["TSAN_OPTIONS"] = (f"{common}:atexit_sleep_ms=0:detect_deadlocks={find_deadlocks:d}:"
                                  f"suppressions={config.suppressions}/tsan.supp")


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item):
    # TSan's search for deadlocks dies past 64 held locks, and a flush holds one for each group.
    set_options(item.config, find_deadlocks=item.path.parent.name != "scale")


def reason_to_skip(item):
    if needs_a_guest(item):
        return "an emulated guest is too slow for a sanitizer, and its reports stay inside"
    if item.path.parent.name == "model":
        return "the model runs none of wisp's code"
    return next((reason for name, reason in LEFT_OUT[SANITIZER].items()
                 if item.name.startswith(name)), None)


def pytest_collection_modifyitems(items):
    for item in items:
        if reason := reason_to_skip(item):
            item.add_marker(pytest.mark.skip(reason))


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item, call):
    """After the teardown, the test's daemons have ended, and have been checked for leaks."""
    result = (yield).get_result()
    if call.when != "teardown":
        return
    found = ""
    for report in sorted(item.config.reports.glob("report.*")):
        found += f"--- {report.name}\n{report.read_text(errors='replace')[:6000]}\n"
        report.unlink()
    if found:
        result.outcome, result.longrepr = "failed", f"{found[:20000]}{result.longreprtext}"
