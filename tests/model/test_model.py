"""The protocol holds within small bounds, and fails without any one of its barriers and checks."""
import re
from pathlib import Path

import pytest

from model.verifier import CLAIMS, MODULE, SEQUENCES, violation

# For each case, what may be removed from it, and the requirement that must then fail.
CASES = {
    f"ring {SEQUENCES} RECORDS=3": {
        "A_commit": "records_are_as_written",
        "A_state": "sound_ring_never_looks_damaged",
        "B_state": "sound_ring_never_looks_damaged",
        "C": "reused_only_after_it_was_read",
        "D": "reused_only_after_it_was_read",
        "count_recheck": "sound_ring_never_looks_damaged",
        "head_check": "records_are_whole_and_counted"},
    f"ring {SEQUENCES} RECORDS=2 SHORT=2": {"B_begin": "sound_ring_never_looks_damaged"},
    f"ring {SEQUENCES} RECORDS=2 MOVES=2": {
        "A_plan": "records_are_whole_and_counted",
        "cpu_check": "one_writer_at_a_time"},
    f"ring {SEQUENCES} RECORDS=2 CUTS=1": {},
    f"ring {SEQUENCES} OVERWRITE=1 RECORDS=6": {
        "B_seal": "records_are_as_written",
        "overwrite_recheck": "records_are_as_written",
        "turning_check": "records_are_as_written",
        "lap_check": "sound_ring_never_looks_damaged"},
    f"ring {SEQUENCES} OVERWRITE=1 RECORDS=3 CUTS=1": {},
    f"ring {SEQUENCES} OVERWRITE=1 SNAPSHOT=1 RECORDS=4": {
        "snapshot_restart": "snapshot_has_no_hole"},
    f"ring {MODULE} OVERWRITE=1 CLEAR=1 RECORDS=6": {
        "overwrite_recheck": "records_are_whole_and_counted"},
    f"ring {MODULE} RECORDS=3": {"nest_level": "records_are_whole_and_counted"},
    f"ring {CLAIMS} OVERWRITE=1 RECORDS=2 CUTS=1": {
        "claim": "one_writer_at_a_time",
        "claim_acquire": "one_writer_at_a_time",
        "claim_release": "one_writer_at_a_time",
        "reap_release": "one_writer_at_a_time"},
    "doorbell RECORDS=1 DEATHS=1": {
        "writer_barrier": "no_wake_up_is_lost",
        "daemon_barrier": "no_wake_up_is_lost",
        "last_look": "no_wake_up_is_lost",
        "rung_check": "no_wake_up_is_lost"},
}
MUTANTS = [(f"{case} without_{removed}=1", requirement)
           for case, mutants in CASES.items() for removed, requirement in mutants.items()] + [
    # Whole, this case takes too long; long_runs.py has it.
    (f"ring {SEQUENCES} RECORDS=4 without_signed_room=1", "dropped_only_when_full")]


@pytest.mark.parametrize("case", CASES)
def test_the_protocol_holds(case, tmp):
    assert violation(case, tmp) is None


@pytest.mark.parametrize("mutant, requirement", MUTANTS)
def test_a_mutant_is_caught(mutant, requirement, tmp):
    assert violation(mutant, tmp) == requirement


def test_all_that_can_be_removed_has_a_mutant():
    models = "".join(file.read_text() for file in Path(__file__).parent.glob("*.pml"))
    assert set(re.findall(r"_\(without_(\w+)\)", models)) == set(
        re.findall(r"without_(\w+)", " ".join(mutant for mutant, _ in MUTANTS)))
