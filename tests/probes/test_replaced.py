"""With -p, a file is the one that the process holds."""
import os
import shutil
import signal

import pytest

from harness import PATIENCE, run
from .tracing import Attached, as_root, release, start_gated

pytestmark = as_root
LIBRARY = ("-DLIBRARY", "-shared", "-fPIC", "-Wl,-soname,libheld.so.1")


@pytest.fixture
def installed(compiled, tmp):
    """A folder with `server`, `libheld.so.1.0` and the link to it."""
    folder = tmp / "installed"
    folder.mkdir()
    library = compiled("replaced.c", *LIBRARY)
    shutil.copy(library, folder / "libheld.so.1.0")
    (folder / "libheld.so.1").symlink_to("libheld.so.1.0")
    shutil.copy(compiled("replaced.c", library, "-Wl,-rpath,$ORIGIN"), folder / "server")
    return folder


def replace(folder):
    for name in ("server", "libheld.so.1.0"):
        shutil.copy("/bin/true", folder / "new")
        (folder / "new").rename(folder / name)


def upgrade(folder):
    replace(folder)
    (folder / "libheld.so.1.0").rename(folder / "libheld.so.1.1")
    (folder / "libheld.so.1").unlink()
    (folder / "libheld.so.1").symlink_to("libheld.so.1.1")


def record_late(wisp, child, *arguments):
    """The daemon reads nothing until the process is gone."""
    attached = Attached(wisp, child.pid, *arguments)
    daemon = wisp.json("daemon", "status")["pid"]
    os.kill(daemon, signal.SIGSTOP)
    try:
        release(child)
        assert child.wait(PATIENCE) == 0
    finally:
        os.kill(daemon, signal.SIGCONT)
    return attached.finish()


def assert_all_are_hit(wisp, child, program, library):
    got = record_late(wisp, child, "--stacks", "-e", f"uprobe:{program}:in_program",
                      "-e", f"uprobe:{library}:in_library",
                      "-e", f"usdt:{program}:replaced:program",
                      "-e", f"usdt:{library}:replaced:library")
    assert [(event["name"], got.names(event)[0]) for event in got.all
            if not event["name"].startswith(("symbols:", "lttng_"))] == [
        ("uprobe:in_program", "in_program"), ("uprobe:in_library", "in_library"),
        ("replaced:library", "in_library"), ("replaced:program", "in_program")]


@pytest.mark.parametrize("change", [replace, upgrade, shutil.rmtree])
def test_a_path_means_the_file_that_was_there(wisp, installed, change):
    child = start_gated(wisp, installed / "server")
    change(installed)
    assert_all_are_hit(wisp, child, installed / "server", installed / (
        "libheld.so.1.0" if change is shutil.rmtree else "libheld.so.1"))


def test_so_does_a_bare_name(wisp, installed):
    child = start_gated(wisp, installed / "server")
    replace(installed)
    assert_all_are_hit(wisp, child, "server", "libheld")


@pytest.fixture
def contained(wisp, installed, tmp):
    """The server in a mount namespace, on a file system that ends with it."""
    if run("unshare", "-m", "true", status=None).returncode:
        pytest.skip("this machine allows no mount namespace")
    (tmp / "inside").mkdir()
    return start_gated(wisp, "unshare", "-m", "sh", "-ec", f"""
        mount -t tmpfs none {tmp}/inside; cd {tmp}/inside; cp -a {installed}/* .
        ln -s $PWD/server link; exec ./server""")


def test_a_container_may_be_gone_before_its_hits_are_read(wisp, contained, tmp):
    assert_all_are_hit(wisp, contained, tmp / "inside/link", tmp / "inside/libheld.so.1")


def test_or_before_its_samples_are(wisp, contained):
    got = record_late(wisp, contained, "--profile=999")
    assert ["in_library", "in_program", "main"] in [
        got.names(event)[:3] for event in got.events("profile:sample")]
