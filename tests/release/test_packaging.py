"""debian/ repeats what the build knows. installations.py tries the packages themselves."""
import re

from harness import ROOT
from release.installing import make


def test_the_packaging_keeps_up_with_the_build(wisp):
    assert f"({wisp.json('version')['version']})" in \
        (ROOT / "debian/changelog").read_text().splitlines()[0]
    needed = make(ROOT, "-s", "--eval=show: ; @echo $(BUILD_PACKAGES)", "show").stdout.split()
    named = re.findall(r"^ ([\w.+-]+).*,$", (ROOT / "debian/control").read_text(), re.M)
    assert set(needed) - set(named) == {"gcc", "make", "libc6-dev"}
