"""Hold the estimates against the times that `measure` recorded, and write the table and the plot of the docs.

python -m benchmarks.estimates.accuracy
"""

import itertools
import json
import math
import re
import time
from collections.abc import Mapping
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from kernellab.core.cards import find_card
from kernellab.estimator.plans import BlockProfiles, estimate_plan
from kernellab.figures.style import BLUE, GREEN, GREY, ORANGE, PURPLE, RED

ROOT = Path(__file__).parents[2]
RECORDED = ROOT / "benchmarks" / "results" / "estimates"
PAGE = ROOT / "docs" / "estimates.md"
CARDS = ("H100", "H200")
SETS = {
    "fresh": "science and graphics",
    "everyday": "everyday",
    "unseen": "applications",
    "held_out": "held out",
    "development": "development",
    "course": "the course's passes",
}


@dataclass(frozen=True)
class Compared:
    job: str
    measured: float
    estimated: float
    cpu_seconds: float

    @property
    def factor(self) -> float:
        return max(self.measured / self.estimated, self.estimated / self.measured)


@dataclass(frozen=True)
class Accuracy:
    launches: int
    median_factor: float
    within_half: float  # the part that is within a factor of 1.5
    pairs: int  # that do the same job, and differ by over 15%
    in_order: float

    @classmethod
    def of(cls, found: Mapping[str, Compared]) -> "Accuracy":
        factors = np.array([each.factor for each in found.values()])
        ordered = [
            (a.measured - b.measured) * (a.estimated - b.estimated) > 0
            for a, b in itertools.combinations(found.values(), 2)
            if a.job == b.job and abs(math.log(a.measured / b.measured)) > math.log(1.15)
        ]
        median, within = float(np.median(factors)), float(np.mean(factors <= 1.5))
        return cls(len(factors), median, within, len(ordered), float(np.mean(ordered)))


def compare(name: str) -> dict[str, dict[str, Compared]]:
    """By card and launch. A model solution that has changed since it was timed is left out."""
    times = {
        card: json.loads((RECORDED / card.lower() / f"{name}.json").read_text())["times"] for card in CARDS
    }
    found: dict[str, dict[str, Compared]] = {card: {} for card in CARDS}
    for timed in import_module(f"benchmarks.estimates.{name}").LAUNCHES:
        entries = {card: times[card][timed.name] for card in CARDS if timed.name in times[card]}
        cards = [
            c for c, entry in entries.items() if "source" not in entry or timed.is_as_timed(entry["source"])
        ]
        if not cards:
            continue
        plan, inputs = timed.prepare(find_card(cards[0]).card)
        profiles: BlockProfiles = {}
        for card in cards:
            started = time.process_time()
            ms = estimate_plan(plan, find_card(card), inputs, profiles).ms
            found[card][timed.name] = Compared(
                timed.job, times[card][timed.name]["ms"], ms, time.process_time() - started
            )
    return found


def table(results: Mapping[str, Mapping[str, Mapping[str, Compared]]]) -> str:
    rows = ["| Kernels | Card | Launches | Median factor | Within 1.5 | Pairs | In order |", "|---" * 7 + "|"]
    for name, card in itertools.product(SETS, CARDS):
        a = Accuracy.of(results[name][card])
        figures = a.launches, f"{a.median_factor:.2f}", f"{a.within_half:.1%}", a.pairs, f"{a.in_order:.1%}"
        rows.append("| " + " | ".join(map(str, (SETS[name], card, *figures))) + " |")
    seconds = [each.cpu_seconds for by_card in results.values() for each in by_card[CARDS[0]].values()]
    cost = f"The median estimate took {np.median(seconds):.2f} s of one core, and the longest {max(seconds):.1f} s."
    return "\n".join([*rows, "", cost])


def plot(results: Mapping[str, Mapping[str, Mapping[str, Compared]]]) -> Figure:
    figure, ends = Figure(figsize=(9.4, 4.7), layout="constrained"), np.array([0.002, 400])
    for axes, card in zip(figure.subplots(1, len(CARDS), sharey=True), CARDS, strict=True):
        axes.fill_between(ends, ends / 1.5, ends * 1.5, color="#e8ebef", label="within a factor of 1.5")
        for name, colour, marker in (
            ("development", GREY, "."),
            ("course", BLUE, "+"),
            ("held_out", ORANGE, "x"),
            ("unseen", GREEN, "1"),
            ("everyday", PURPLE, "2"),
            ("fresh", RED, "3"),
        ):
            points = [(each.measured, each.estimated) for each in results[name][card].values()]
            axes.plot(*zip(*points, strict=True), marker, color=colour, ms=5, label=SETS[name])
        axes.set(title=card, xscale="log", yscale="log", xlim=ends, ylim=ends, xlabel="measured, ms")
    figure.axes[0].set_ylabel("estimated, ms")
    figure.axes[0].legend(frameon=False)
    return figure


def main() -> None:
    results = {name: compare(name) for name in SETS}
    print(text := table(results))
    page = re.sub(
        r"(?s)(<!-- generated: accuracy -->\n).*?(<!-- end -->)", rf"\1{text}\n\2", PAGE.read_text()
    )
    PAGE.write_text(page)
    plot(results).savefig(PAGE.with_suffix(".png"), dpi=100)


if __name__ == "__main__":
    main()
