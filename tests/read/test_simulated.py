"""Every report against the truth of simulated machines, in whole traces and in spans of them.

Without holes every figure is the true one. With holes a total may be less, but is never more, and
nothing that a report lists or names is other than it was.
"""
import json
import os
import random
from collections import Counter
from fractions import Fraction

import pytest

from read.made import EPOCH
from read.simulator import Machine

SEEDS = range(int(os.environ.get("WISP_SIMULATIONS", 16)))
STEPS = 2500
STATES = ["running", "runnable", "disk", "lock", "sleep"]


class Trial:
    """One span of one trace. `figures` gathers all that must add up from span to span."""

    def __init__(self, wisp, folder, machines, span=None):
        self.wisp, self.folder, self.machines = wisp, folder, machines
        self.begin, self.end = span or (0, max(machine.now for machine in machines))
        self.options = [f"--begin={EPOCH + self.begin}", f"--end={EPOCH + self.end}"] * bool(span)
        self.threads = {name: thread for machine in machines
                        for name, thread in machine.threads.items()}
        self.is_whole = not any(machine.has_holes for machine in machines)
        self.figures = Counter()

    def ask(self, report, *options):
        return self.wisp.json("report", report, self.folder, *options, *self.options)

    def all(self, subject):
        return [each for machine in self.machines for each in machine.truth[subject]]

    def has(self, time):
        return self.begin <= time <= self.end

    def part(self, begin, end):
        return max(min(end, self.end) - max(begin, self.begin), 0)

    def meets(self, each):
        return self.has(each.end) or self.part(each.begin, each.end)

    def process_of(self, name):
        return self.threads[name].process.leader.name if name in self.threads else None

    def compare(self, subject, said, true, slack=0):
        """Both are (key, amount) pairs, which are summed by key. No key of None is judged."""
        sums = Counter(), Counter()
        for total, pairs in zip(sums, (said, true)):
            for key, amount in pairs:
                total[key] += amount or 0
        self.figures.update({(subject, key): amount for key, amount in sums[0].items()})
        for key in {*sums[0], *sums[1]}:
            excess = sums[0][key] - sums[1][key]
            if not self.is_whole and (key is None or isinstance(key, tuple) and None in key):
                continue
            assert excess <= slack and (excess >= -slack or not self.is_whole), (
                subject, key, sums[0][key], sums[1][key], self.options)

    def timings(self, subject, rows, key, true, counted):
        """@true has (key, stretch) pairs."""
        true = [(name, each) for name, each in true if self.meets(each)]
        self.compare(f"{subject} time", [(key(row), row["total_ns"]) for row in rows],
                     [(name, self.part(each.begin, each.end)) for name, each in true])
        self.compare(f"{subject} count", [(key(row), row[counted]) for row in rows],
                     [(name, self.has(each.end) and each.detail != "open") for name, each in true])
        lengths = {each.end - each.begin for _, each in true}
        assert all(row.get("max_ns") in {None, *lengths} for row in rows), subject

    def listed(self, subject, said, true):
        """Rows are tuples that start with their time. None says that the trace does not show it."""
        true = {each[0]: each for each in true}
        assert len({each[0] for each in said}) == len(said), f"one of {subject} is there twice"
        for time, *rest in said:
            _, *expected = true[time - EPOCH]
            assert rest == [None if value is None and not self.is_whole else right
                            for value, right in zip(rest, expected)], (subject, time)
        assert len(said) == len(true) or not self.is_whole, subject

    def worst(self, subject, rows, true):
        """Gives each row with its stretch."""
        true = [each for each in true if self.meets(each) and each.end > each.begin]
        found = {(EPOCH + each.begin, each.thread.name): each for each in true}
        pairs = [(row, found[row["time"], row["name"]]) for row in rows]
        assert all(row["duration_ns"] == each.end - each.begin for row, each in pairs), subject
        assert not self.is_whole or [row["duration_ns"] for row in rows] == sorted(
            (each.end - each.begin for each in true), reverse=True)[:10], subject
        return pairs


def judge_states(trial):
    rows, true = trial.ask("states")["threads"], trial.all("states")
    trial.compare("states", [((row["name"], state), row[f"{state}_ns"])
                             for row in rows for state in STATES],
                  [((each.thread.name, each.what), trial.part(each.begin, each.end))
                   for each in true])
    for row in rows:
        assert sum(row[f"{state}_ns"] or 0 for state in [*STATES, "unknown"]) == row["lifetime_ns"]
        assert not (row["unknown_ns"] and trial.is_whole)
        trial.figures["unknown", row["name"]] += row["unknown_ns"]
    waits = [each for each in true if each.what == "runnable"]
    runq = trial.ask("runq")
    trial.timings("runq", runq["threads"], lambda row: row["name"],
                  [(each.thread.name, each) for each in waits], "waits")
    trial.worst("runq", runq["worst"], waits)


def judge_blocking(trial):
    true = [each for each in trial.all("states") if each.what in STATES[2:]]
    trial.compare("offcpu", [((row["name"], row["state"]), row["total_ns"])
                             for row in trial.ask("offcpu")["stacks"]],
                  [((each.thread.name, each.what), trial.part(each.begin, each.end))
                   for each in true])
    trial.timings(
        "wakeup", trial.ask("wakeup")["pairs"],
        lambda row: (row["waiter"], None if row["waker"] == "[interrupt]" else row["waker"]),
        [((each.thread.name, each.detail), each) for each in true if each.detail != "open"],
        "count")


def judge_timeline(trial):
    """Each slice of a state lies within a true one, and none is outside the span."""
    exported = json.loads(trial.wisp("export", "--format=perfetto", trial.folder,
                                     *trial.options).stdout)
    start, events = int(exported["otherData"]["start_ns"]) - EPOCH, exported["traceEvents"]
    names = {(each["pid"], each["tid"]): each["args"]["name"].removesuffix(" state")
             for each in events if each["name"] == "thread_name"}
    true = {}
    for each in trial.all("states"):
        true.setdefault((each.thread.name, each.what), []).append(each)
    for each in (each for each in events if each["ph"] != "M"):
        begin = start + round(each["ts"] * 1000)
        end = begin + round(each.get("dur", 0) * 1000)
        assert trial.has(begin) and trial.has(end)
        if each["ph"] == "X" and each["name"] in STATES and begin < end:
            assert any(other.begin <= begin and end <= other.end
                       for other in true[names[each["pid"], each["tid"]], each["name"]]), each


def judge_system_calls(trial):
    rows, true = trial.ask("syscalls")["processes"], trial.all("syscalls")
    keyed = [((each.thread.process.leader.name, each.what), each) for each in true]

    def key(row):
        return trial.process_of(row["process"]), row["name"]

    trial.timings("syscalls", rows, key, keyed, "calls")
    trial.compare("errors", [(key(row), row["errors"]) for row in rows],
                  [(name, each.detail < 0) for name, each in keyed if trial.has(each.end)])


def judge_files(trial):
    true = trial.all("files")
    trial.listed("opens", [(row["time"], row["process"], row["path"])
                           for row in trial.ask("open")["opens"]],
                 [(each.begin, each.thread.name, each.detail) for each in true
                  if each.what == "openat" and trial.has(each.begin)])
    trial.listed("operations", [
        (row["time"], row["duration_ns"], row["process"],
         None if row["path"].startswith("(descriptor") else row["path"])
        for row in trial.ask("fileslow", "--threshold=0")["operations"]],
        [(each.begin, each.end - each.begin, each.thread.name, each.detail)
         for each in true if trial.meets(each)])
    cache, pages = trial.ask("cache"), [each for each in trial.all("pages") if trial.has(each.end)]
    trial.compare("pages", [("read", cache["hits"] + cache["misses"])], [("read", len(pages))])


def judge_execs(trial):
    """Without sched_process_exec, the exit gives the time."""
    true = {each.what: each for each in trial.all("execs")}
    rows = trial.ask("exec")["execs"]
    trial.compare("execs", [(None, len(rows))], [(None, sum(trial.has(each.end)
                                                            for each in true.values()))])
    rows = [row for row in rows if trial.is_whole or row["path"] != "(fault)"]
    assert len({row["path"] for row in rows}) == len(rows)
    for row in rows:
        each = true[row["path"]]
        assert row["pid"] == each.thread.process.pid and row["caller"] in (each.thread.name, None)
        assert row["arguments"] in ([each.what], ["(fault)"], None)
        assert not trial.is_whole or (row["time"], row["ppid"]) == (
            EPOCH + each.end, each.thread.process.parent.pid)


def judge_devices(trial):
    def known(name):
        return None if name == "?" else name

    trial.listed("requests", [(row["time"], row["duration_ns"], known(row["process"]))
                              for row in trial.ask("bio")["requests"]],
                 [(each.begin, each.end - each.begin, each.thread.name)
                  for each in trial.all("disk") if trial.has(each.end)])
    trial.listed("connections",
                 [(row["time"], row["event"], row["duration_ns"], known(row["process"]))
                  for row in trial.ask("tcp")["connections"]],
                 [(each.end, each.what, each.end - each.begin, each.thread.name)
                  for each in trial.all("tcp") if trial.has(each.end)])


def judge_latency(trial):
    answer, true = trial.ask("latency", "--from=job:begin", "--to=job:end"), trial.all("jobs")
    trial.timings("latency", [answer["latency"]], lambda row: "all",
                  [("all", each) for each in true], "count")
    trial.figures["unfinished"] += answer["unfinished"]
    assert not answer["unmatched"]
    for row, job in trial.worst("latency", answer["worst"], true):
        spent = Counter()
        for each in trial.all("states"):
            if each.thread is job.thread:
                spent[each.what] += max(min(each.end, job.end) - max(each.begin, job.begin), 0)
        assert all((row[f"{state}_ns"] or 0) <= spent[state] for state in STATES), row
        assert not trial.is_whole or all((row[f"{state}_ns"] or 0) == spent[state]
                                         for state in STATES), row


def judge_calls(trial):
    rows, true = trial.ask("calltime")["functions"], trial.all("calls")
    for figure, amount in {
        "calls": lambda each: trial.has(each.begin),
        "inclusive_ns": lambda each: each.detail[0] * trial.part(each.begin, each.end),
        "exclusive_ns": lambda each: trial.part(each.begin, each.end) - sum(
            trial.part(*callee) for callee in each.detail[1]),
    }.items():
        trial.compare(figure, [(row["name"], row[figure]) for row in rows],
                      [(each.what, amount(each)) for each in true])


def judge_memory(trial):
    answer = trial.ask("memory")
    for figure, subject in [("allocated_bytes", "allocations"), ("unfreed_bytes", "leaks")]:
        trial.compare(figure, [("all", answer[figure])],
                      [("all", each.what) for each in trial.all(subject) if trial.has(each.end)])


def overlaps(wait, holds, begin, end):
    """For each hold of the lock, its share of each moment of the wait from @begin to @end."""
    holds = [each for each in holds if each.detail[0] is wait.detail]
    edges = sorted({begin, end,
                    *(edge for each in holds for edge in each[:2] if begin < edge < end)})
    for left, right in zip(edges, edges[1:] if begin < end else ()):
        holders = [each for each in holds if each.begin <= left < each.end]
        yield from ((each, Fraction(right - left, len(holders))) for each in holders)


def judge_locks(trial):
    answer, waits = trial.ask("locks"), trial.all("waits")
    finished = [each for each in trial.all("holds") if each.end]
    holds = [each._replace(end=each.end or 2**63) for each in trial.all("holds")]
    for figure, true, amount in [
        ("acquisitions", waits, lambda each: trial.has(each.end)),
        ("contended", waits, lambda each: trial.has(each.end) and each.begin < each.end),
        ("wait_ns", waits, lambda each: trial.part(each.begin, each.end)),
        ("hold_ns", finished, lambda each: trial.part(each.begin, each.end)),
    ]:
        trial.compare(figure, [((trial.process_of(row["process"]), row["lock"]), row[figure])
                               for row in answer["locks"]],
                      [((each.thread.process.leader.name, each.what), amount(each))
                       for each in true])
    trial.compare("blame",
                  [((trial.process_of(row["holder"]), row["lock"], *(row["stack"] or [None])),
                    row["caused_ns"]) for row in answer["holders"]],
                  [((hold.thread.process.leader.name, hold.what, hold.detail[1]), share)
                   for wait in waits if wait.begin < wait.end for hold, share in overlaps(
                       wait, holds, max(wait.begin, trial.begin), min(wait.end, trial.end))],
                  slack=2)
    for row, wait in trial.worst("locks", answer["worst"], waits):
        held = Counter()
        for each in holds:
            if each.detail[0] is wait.detail:
                held[each.thread.name, each.detail[1]] += max(
                    min(each.end, wait.end) - max(each.begin, wait.begin), 0)
        main = {key for key in held if held[key] == max(held.values())}
        assert trial.is_whole or not row["holder"] or row["stack"] or row["holder"] in dict(main)
        assert not row["stack"] or (row["holder"], *row["stack"]) in main, row
        assert row["stack"] or not trial.is_whole or max(held.values()) < row["duration_ns"] / 10


def judge_counts(trial):
    """These count what is there, so holes or none, they are exact."""
    written = Counter(event for machine in trial.machines for time, event in machine.written
                      if trial.has(time))
    summary = trial.ask("summary")
    assert summary["by_event"] == written == {
        row["event"]: row["count"] for row in trial.ask("agg", "--event=*")["groups"]}
    trial.figures.update({"lost": summary["lost"], "duration": summary["duration_ns"]})
    assert {row["name"]: row["self"] for row in trial.ask("oncpu")["functions"]} == Counter(
        each.thread.name for each in trial.all("samples") if trial.has(each.end))


def judge(*arguments):
    trial = Trial(*arguments)
    for name, function in globals().items():
        if name.startswith("judge_"):
            function(trial)
    return trial.figures


def known_share(figures):
    known, unknown = (sum(amount for key, amount in figures.items() if key[0] == subject)
                      for subject in ("states", "unknown"))
    return known / (known + unknown)


@pytest.mark.parametrize("seed", SEEDS)
def test_reports_are_true_or_say_unknown_and_spans_add_up(wisp, tmp, seed):
    machines = [Machine(tmp, seed, host, start=2000 * len(host), holes=bool(seed & 1),
                        tells_inner_ids=bool(seed & 2)).run(STEPS // len(host))
                for host in ["a", "bb"][:2 if seed & 4 else 1]]
    whole = judge(wisp, tmp, machines)
    assert known_share(whole) > 0.3, "a report that knows nothing is never wrong"
    assert whole["lost"] == sum(sum(trace.lost.values()) for machine in machines
                                for trace in (machine.kernel, machine.user))
    first, last = machines[0].written[0][0], max(machine.now for machine in machines)
    edges = [1, *sorted(random.Random(seed).sample(range(first + 1, last, 2), 2)), last + 1]
    parts = sum((judge(wisp, tmp, machines, span) for span in zip(edges, edges[1:])), Counter())
    for key in {*whole, *parts}:
        assert parts[key] == pytest.approx(whole[key], abs=3 * (key[0] == "blame"), rel=0), key
