"""The workloads' chart: a panel for each trial, with a bar for what each variant adds."""
from pathlib import Path
from typing import Iterator, Sequence

from measure import digits, run
from recorder import PLACES
from trial import NOISE, UNTRACED, Trial, Variant, clear_of_noise

COLOURS = {"wisp": 0x0072B2, "LTTng": 0xE69F00, "perf": 0x999999}
COLUMNS = 2
PANEL_WIDTH, PANEL_HEIGHT, HEAD_HEIGHT = 560, 290, 60
LABEL_ROOM = 1.7  # the axis, over the longest whisker


def label(trial: Trial, variant: Variant) -> str:
    added = trial.added(variant)
    return (f"{variant[0]} {digits(added)}" + f", {NOISE}" * (not clear_of_noise(added))
            + trial.lost_text(variant))


def panel(trial: Trial) -> Iterator[str]:
    variants = [variant for variant in trial.runs if variant != UNTRACED]
    group = len(variants) // len(PLACES) + 1  # a place's bars, and a gap
    every_run = [each for variant in variants for each in trial.added(variant).runs]
    least, most = min(0, *every_run), max(0.01, *every_run)
    places = (f'"{place}" {(number + 0.5) * group}' for number, place in enumerate(PLACES))
    yield "$bars << END"
    for number, variant in enumerate(variants):
        added = trial.added(variant)
        yield (f"{number + PLACES.index(variant[1]) + 1} {added} {min(added.runs)} "
               f'{max(added.runs)} {COLOURS[variant[0]]} "{label(trial, variant)}"')
    yield f"""END
        set title "{trial.title()}" font ",14"
        set xlabel "added to each {trial.workload.piece}, {trial.added_unit()}"
        set xrange [{least}:{least + (most - least) * LABEL_ROOM}]
        set yrange [{group * len(PLACES)}:0]
        set ytics ({", ".join(places)}) scale 0
        plot $bars using 2:1:(0):2:($1 - 0.42):($1 + 0.42):5 with boxxyerror lc rgb variable, \\
             $bars using 2:1:3:4 with xerrorbars pointtype 0 lc rgb "#222222", \\
             $bars using ($4 > 0 ? $4 : 0):1:6 with labels left offset 0.5, 0"""


def draw(trials: Sequence[Trial], machine: str, file: Path) -> None:
    traced = [trial for trial in trials if len(trial.runs) > 1]
    rows = -(-len(traced) // COLUMNS)
    height = rows * PANEL_HEIGHT + HEAD_HEIGHT
    title = ("What tracing adds; shorter is better. Medians of interleaved runs, with their range."
             f"\\n{machine}")
    script = f"""
        set encoding utf8
        set terminal svg size {COLUMNS * PANEL_WIDTH},{height} font "sans-serif,12" noenhanced \\
            background "white"
        set style fill solid noborder
        set border 1 lc rgb "#666666"
        set xtics nomirror out
        set grid xtics lc rgb "#dddddd" lt 1
        set errorbars 0.5
        unset key
        set multiplot layout {rows},{COLUMNS} title "{title}" font ",14"
    """
    panels = (line for trial in traced for line in panel(trial))
    file.write_text(run("gnuplot", input="\n".join((script, *panels, "unset multiplot\n"))))
