"""Installs wisp from source, and uses it as someone outside the project would."""
import os
import shutil

from harness import ROOT, run

OUTSIDE = ROOT / "tests/release/outside"
COUNTS = "session 1000\ndefaults 1000\nlttng 1\nscript 1\nhelper 1\n"  # what outside/try prints
NOBODY = 65534


def make(source, *words, **options):
    return run("make", "-C", source, *words, env={**os.environ, "MAKEFLAGS": ""}, timeout=900,
               **options)


def tree(folder):
    return sorted(str(path.relative_to(folder)) for path in folder.rglob("*"))


def try_prefix(prefix, builder, uid):
    """The project is copied beside the prefix, because the checkout may be closed to others."""
    outside = shutil.copytree(OUTSIDE, prefix.parent / "outside", dirs_exist_ok=True)
    pkgconfig, = prefix.glob("lib*/**/pkgconfig")
    someone = {"user": uid, "group": uid, "extra_groups": ()} if uid != os.geteuid() else {}
    return run(outside / "try", builder, cwd="/", **someone,
               env={"PATH": f"{prefix}/bin:/usr/bin:/bin", "PKG_CONFIG_PATH": pkgconfig}).stdout
