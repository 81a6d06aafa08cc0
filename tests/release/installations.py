"""What `make test-install` runs: a clone's installation, and the life of the packages.

The packages' tests share one private root, and run in order.
"""
import json
import os
import shutil
import tempfile
from pathlib import Path

import pytest

from guest.kernels import Kernel
from guest.machine import Guest
from harness import BUILD, ROOT, run
from release.installing import COUNTS, NOBODY, OUTSIDE, make, tree, try_prefix
from release.private_root import PrivateRoot

PACKAGES = "wisp libwisp1 libwispctl1 libwisp-dev wisp-dkms"
BUILDERS = ("pkg-config", "cmake")


def test_a_clone_installs_works_without_its_source_and_uninstalls(tmp):
    run("git", "clone", ROOT, tmp / "clone")
    (tmp / "prefix").mkdir()
    make(tmp / "clone", "-j2", "install", f"PREFIX={tmp}/prefix")
    shutil.rmtree(tmp / "clone")
    for builder, uid in zip(BUILDERS, (os.geteuid(), os.geteuid() or NOBODY)):
        assert try_prefix(tmp / "prefix", builder, uid) == COUNTS
    make(ROOT, "uninstall", f"PREFIX={tmp}/prefix")
    assert tree(tmp / "prefix") == []


def test_lintian_finds_no_error_and_no_warning():
    found = run("lintian", "--fail-on", "none", *BUILD.glob("deb/*.changes"), timeout=900).stdout
    assert [line for line in found.splitlines() if line.startswith(("E:", "W:"))] == []


@pytest.fixture(scope="module")
def root():
    """With the packages, and the headers of a kernel."""
    if os.geteuid():
        pytest.skip("a private root takes root")
    with tempfile.TemporaryDirectory(prefix="wisp-root-") as folder:
        root = PrivateRoot(Path(folder))
        root.release = Kernel("6.1").release
        shutil.copytree(BUILD / "deb", root.changes / "given/packages")
        shutil.copytree(OUTSIDE, root.changes / "given/outside")
        root.run(f"apt-get install -y --no-install-recommends linux-headers-{root.release} "
                 + " ".join(f"/given/packages/{name}_*.deb" for name in PACKAGES.split()))
        yield root


@pytest.mark.parametrize("builder, uid", zip(BUILDERS, (0, NOBODY)))
def test_with_the_packages_a_project_builds_and_is_recorded(root, builder, uid):
    assert root.run(f"/given/outside/try {builder}", uid) == COUNTS


def test_the_packages_bring_pages_completion_a_group_and_units_that_are_off(root):
    assert "wisp record" in root.run("man wisp-record")
    assert "wisp_ctl_open" in root.run("man wisp_ctl_close")
    assert root.run("zsh -fc 'autoload compinit; compinit -uD; echo $_comps[wisp]'") == "_wisp\n"
    assert root.run("""bash -c '. /usr/share/bash-completion/bash_completion
        __load_completion wisp-collectord; complete -p wisp'""") == "complete -F _wisp wisp\n"
    root.run("getent group tracing; systemd-analyze verify /lib/systemd/system/wisp-*.service")
    assert root.run("systemctl is-enabled wisp-consumerd wisp-collectord wisp-monitor",
                    status=1) == "disabled\n" * 3


def test_dkms_builds_the_module(root, wisp):
    version = wisp.json("version")["version"]
    assert root.run("dkms status wisp") == f"wisp/{version}, {root.release}, x86_64: installed\n"
    assert root.run(f"modinfo -k {root.release} -F version wisp") == f"{version}\n"


def test_the_packaged_daemon_loads_that_module_when_it_needs_it(root, monkeypatch):
    class WithPackages(Guest):
        def folders(self):
            modules = f"lib/modules/{root.release}"
            return [*(each for each in super().folders() if each[1] != f"/{modules}"),
                    (root.changes / "usr" / modules, f"/{modules}", False),
                    (root.changes / "usr", "/packaged", False)]

    monkeypatch.setattr("guest.machine.build_module", lambda kernel: None)
    guest = WithPackages("6.1")
    try:
        summary = guest.run("""
            PATH=/packaged/bin:$PATH
            export WISP_KERNEL=module
            wisp create idle
            test ! -e /sys/module/wisp
            wisp record -o trace --syscall=sync -- sync
            test "$(cat /sys/module/wisp/version)" = "$(modinfo -F version wisp)"
            wisp report summary --json trace
            wisp --quiet destroy idle
            rmmod wisp""").stdout.splitlines()[-1]
    finally:
        guest.close()
    assert json.loads(summary)["by_event"]["syscall_entry_sync"] == 1


def test_purging_leaves_nothing(root):
    root.run(f"apt-get purge -y {PACKAGES}")
    assert root.run("dkms status wisp") == ""
    assert [path for top in ("etc", "usr", "var/lib") for path in
            (root.changes / top).rglob("*wisp*")] == []
