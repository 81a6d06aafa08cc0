import pytest

from harness import BUILD, ROOT, run


@pytest.mark.parametrize("name", sorted(path.stem for path in ROOT.glob("tests/unit/*.c")))
def test_cmocka_program_passes(name):
    done = run(BUILD / "tests/unit" / name, status=None)
    assert done.returncode == 0, done.stdout + done.stderr
