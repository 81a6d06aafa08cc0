"""The reader says where events may be missing, before it gives any that came later."""
import os

import pytest

from read.rings import ALL, EVER, LOSSES, OPENED, Rings, holes, totals

pytestmark = pytest.mark.unaudited("the daemon did not write these traces")


@pytest.fixture
def rings(tmp):
    return Rings(tmp / "trace").open(1, *range(10, 100, 7))


def test_a_count_with_records_was_lost_before_the_first_of_them(rings):
    rings.open(0, 10, 20).packet(0, 60, 70, lost=3).packet(0, 80, lost=3)
    assert holes(rings.path) == [("loss", 20, 60, 0, 3)]


def test_the_first_stream_of_losses_speaks_for_all_cpus(wisp, rings):
    rings.packet(LOSSES, begin=20).packet(LOSSES, begin=30, skip=1)
    rings.packet(LOSSES + 1, begin=40).packet(LOSSES + 1, begin=50, lost=2)
    assert holes(rings.path) == [("gap", 20, 30, ALL, 0), ("loss", 40, 50, 1, 2)]
    assert sorted(loss["cpu"] for loss in wisp.summary(rings.path)["losses"]) == [0, 1]


def test_other_tracers_count_until_a_packets_end(tmp):
    rings = Rings(tmp / "trace", producer="other").packet(0, 10, 20, begin=8, skip=4)
    rings.packet(0, 40, 50, begin=30, lost=3).packet(0, 70, begin=60, lost=3, skip=1)
    assert holes(rings.path) == [("gap", 50, 60, 0, 0), ("loss", 20, 50, 0, 3),
                                 ("unwritten", 0, 8, 0, 0)]


def test_damage_reaches_from_one_good_event_to_the_next(rings):
    rings.open(0, 10, 20).packet(0, 30, 1, 40).packet(0, 60).packet(0, 70, 80)
    os.truncate(rings.path / "channel_0", (rings.path / "channel_0").stat().st_size - 1)
    assert holes(rings.path) == [("damage", 30, 60, 0, 0), ("damage", 70, EVER, 0, 0)]


def test_an_overwritten_ring_begins_late_and_has_lost_nothing(rings):
    rings.open(0, 50, 60, begin=45)
    assert holes(rings.path) == [("unwritten", OPENED, 45, 0, 0)]
    assert totals(rings.path) == (0, 0)


def test_a_recording_that_was_cut_off_lacks_each_streams_end(rings):
    (rings.open(0, 10, 50).path / ".recording").touch()
    assert holes(rings.path) == [("unwritten", 50, EVER, 0, 0), ("unwritten", 94, EVER, 1, 0)]
    assert [totals(rings.path, *span) for span in ((), (1, 40), (41, 60))] == [(0, 1), (0, 0),
                                                                               (0, 1)]


def test_an_incomplete_trace_may_lack_anything(rings):
    (rings.path / ".incomplete").touch()
    assert holes(rings.path) == [("gap", 0, EVER, ALL, 0)]


def test_a_loss_is_counted_in_one_span_and_is_a_gap_in_the_others(rings):
    rings.open(0, 10, 20).packet(0, 60, lost=3)
    spans = (1, 19), (20, 30), (31, 59), (60, 99)
    assert [totals(rings.path, *span) for span in spans] == [(0, 0), (3, 0), (0, 1), (0, 0)]


def test_chunks_that_join_have_no_hole_and_each_counts_its_own_losses(tmp):
    Rings(tmp / "t/0").open(1, 10).packet(1, 20, lost=5)
    Rings(tmp / "t/1").open(1, 30, begin=20).packet(1, 40, lost=2)
    Rings(tmp / "t/3", opened=55).open(1, 70, begin=60)
    assert holes(tmp / "t") == [("loss", 10, 20, 1, 5), ("loss", 30, 40, 1, 2),
                                ("unwritten", 40, 60, 1, 0)]


def test_the_first_release_has_one_stream_for_each_ring(tmp):
    Rings(tmp / "t/a", released=True).packet(0, 30, begin=20).open(1, 10)
    rings = Rings(tmp / "t/b", released=True).packet(0, 60, begin=50).open(1, 10, 70)
    rings.packet(0, lost=2).packet(0, 80, lost=3)
    assert holes(tmp / "t") == [("loss", 60, 80, 0, 3), ("unwritten", OPENED, 20, 0, 0),
                                ("unwritten", 30, 50, 0, 0)]
