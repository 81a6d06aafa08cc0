"""The models within wider bounds, for `make test-model`."""
import pytest

from model.verifier import CLAIMS, MODULE, SEQUENCES, violation


@pytest.mark.parametrize("case", [
    f"ring {SEQUENCES} RECORDS=4",
    f"ring {SEQUENCES} RECORDS=3 CUTS=1",
    f"ring {SEQUENCES} RECORDS=3 MOVES=2",
    f"ring {SEQUENCES} RECORDS=2 SHORT=2 CUTS=1 MOVES=2",
    f"ring {SEQUENCES} SNAPSHOT=1 RECORDS=4",
    f"ring {SEQUENCES} OVERWRITE=1 RECORDS=6 SHORT=2",
    f"ring {SEQUENCES} OVERWRITE=1 RECORDS=3 SHORT=1 CUTS=1 MOVES=1",
    f"ring {SEQUENCES} OVERWRITE=1 SNAPSHOT=1 RECORDS=5 CUTS=1",
    f"ring {CLAIMS} RECORDS=3",
    f"ring {CLAIMS} OVERWRITE=1 SNAPSHOT=1 RECORDS=3 CUTS=1",
    f"ring {MODULE} RECORDS=4",
    f"ring {MODULE} OVERWRITE=1 RECORDS=7 SHORT=1",
])
def test_the_protocol_holds_within_wider_bounds(case, tmp):
    assert violation(case, tmp, timeout=3600) is None
