"""One workload's interleaved runs, and what can be said from them."""
import math
from dataclasses import dataclass, field
from functools import partial
from typing import Iterator, Sequence

from measure import Median, Row, digits, figure, interleave
from recorder import PLACES, Recorder, Run, untraced
from workload import Workload

UNTRACED = ("untraced", "")
SHARE = 3  # wisp may add a third of what LTTng does
CONFIDENCE = 0.9
NOISE = "within the noise"

Variant = tuple[str, str]  # a tracer and a place


def bounds(runs: Sequence[float]) -> tuple[float, float]:
    """Where the true median lies, by the sign test. With fewer than 8 runs, it is their range."""
    ordered, count, skip = sorted(runs), len(runs), 0
    while 2 * sum(math.comb(count, few) for few in range(skip + 2)) <= (1 - CONFIDENCE) * 2**count:
        skip += 1
    return ordered[skip], ordered[-1 - skip]


def percent_lost(runs: Sequence[Run]) -> float:
    return 100 * sum(run.lost_share() for run in runs) / len(runs)


def clear_of_noise(added: Median) -> bool:
    return len(added.runs) > 1 and bounds(added.runs)[0] > 0


@dataclass
class Line:
    """A row of the table of all variants."""

    HEADINGS = ("workload", "tracer", "to", "result", "p99.9", "events", "lost", "daemons' CPU")

    words: Sequence[str]

    def cells(self) -> Sequence[str]:
        return self.words


@dataclass
class Verdict(Line):
    """A row that sets wisp's added cost beside a peer's."""

    HEADINGS = Row.HEADINGS  # type: ignore[assignment]


@dataclass
class Trial:
    workload: Workload
    runs: dict[Variant, list[Run]]
    note: str = ""  # on how the kernel was traced
    counted: bool = False  # in instructions, where the runs say nanoseconds
    matched: dict[str, list[Run]] = field(default_factory=dict)  # wisp's at LTTng's rate, by place

    @classmethod
    def hold(cls, workload: Workload, recorders: Sequence[Recorder], rounds: int) -> "Trial":
        variants = {(recorder.name, place): partial(recorder.record, workload, place)
                    for place in PLACES for recorder in recorders}
        runs = interleave({UNTRACED: partial(untraced, workload), **variants}, rounds)
        return cls(workload, runs, "".join(each.way for each in recorders) * workload.kernel)

    def title(self) -> str:
        return self.workload.name + f" ({self.note})" * bool(self.note)

    def added_unit(self) -> str:
        return "ns" if self.workload.bare else "% instructions" if self.counted else "% time"

    def added(self, variant: Variant) -> Median:
        """The cost over the untraced run of the same round."""
        def over(traced: Run, alone: Run) -> float:
            extra = traced.outcome.cost - alone.outcome.cost
            return extra if self.workload.bare else 100 * extra / alone.outcome.cost

        return Median(map(over, self.runs[variant], self.runs[UNTRACED]))

    def lost_percent(self, variant: Variant) -> float:
        return percent_lost(self.runs[variant])

    def lost_text(self, variant: Variant) -> str:
        lost = self.lost_percent(variant)
        return f", lost {lost:.3g}%" * bool(lost)

    def added_text(self, variant: Variant) -> str:
        return figure(self.added(variant), self.added_unit()) + self.lost_text(variant)

    def line(self, variant: Variant) -> Line:
        runs, workload = self.runs[variant], self.workload
        costs = [run.outcome.cost for run in runs]
        tails = [run.outcome.tail for run in runs if run.outcome.tail is not None]
        if self.counted:
            result = figure(Median(costs), f"instructions a {workload.piece}")
            tail_unit, tail_scale, cpu_unit = "k instructions", 1000, "M instructions"
        else:
            result = figure(Median(map(workload.shown, costs)), workload.unit)
            (tail_unit, tail_scale), cpu_unit = workload.tail_unit, "ms"
        tail = figure(Median(each / tail_scale for each in tails), tail_unit) if tails else ""
        lost = self.lost_percent(variant)
        traced = (f"{Median(run.events for run in runs):,.0f}", f"{lost:.3g}%",
                  f"{digits(Median(run.daemon_ns / 1e6 for run in runs))} {cpu_unit}")
        return Line((self.title(), *variant, result, tail,
                     *(("", "", "") if variant == UNTRACED else traced)))

    def lines(self) -> Iterator[Line]:
        return map(self.line, self.runs)

    def verdict(self, peer: str, place: str) -> Verdict:
        ours, theirs = self.added(("wisp", place)), self.added((peer, place))
        clear = clear_of_noise(ours) and clear_of_noise(theirs)
        target = met = ""
        if peer == "LTTng":
            least, most = bounds([one - other / SHARE
                                  for one, other in zip(ours.runs, theirs.runs)])
            sure = clear_of_noise(theirs) and most <= 0, clear_of_noise(ours) and least > 0
            target, met = f"at most 1/{SHARE}", "yes" if sure[0] else "NO" if sure[1] else NOISE
            if self.lost_percent(("wisp", place)) > self.lost_percent((peer, place)):
                met = "NO: lost more"
        return Verdict((f"added cost: {self.title()}, to {place}",
                        self.added_text(("wisp", place)),
                        f"{peer} {self.added_text((peer, place))}",
                        f"{ours / theirs:.3g}" if clear else NOISE, target, met))

    def loss_verdict(self, place: str) -> Verdict:
        both = self.matched[place], self.runs["LTTng", place]
        costs = [Median(run.outcome.cost for run in runs) for runs in both]
        ours, theirs = (f"{percent_lost(runs):.3g}% of one in {digits(cost)} ns"
                        for runs, cost in zip(both, costs))
        met = "yes" if percent_lost(both[0]) <= percent_lost(both[1]) else "NO"
        if costs[0] > costs[1]:
            met = "NO: a lower rate"
        return Verdict((f"lost at LTTng's rate: {self.title()}, to {place}", ours,
                        f"LTTng {theirs}", "", "no more", met))

    def verdicts(self) -> Iterator[Verdict]:
        yield from (self.verdict(tracer, place) for tracer, place in self.runs
                    if tracer != "wisp" and ("wisp", place) in self.runs)
        yield from map(self.loss_verdict, self.matched)
