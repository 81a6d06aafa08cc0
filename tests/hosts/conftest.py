import functools
import shutil
import tempfile
from pathlib import Path

import pytest

from harness import ROOT, run
from writers import public_copy

from .lodging import ALICE


@pytest.fixture(scope="package")
def public():
    """The build, where any user can run it."""
    with tempfile.TemporaryDirectory(prefix="wisp-hosts-") as folder:
        Path(folder).chmod(0o755)
        yield public_copy(Path(folder))


@pytest.fixture(scope="package")
def build(public):
    """Builds sources/lodger.c. `link` is None, "shared" or "archive"."""
    @functools.cache
    def lodger(compiler="gcc", static=False, link=None):
        path = Path(tempfile.mkdtemp(dir=public)) / "lodger"
        path.parent.chmod(0o755)
        library = {None: [], "archive": ["-Wl,-u,wisp_refresh", public / "lib/libwisp.a"],
                   "shared": ["-Wl,--no-as-needed", public / "lib/libwisp.so",
                              f"-Wl,-rpath,{public}/lib"]}[link]
        run(compiler, "-O2", "-g", f"-I{ROOT}/include", *["-static"] * static, "-o", path,
            Path(__file__).parent / "sources/lodger.c", *library)
        return path
    return lodger


@pytest.fixture
def alice(wisp, public):
    """Runs `wisp` as an ordinary user, who owns the tracer's home."""
    def as_alice(*arguments, **options):
        return wisp.run(public / "bin/wisp", *arguments, user=ALICE, group=ALICE, extra_groups=(),
                        cwd="/", **options)

    shutil.chown(wisp.home, ALICE)
    yield as_alice
    as_alice("daemon", "stop", status=None)
