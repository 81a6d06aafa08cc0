"""Each fuzzer's seeds, and the inputs that once broke its parser, meet its requirements."""
import ctypes
import socket
import subprocess

import pytest

from fuzz.seeds import REGRESSIONS, TARGETS, Seeds, strings
from harness import BUILD, Tracer, run


@pytest.fixture(scope="module")
def seeds(tmp_path_factory):
    tmp = tmp_path_factory.mktemp("seeds")
    wisp = Tracer(tmp / "home")
    yield Seeds(wisp, tmp)
    wisp.close()


@pytest.mark.parametrize("target", TARGETS)
def test_known_inputs_pass(target, seeds, tmp):
    inputs = seeds.write(target, tmp) + sorted(REGRESSIONS.glob(f"{target}/*"))
    done = run(BUILD / "tests/fuzz" / target, *inputs)
    assert done.stderr.count("Running: ") == len(inputs) > 0


def test_a_stray_target_harms_nothing(tmp):
    landlock_create_ruleset, ask_version = 444, 1
    if ctypes.CDLL(None).syscall(landlock_create_ruleset, None, 0, ask_version) < 0:
        pytest.skip("this kernel has no Landlock")
    with subprocess.Popen("cat", stdin=subprocess.PIPE) as bystander, \
            socket.create_server(str(tmp / "socket"), family=socket.AF_UNIX):
        (tmp / "input").write_bytes(strings(tmp / "file", str(bystander.pid), tmp / "socket", ""))
        run(BUILD / "tests/fuzz/stray", tmp / "input")
    assert bystander.returncode == 0 and not (tmp / "file").exists()
