import shutil
import tempfile
from pathlib import Path

import pytest

from guest.fixture import guest  # noqa: F401
from harness import ROOT, run
from .tracing import PROGRAMS


@pytest.fixture(scope="session")
def compiled():
    """compiled("NAME.c", FLAG...) builds a program of ours once, where any user can run it."""
    folder = Path(tempfile.mkdtemp(prefix="wisp-probes-"))
    folder.chmod(0o755)
    known = {}

    def build(source, *flags, compiler=None):
        key = (source, flags, compiler)
        if key not in known:
            known[key] = folder / str(len(known)) / Path(source).stem
            known[key].parent.mkdir()
            run(compiler or ("g++" if source.endswith(".cpp") else "gcc"), "-O2", "-pthread",
                "-D_GNU_SOURCE", "-I", ROOT / "include", PROGRAMS / source, *flags,
                "-o", known[key])
        return known[key]

    yield build
    shutil.rmtree(folder)
