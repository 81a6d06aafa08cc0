import shutil
import signal
import tempfile
from pathlib import Path

import pytest

pytest.register_assert_rewrite("audit", "harness", "parallel")
import audit  # noqa: E402
import parallel  # noqa: E402
from harness import SANITIZER, Tracer  # noqa: E402
from lttng import Lttng  # noqa: E402
from sanitizers import reports  # noqa: E402


@pytest.fixture
def tmp(request):
    """A folder with a short path that other users can enter. After the test, the traces in it are
    audited, and it is removed."""
    folder = Path(tempfile.mkdtemp(prefix="wisp-test-"))
    folder.chmod(0o755)
    yield folder
    try:
        if exemption := request.node.get_closest_marker("unaudited"):
            assert exemption.args, "the mark `unaudited` needs a reason"
        else:
            audit.check(folder)
    finally:
        shutil.rmtree(folder, ignore_errors=True)


@pytest.fixture
def wisp(tmp):
    tracer = Tracer(tmp / "home")
    yield tracer
    tracer.close()


@pytest.fixture
def lttng(tmp):
    with Lttng(tmp / "lttng") as peer:
        peer.env["LTTNG_UST_REGISTER_TIMEOUT"] = "-1"
        yield peer


def stop_passing_on_ignored_signals():
    """A background job or nohup ignores these. Unlike that, a handler does not survive an exec."""
    for number in (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTSTP, signal.SIGTTIN):
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, lambda *_: None)


def pytest_configure(config):
    if not hasattr(config, "workerinput"):
        stop_passing_on_ignored_signals()
    config.addinivalue_line("markers", "unaudited(reason): leaves a trace that others cannot read")
    config.pluginmanager.register(parallel)
    if SANITIZER:
        config.pluginmanager.register(reports)


def pytest_unconfigure(config):
    reporter = config.pluginmanager.get_plugin("terminalreporter")
    if not reporter or hasattr(config, "workerinput"):
        return
    passed, failed, errors, skipped = (len(reporter.stats.get(outcome, []))
                                       for outcome in ("passed", "failed", "error", "skipped"))
    print(f"{passed} passed, {failed + errors} failed" + f", {skipped} skipped" * bool(skipped))
