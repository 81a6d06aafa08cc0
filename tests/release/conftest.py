import re
import subprocess

import pytest

from harness import BUILD, ROOT, run

RELEASES = sorted((ROOT / "tests/release/samples").glob("*.tar.xz"))


@pytest.fixture(params=RELEASES, ids=lambda path: path.name.removesuffix(".tar.xz"))
def samples(request, tmp):
    """A copy of what samples/make kept of one release."""
    request.node.add_marker(pytest.mark.unaudited("earlier releases wrote other packets"))
    (tmp / "samples").mkdir()
    run("tar", "--no-same-owner", "-C", tmp / "samples", "-xf", request.param)
    return tmp / "samples"


@pytest.fixture
def collect(wisp):
    """Starts a collector on a folder, and gives its URL."""
    def start(folder):
        collector = wisp.spawn(BUILD / "bin/wisp-collectord", "-o", folder,
                               "--listen", "127.0.0.1:0", stderr=subprocess.PIPE)
        return "wisp://" + re.search(r"listening on (\S+)", collector.stderr.readline())[1]
    return start
