"""What the benchmarks conclude from their runs, and what they refuse to conclude."""
from xml.etree import ElementTree

import pytest

import chart
from measure import Failure
from recorder import PLACES, Recorder, Run
from trial import NOISE, UNTRACED, Trial, bounds
from workload import Dragon, Outcome, Packets


def trial_of(wisp, lttng, lost=0):
    """Each round takes 100 ns untraced, and so much more under each tracer."""
    def runs(added, lost=0):
        return [Run(Outcome(100 + each), 1000 - lost, lost) for each in added]

    traced = {(name, place): each for place in PLACES
              for name, each in (("wisp", runs(wisp, lost)), ("LTTng", runs(lttng)))}
    return Trial(Packets(), {UNTRACED: runs([0] * len(wisp)), **traced})


@pytest.mark.parametrize("wisp, lttng, lost, ratio, met", [
    ([9, 10, 11], [49, 50, 51], 0, "0.2", "yes"),
    ([19, 20, 21], [49, 50, 51], 0, "0.4", "NO"),
    ([9, 10, 20], [49, 50, 51], 0, "0.2", NOISE),
    ([-1, 1, 2], [-2, 9, 9], 0, NOISE, NOISE),
    ([10], [50], 0, NOISE, NOISE),
    ([9, 10, 11], [49, 50, 51], 1, "0.2", "NO: lost more"),
])
def test_a_verdict_needs_rounds_that_agree_and_no_more_loss(wisp, lttng, lost, ratio, met):
    cells = trial_of(wisp, lttng, lost).verdict("LTTng", "disk").cells()
    assert (cells[3], cells[5]) == (ratio, met)


def test_outliers_are_set_aside_only_among_enough_rounds():
    assert [bounds(range(count)) for count in (7, 8, 11)] == [(0, 6), (1, 6), (2, 8)]


def test_the_chart_names_each_bar_and_its_losses(tmp):
    chart.draw([trial_of([9, 10, 11], [49, 50, 51], lost=20)], "a machine", tmp / "chart.svg")
    texts = [text.strip() for text in ElementTree.parse(tmp / "chart.svg").getroot().itertext()]
    assert texts.count("wisp 10.00, lost 2%") == texts.count("LTTng 50.0") == len(PLACES)


@pytest.mark.parametrize("workload, place, found", [
    (Packets(), "disk", 999), (Packets(), "network", 1001), (Packets(), "memory", 999),
    (Dragon(), "disk", 999)])
def test_a_trace_that_does_not_account_for_its_events_ends_the_run(workload, place, found):
    class Careless(Recorder):
        name = "careless"

        def measure(self, workload, place):
            return Run(Outcome(1, events=1000), found)

    with pytest.raises(Failure, match=f"has {found:,} of 1,000 events"):
        Careless().record(workload, place)
