"""A pressure picture, and how it is shown: one table, one figure, and the mismatches."""

from collections.abc import Callable
from dataclasses import dataclass

from matplotlib.figure import Figure

from kernellab.core.estimates import Estimate, rounded_ms
from kernellab.core.evidence import WARP_SIZE
from kernellab.figures.pressure import Column, Part, draw_pressure
from kernellab.figures.style import BLUE, GREEN, GREY, ORANGE, PURPLE, RED, SKY, styled
from kernellab.methods.pressure.counts import Counted, Tally
from kernellab.methods.pressure.measured import OnCard, Timed
from kernellab.methods.pressure.mismatches import Mismatch, find_mismatches, size_text
from kernellab.profiling import quantities as q
from kernellab.views.displayable import Displayable
from kernellab.views.document import Panel, Table
from kernellab.views.text import number
from kernellab.views.verdicts import time_text


@dataclass(frozen=True)
class Pressure(Displayable):
    name: str
    workload: str  # what the emulator ran
    tally: Tally
    needed_flops: int | None = None
    card: OnCard | None = None
    # If the card ran other code than the emulator: whose. Its figures then support no mismatch.
    recorded_of: str = ""
    # Where no card ran this code. It supports no mismatch either.
    estimate: Estimate | None = None
    estimated_for: str = ""  # its workload

    @property
    def kernels(self) -> tuple[Counted, ...]:
        return self.tally.kernels

    @property
    def mismatches(self) -> tuple[Mismatch, ...]:
        return find_mismatches(self.tally, None if self.recorded_of else self.card, self.needed_flops)

    @property
    def provenance(self) -> tuple[str, ...]:
        """Where each figure comes from."""
        needed = f" and {size_text(self.needed_flops, unit='')} FLOPs" if self.needed_flops else ""
        needs = size_text(self.tally.compulsory) + needed
        own = [f"Counted on the emulator, for {self.workload}, which needs {needs}."]
        if guess := self.estimate:
            time = f"{rounded_ms(guess.ms)} ms ({guess.error})"
            own.append(f"Estimated from this code, on the {guess.card}, for {self.estimated_for}: {time}.")
        if self.card is None:
            return tuple(own)
        how = (
            f"Recorded from {self.recorded_of}, not from this code, on an"
            if self.recorded_of
            else "Timed on this"
        )
        return *own, f"{how} {self.card.gpu}, for {self.card.workload}: {time_text(self.card.whole)}."

    def panels(self) -> tuple[Panel, ...]:
        return self.table_panel(), self.mismatch_panel()

    def table_panel(self) -> Panel:
        labels, by_label = self._labels(), {kernel.label: kernel for kernel in self.kernels}
        rows = [
            (name, *(cell(by_label[label]) if label in by_label else "" for label in labels))
            for name, cell in _COUNTED_ROWS.items()
        ]
        if self.estimate:
            guesses = [self.estimate.launches.get(label) for label in labels]
            texts = (
                f"{self._share(label):.0%}, {rounded_ms(g.ms)} ms" if g else ""
                for label, g in zip(labels, guesses, strict=True)
            )
            rows.append(("time (estimated)", *texts))
            rows.append(("held back by (estimated)", *(guess.bound_by if guess else "" for guess in guesses)))
        if card := self.card:
            timed, tag = [card.find(label) for label in labels], " (recorded)" if self.recorded_of else ""
            shares = (f"{card.share(t.label):.0%}, {number(t.ms)} ms" if t else "" for t in timed)
            rows.append((f"time{tag}", *shares))
            for name, profiled in _PROFILED_ROWS.items():
                if any(cells := [profiled(t) if t else "" for t in timed]):
                    rows.append((name + tag, *cells))
        table = Table(("by launch", *(f"`{label}`" for label in labels)), tuple(rows))
        return Panel(f"Pressure: `{self.name}`", lead=self.provenance, table=table, notes=self._notes())

    def mismatch_panel(self) -> Panel:
        found = self.mismatches
        lines = [
            f"{m.kind.capitalize()} ({m.meaning}). {' '.join(m.evidence)} Try: {m.redesign}." for m in found
        ]
        if any(mismatch.kind != "roof" for mismatch in found):
            heading = f"The evidence supports: {', '.join(mismatch.kind for mismatch in found)}"
            return Panel(heading, "not-shown", tuple(lines))
        is_profiled = self.card and not self.recorded_of and any(k.profile for k in self.card.kernels)
        otherwise = (
            "Nor is any unit of the card near its peak, so a local pass may still gain something."
            if is_profiled
            else "Only a profile of this code on a card can say whether it is at its roof."
        )
        return Panel("The evidence supports no mismatch", "passed", tuple(lines) or (otherwise,))

    def figure(self) -> Figure:
        labels, by_label = self._labels(), {kernel.label: kernel for kernel in self.kernels}

        def each(figure: Callable[[Counted], float | None]) -> list[float]:
            return [figure(by_label[label]) or 0 if label in by_label else 0 for label in labels]

        def texts(row: str) -> list[str]:
            return [_COUNTED_ROWS[row](by_label[label]) if label in by_label else "" for label in labels]

        traffic = (
            Part(each(lambda k: k.written), RED, "intermediate bytes written"),
            Part(each(lambda k: k.read_back), ORANGE, "intermediate bytes read back"),
            Part(
                each(lambda k: k.loaded + k.stored - k.written - k.read_back), SKY, "other loads and stores"
            ),
        )
        totals = [size_text(total) if total else "" for total in each(lambda k: k.loaded + k.stored)]
        needed = (self.needed_flops, "needed") if self.needed_flops else None
        columns = [
            Column("bytes", traffic, totals, mark=(self.tally.compulsory, "compulsory")),
            Column("FLOPs", [Part(each(lambda k: k.flops), BLUE)], texts("FLOPs"), mark=needed),
            Column("active lanes", [Part(each(lambda k: k.lanes), GREY)], texts(_LANES), WARP_SIZE),
            Column(
                "imbalance", [Part(each(lambda k: k.imbalance), PURPLE)], texts(_IMBALANCE), 3, (1, "even")
            ),
        ]
        caption = f"{self.name}: counted on the emulator"
        if self.estimate:
            shares = [self._share(label) for label in labels]
            hollow = Part(shares, BLUE, is_hollow=True)
            columns.append(Column("estimated time", [hollow], [f"{share:.0%}" for share in shares], 1))
            caption += f"; hollow is estimated for the {self.estimate.card}"
        if card := self.card:
            shares = [card.share(label) for label in labels]
            tag = "recorded " if self.recorded_of else ""
            columns.append(Column(f"{tag}time", [Part(shares, GREEN)], [f"{s:.0%}" for s in shares], 1))
            loads = [
                unit[1] if (t := card.find(label)) and (unit := t.busiest_unit) else 0 for label in labels
            ]
            if any(loads):
                percents = [f"{load:.0f}%" if load else "" for load in loads]
                columns.append(Column("busiest unit", [Part(loads, GREEN)], percents, mark=(100, "peak")))
            whose = f"recorded from {self.recorded_of}" if self.recorded_of else "measured"
            caption += f"; green is {whose} on an {card.gpu}, for {card.workload.partition(' (')[0]}"
        counts = {kernel.label: kernel.launches for kernel in self.kernels}
        named = [f"{label} × {counts[label]}" if counts.get(label, 1) > 1 else label for label in labels]
        with styled():
            return draw_pressure(named, columns, caption)

    def _labels(self) -> list[str]:
        """A larger workload may launch other kernels, and only the card knows of uploads."""
        timed = self.card.kernels if self.card else ()
        estimated = self.estimate.launches if self.estimate else ()
        return list(dict.fromkeys([*(k.label for k in self.kernels), *estimated, *(k.label for k in timed)]))

    def _share(self, label: str) -> float:
        """Of the estimated time."""
        launches = self.estimate.launches if self.estimate else {}
        return launches[label].ms / sum(each.ms for each in launches.values()) if label in launches else 0.0

    def _notes(self) -> tuple[str, ...]:
        if self.card is None:
            return ()
        stalls = dict.fromkeys(next(iter(kernel.stalls)) for kernel in self.card.kernels if kernel.stalls)
        meanings = " ".join(f"With `{stall}`, a warp waits for {q.waits_for(stall)}." for stall in stalls)
        return tuple(filter(None, (meanings, self.card.gap and f"There is no profile. {self.card.gap}")))


_LANES, _IMBALANCE = "active lanes, of 32", "imbalance: busiest block / average"
_COUNTED_ROWS: dict[str, Callable[[Counted], str]] = {
    "launches": lambda k: f"{k.launches:,}",
    "blocks": lambda k: f"{k.blocks:,}" if k.blocks else "",
    "bytes loaded": lambda k: size_text(k.loaded),
    "bytes stored": lambda k: size_text(k.stored),
    "intermediate bytes written": lambda k: size_text(k.written),
    "intermediate bytes read back": lambda k: size_text(k.read_back),
    "sector bytes / bytes asked for": lambda k: f"{k.sector_ratio:.1f}" if k.sector_ratio else "",
    "FLOPs": lambda k: size_text(k.flops, unit=""),
    _LANES: lambda k: f"{k.lanes:.0f}" if k.lanes else "",
    _IMBALANCE: lambda k: f"{k.imbalance:.1f}" if k.imbalance else "",
}
_PROFILED_ROWS: dict[str, Callable[[Timed], str]] = {
    "busiest unit": lambda t: f"{unit[0]}, {unit[1]:.0f}%" if (unit := t.busiest_unit) else "",
    "DRAM, of its peak": lambda t: q.shown(t.profile, q.UNITS[q.DRAM]) if t.profile else "",
    "occupancy": lambda t: q.shown(t.profile, q.OCCUPANCY) if t.profile else "",
    "main stall": lambda t: next((f"`{stall}`, {share:.0%}" for stall, share in t.stalls.items()), ""),
}
