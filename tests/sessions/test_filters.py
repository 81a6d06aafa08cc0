"""The filter language, with LTTng as the judge."""
import random
from pathlib import Path

import pytest

import judge
from harness import ROOT, run
from writers import PRELOAD, WRITER, Writer, as_root, begin, frozen_daemon

SOURCES = Path(__file__).parent / "sources"
BATCH = 40  # filters at a time, one in each channel

BY_HAND = [
    "n > 0", "n", "!n", "-n == 3", "+n == 3", "real > 1.5", "real == 1", "small > real",
    "small & 3 == 1", "small | 1 ^ 2 & 3", "1 << 2 & small", "id < 9 == 1",
    "id == 0x10 || id == 010",
    "id > 9 || id < 2 && n < 0", "small >> 4 == 2", "n >> 63", "(n & 0xff) == 250", "~small & 1",
    'word == "tea"', 'word != "tea*"', 'word == "*ea*"', '"t*t" == word', 'word == "a\\*b"',
    'word == ""', 'word == "*"', 'word > "steam"', "word == word", "word == 1", "nothing == 1",
    "list[0] == 2", "list[1] < -50", "list[9] == 0",
    '$ctx.procname == "filtered*"', "$ctx.vpid == $ctx.vtid && id == 3", "id << 64 == 0",
]

# LTTng 2.13 keeps other events for these; doc/lttng.md lists them.
WHERE_LTTNG_IS_WRONG = {
    'word == "tea*" && ~n & 1': [id for id in range(60) if id % 7 < 2 and id * 7 % 23 % 2],
    "list[2] == 7": list(range(1, 60, 2)),
    "_list_length == 3": list(range(1, 60, 2)),
    "real": [id for id in range(60) if id != 12],
}


def number(chance, depth):
    if not depth or chance.random() < 0.4:
        return chance.choice(["id", "small", "list[0]", str(chance.randrange(12))])
    left, sign = number(chance, depth - 1), chance.choice(["&", "|", "^", "<<", ">>"])
    right = chance.randrange(4) if sign in ("<<", ">>") else number(chance, depth - 1)
    return chance.choice(["({} {} {})", "{} {} {}"]).format(left, sign, right)


def condition(chance, depth):
    if depth and chance.random() < 0.7:
        form = chance.choice(["{} && {}", "{} || {}", "({} || {})", "!({} && {})"])
        return form.format(condition(chance, depth - 1), condition(chance, depth - 1))
    sign = chance.choice(["==", "!=", "<", "<=", ">", ">="])
    return chance.choice([
        f"{number(chance, 2)} {sign} {number(chance, 1)}",
        f"n {sign} {chance.randrange(-9, 9)}",
        f"real {sign} {chance.randrange(20) / 2}",
        f'word {chance.choice(["==", "!="])} "{chance.choice(["tea", "t*", "*e*e", "coffee"])}"'])


def kept_by_each(command, start_program, folder, filters):
    """The ids that pass each filter, as babeltrace2 reads them."""
    command("create", folder.name, "-o", folder)
    for index, expression in enumerate(filters):
        command("enable-channel", "-u", f"c{index}", "--subbuf-size", "8k", "--num-subbuf", 2)
        command("enable-event", "-u", "-c", f"c{index}", "both:event", "--filter", expression)
    command("start")
    start_program()
    command("destroy")
    kept = [[] for _ in filters]
    for stream, event in judge.events_by_stream(folder):
        kept[int(Path(stream).name[1:].partition("_")[0])].append(event["fields"]["id"])
    return dict(zip(filters, kept))


@pytest.fixture
def programs(tmp):
    run("gcc", f"-I{ROOT}/include", "-o", tmp / "filtered-wisp", SOURCES / "filtered.c")
    run("gcc", "-DWITH_LTTNG", f"-I{SOURCES}", "-o", tmp / "filtered-lttng",
        SOURCES / "filtered.c", "-llttng-ust")
    return tmp / "filtered-wisp", tmp / "filtered-lttng"


def test_the_same_filters_keep_the_same_events_as_in_lttng(wisp, lttng, programs, tmp):
    chance = random.Random(2)
    filters = list(dict.fromkeys(BY_HAND + [condition(chance, 2) for _ in range(84)]))
    partial = 0
    for first in range(0, len(filters), BATCH):
        batch = filters[first:first + BATCH]
        ours = kept_by_each(wisp, lambda: wisp.run(programs[0], env=PRELOAD),
                            tmp / f"wisp{first}", batch)
        assert ours == kept_by_each(lttng, lambda: lttng.run(programs[1]),
                                    tmp / f"lttng{first}", batch)
        partial += sum(0 < len(ids) < 60 for ids in ours.values())
    assert partial > len(filters) / 2, "most filters tell events apart"


def test_view_keeps_what_the_program_would_have(wisp, programs, tmp):
    filters = [*BY_HAND[:26], "list[1] < -50", *WHERE_LTTNG_IS_WRONG]
    kept = kept_by_each(wisp, lambda: wisp.run(programs[0], env=PRELOAD), tmp / "each", filters)
    assert {key: kept[key] for key in WHERE_LTTNG_IS_WRONG} == WHERE_LTTNG_IS_WRONG
    wisp("record", "-u", "*", "-o", tmp / "all", programs[0])
    for expression in filters:
        shown = wisp.events(tmp / "all", "--filter", expression)
        assert [event["fields"]["id"] for event in shown] == kept[expression], expression


EXTREMES = [0, 5, 2**63 - 1, 2**63, 2**63 + 4096, 2**64 - 1]
# These mean the same in Python, whose integers have no limit.
ORDERINGS = [
    "u > 5", "u < 5", "u >= 0", "5 < u", "u > -1", "u > 0x8000000000000000", "list[0] > 5",
    "u <= 9223372036854775808", "s < 0", "s < 0xffffffffffffffff", "s > -9223372036854775808",
    "s < u", "s >= u", "u > 1.5", "u >= 1 << 63", "u & ~0xfff > 5", "u | 1 > 5", "s | 1 < 0",
    "s & u > 5", "u >> 0 > 5", "-s > 0", "~s < 0"]


def test_integers_are_ordered_by_their_true_values(wisp, tmp):
    run("gcc", f"-I{ROOT}/include", "-o", tmp / "extremes", SOURCES / "extremes.c")
    values = [{"u": bits, "s": bits - (bits >> 63 << 64), "list": [bits]} for bits in EXTREMES]
    expected = {expression: [id for id, each in enumerate(values) if eval(expression, each)]
                for expression in ORDERINGS}
    expected |= {"u == -1": [5], "s != 0xffffffffffffffff": [0, 1, 2, 3, 4], "u": [1, 2, 3, 4, 5]}
    assert kept_by_each(wisp, lambda: wisp.run(tmp / "extremes", *EXTREMES, env=PRELOAD),
                        tmp / "each", list(expected)) == expected
    wisp("record", "-u", "*", "-o", tmp / "all", tmp / "extremes", *EXTREMES)
    assert {expression: [event["fields"]["id"]
                         for event in wisp.events(tmp / "all", "--filter", expression)]
            for expression in expected} == expected


@as_root
def test_uprobes_keep_what_the_program_would_have(wisp, programs, tmp):
    """The daemon filters again what BPF lets through, so this shows that BPF refuses no more."""
    chance = random.Random(3)
    filters = [*BY_HAND, "list[2] == 7", "_list_length == 3",
               *(condition(chance, 2) for _ in range(40))]
    filters = [f"({expression}) || id == 59" for expression in dict.fromkeys(filters)]
    expected = {}
    for first in range(0, len(filters), BATCH):
        expected |= kept_by_each(wisp, lambda: wisp.run(programs[0], env=PRELOAD),
                                 tmp / f"own{first}", filters[first:first + BATCH])
    wisp("create", "s", "-o", tmp / "each")
    wisp("enable-channel", "-k", "c")
    wisp("start")
    for expression in filters:
        probe = f"usdt:{programs[0]}:both:event"
        wisp("enable-event", "-c", "c", "-e", probe, "--filter", expression)
        wisp.run(programs[0])
        wisp("disable-event", "-k", "-c", "c", probe)
    wisp("destroy")
    runs = {}
    for event in wisp.events(tmp / "each"):
        runs.setdefault(event["context"]["pid"], []).append(event["fields"]["id"])
    assert list(runs.values()) == [ids for ids in expected.values() if ids]
    assert sum(1 < len(ids) < 60 for ids in expected.values()) > len(filters) / 2


@as_root
@pytest.mark.parametrize("expression", [
    'item == "rare" && id == 7', '$ctx.procname == "writer" && item == "r*e"',
    "qty & 1 && $ctx.uid == 0"])
def test_a_uprobes_rejected_hits_take_no_room(wisp, tmp, expression):
    """With their stacks, a few of them would fill the ring."""
    wisp("create", "s", "-o", tmp / "trace")
    wisp("enable-channel", "-k", "c", "--subbuf-size", "4k", "--num-subbuf", 2)
    wisp("add-context", "-k", "-t", "callstack-user")
    run("cp", WRITER, tmp)
    wisp("enable-event", "-c", "c", "-e", f"usdt:{tmp}/writer:shop:order", "--filter", expression)
    wisp("start")
    with frozen_daemon(wisp):
        run(tmp / "writer", input="order 7 2 common\n" * 20_000 + "order 7 3 rare\n")
    assert "never" not in wisp("destroy").stderr
    assert [event["fields"]["qty"] for event in wisp.events(tmp / "trace")
            if event["name"] == "shop:order"] == [3]
    assert wisp.summary(tmp / "trace")["lost"] == 0


def test_an_event_that_two_rules_take_is_recorded_once(wisp):
    trace = begin(wisp, event=("shop:*", "-f", "qty > 5"))
    wisp("enable-event", "-u", "shop:order", "-f", "id < 2")
    writer = Writer(wisp)
    for id, qty in enumerate([9, 1, 9, 1]):
        writer.do(f"order {id} {qty} tea")
    wisp("destroy")
    assert [event["fields"]["id"] for event in wisp.events(trace)] == [0, 1, 2]


@pytest.mark.parametrize("expression, cause", [
    ("", "expected a field"), ("a ==", "at character 5"), ("(a", r"expected )"),
    ("a + 1", "no arithmetic"), ('a == "x', "no closing quote"), ("a == 'x'", "double quotes"),
    ('"a" == 1', "cannot be compared"), ('a < "x*"', "by == or !="), ("1.5 & a", "need integers"),
    ("a[b]", "whole number"), ("a == 99999999999999999999", "64 bits"), ("a b", "an operator"),
    ("$ctx.vpd == 1", "did you mean 'vpid'"), ("$app.x:y == 1", "only $ctx"),
    ("(" * 1000 + "a" + ")" * 1000, "64 levels"), ("a&(" * 20 + "a" + ")" * 20, "16 values"),
    ("||".join(f"f{i}" for i in range(40)), "32 different"), ("a||" * 3000 + "a", "4096 steps"),
    ("a" + " " * 70_000, "65536 bytes"),
], ids=lambda value: value[:16])
def test_a_bad_filter_is_refused_and_changes_nothing(wisp, expression, cause):
    wisp("create", "s")
    assert cause in wisp.refuses("enable-event", "-u", "shop:order", "--filter", expression)
    assert wisp.json("status")["channels"] == []
