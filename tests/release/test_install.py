"""make install and make uninstall. installations.py has the packages, a clone and CMake."""
import os

import pytest

from harness import BUILD, ROOT, run
from release.installing import COUNTS, make, tree, try_prefix

TRIPLET = run("gcc", "-print-multiarch").stdout.strip()


def install(*settings, **options):
    return make(ROOT, "--old-file=all", "install", f"BUILD={os.path.relpath(BUILD, ROOT)}",
                *settings, **options)


@pytest.mark.parametrize("lib", ["lib", f"lib/{TRIPLET}"])
def test_installed_it_works_through_pkg_config(tmp, lib):
    install(f"PREFIX={tmp}/usr", f"LIB={lib}", "MAN=no", umask=0o077)
    assert try_prefix(tmp / "usr", "pkg-config", os.geteuid()) == COUNTS
    assert all(path.stat().st_mode & 0o004 for path in (tmp / "usr").rglob("*"))


def test_uninstall_removes_what_install_put_and_nothing_else(tmp):
    settings = (f"DESTDIR={tmp}", "PREFIX=/opt/tools")
    (tmp / "opt/tools/share/man/man1").mkdir(parents=True)
    before = tree(tmp)
    install(*settings, "LIB=lib64")
    install(*settings)
    assert "opt/tools/share/man/man1/wisp-record.1" in tree(tmp)
    assert "opt/tools/lib64" not in tree(tmp)
    (tmp / "opt/tools/bin/neighbour").touch()
    make(ROOT, "uninstall", f"BUILD={tmp}/no-build", *settings)
    assert tree(tmp) == sorted([*before, "opt/tools/bin", "opt/tools/bin/neighbour"])
    assert "give the PREFIX" in make(ROOT, "uninstall", *settings, status=2).stderr


def test_the_modules_source_is_installed_for_dkms_and_removed(wisp, tmp):
    version = wisp.json("version")["version"]
    make(ROOT, "install-dkms", f"DESTDIR={tmp}")
    assert f'VERSION="{version}"' in (tmp / f"usr/src/wisp-{version}/dkms.conf").read_text()
    make(ROOT, "uninstall-dkms", f"DESTDIR={tmp}")
    assert tree(tmp / "usr") == ["src"]


@pytest.mark.parametrize("setting", ["PREFIX=relative", "PREFIX=/two words", "LIB=libraries"])
def test_a_place_that_cannot_work_is_refused(tmp, setting):
    assert "must be" in install(f"DESTDIR={tmp}/", setting, status=2).stderr
    assert tree(tmp) == []
