"""Holds a trace, as babeltrace2 reads it, against what the writers say that they emitted."""
import re
from collections import defaultdict
from dataclasses import dataclass

from harness import run


@dataclass
class Emitted:
    """One writer's numbers in a round. One that was killed in a probe has one more in doubt."""
    numbers: range
    doubtful: bool


def read(*traces):
    """Each writer's numbers in order, and the count of losses."""
    numbers = defaultdict(list)
    filled = [trace for trace in traces if any(trace.rglob("metadata"))]
    if not filled:
        return numbers, 0
    done = run("babeltrace2", "--no-delta", "--clock-cycles", *filled)
    for writer, number in re.findall(r"writer = (\d+), number = (\d+)", done.stdout):
        numbers[int(writer)].append(int(number))
    return numbers, sum(map(int, re.findall(r"discarded (\d+) event", done.stderr)))


def check_genuine(what, numbers, emitted):
    for writer, seen in numbers.items():
        assert writer in emitted, f"{what} has events of writer {writer}, of another round"
        assert len(set(seen)) == len(seen), \
            f"{what} has {len(seen) - len(set(seen))} events of writer {writer} twice"
        assert seen == sorted(seen), f"{what} has writer {writer}'s events out of order"
        assert seen[-1] < emitted[writer].numbers.stop + emitted[writer].doubtful, \
            f"{what} has an event that writer {writer} never emitted"


def check_exact(what, traces, emitted):
    """Returns how many events were recorded, and how many lost."""
    numbers, lost = read(*traces)
    check_genuine(what, numbers, emitted)
    assert all(seen[0] >= emitted[writer].numbers.start for writer, seen in numbers.items()), \
        f"{what} has events from before it began"
    recorded = sum(map(len, numbers.values()))
    certain = sum(len(each.numbers) for each in emitted.values())
    doubtful = 0
    for writer, each in emitted.items():
        if numbers.get(writer, [])[-1:] == [each.numbers.stop]:
            certain += 1
        elif each.doubtful and lost:
            doubtful += 1
    assert certain <= recorded + lost <= certain + doubtful, \
        f"{what} has {recorded} events and counts {lost} lost, but {certain} were emitted"
    return recorded, lost


def check_excerpt(what, trace, emitted, unbroken=()):
    """For a trace that begins or ends amid events. The writers in `unbroken` kept to one ring."""
    numbers, lost = read(trace)
    check_genuine(what, numbers, emitted)
    holes = sum(seen[-1] - seen[0] + 1 - len(seen)
                for writer, seen in numbers.items() if writer in unbroken)
    assert holes <= lost, f"{what} lacks {holes} events, and counts {lost}"
    return sum(map(len, numbers.values()))
