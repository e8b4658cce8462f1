"""Draws the ratios in the tables of docs/performance.md."""

import re

from matplotlib.figure import Figure

from tests.reference import ROOT

_ROW = re.compile(
    r"^\| ([\w-]*) \| ([^|]+) \| [\d.]+ \|(?: [\d.]* \|)?? (?:([\d.]+)×)? \| [\d.]* \| [\d.]* \|$", re.MULTILINE
)
_AGAINST_ITSELF = ("default", "command", "interfaces", "binned-regression", "tree-macro", "tree-macro-binned")


def draw():
    ratios, case = {}, ""
    for name, program, ratio in _ROW.findall((ROOT / "docs" / "performance.md").read_text()):
        case = name or case
        if ratio and case not in _AGAINST_ITSELF:
            ratios[case if program == "sqlsplit" else f"{case}: {program}"] = float(ratio)
    figure = Figure(figsize=(8, 0.22 * len(ratios) + 1), layout="constrained")
    axes = figure.subplots()
    colours = ["#2b7bba" if ratio >= 1 else "#c8553d" for ratio in ratios.values()]
    bars = axes.barh(list(ratios), [ratio - 1 for ratio in ratios.values()], left=1, color=colours)
    axes.bar_label(bars, [f"{ratio:.2g}×" for ratio in ratios.values()], padding=3, fontsize=8)
    axes.set(xscale="log", xlim=(0.02, 40), ylim=(len(ratios), -1), xlabel="Speed over the fastest peer")
    axes.set_xticks([0.1, 0.5, 1, 2, 10], ["0.1×", "0.5×", "1×", "2×", "10×"])
    axes.axvline(1, color="black", linewidth=0.8)
    axes.tick_params(axis="y", labelsize=8, length=0)
    axes.spines[["top", "right", "left"]].set_visible(False)
    figure.savefig(ROOT / "docs" / "performance.png", dpi=110)


if __name__ == "__main__":
    draw()
