"""A heat map of a kernel's source: wasted sectors, bank conflicts and idle lanes."""

import math
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from pathlib import Path

from kernellab.core.evidence import BANK_BYTES, BANKS, SECTOR_BYTES, WARP_SIZE, Counts, LineCounts
from kernellab.figures.source import Heat, SourceRow, draw_source
from kernellab.views.document import Panel, Picture
from kernellab.views.explorers.choices import Choices
from kernellab.views.explorers.runs import Replays
from kernellab.views.text import number

COLUMNS = (("sectors", "for each request"), ("bank conflicts", "for each request"), ("active lanes", "of 32"))
MOST_ROWS = 40
_BRIDGED = 4  # so many lines that ran nothing are shown between two that did


def _unwanted_bytes(counts: Counts) -> int:
    """Moved by loads and stores, beyond what their lanes asked for. Lanes that share a word count apart."""
    loaded = counts.global_load_sectors * SECTOR_BYTES - counts.global_load_bytes
    return max(0, loaded) + max(0, counts.global_store_sectors * SECTOR_BYTES - counts.global_store_bytes)


def wasted_bytes(counts: Counts) -> int:
    return _unwanted_bytes(counts) + counts.shared_conflicts * BANKS * BANK_BYTES


def heat_of(counts: Counts) -> tuple[Heat | None, ...]:
    sectors = counts.global_load_sectors + counts.global_store_sectors + counts.global_atomic_sectors
    conflicts = counts.shared_conflicts
    wavefronts = counts.shared_wavefronts + counts.shared_atomic_requests + counts.shared_atomic_conflicts
    lanes = counts.active_lanes_per_instruction
    return (
        Heat(number(sectors / counts.global_requests), _unwanted_bytes(counts) / SECTOR_BYTES / sectors)
        if sectors
        else None,
        Heat(number(conflicts / counts.shared_requests), conflicts / wavefronts) if wavefronts else None,
        Heat(number(lanes), 1 - lanes / WARP_SIZE) if lanes else None,
    )


def _rows(lines: Sequence[LineCounts], sources: Mapping[str, str]) -> Iterator[SourceRow]:
    texts = {Path(name).name: text.split("\n") for name, text in sources.items()}
    for index, (file, entries) in enumerate(groupby(lines, key=lambda entry: entry.file)):
        ran = {entry.line: entry for entry in entries}
        text = dict(enumerate(texts.get(Path(file).name, ()), 1))
        numbers: list[int] = []
        for line in ran:
            numbers += (
                range(numbers[-1] + 1, line + 1) if numbers and line - numbers[-1] <= _BRIDGED + 1 else [line]
            )
        shown = [(text.get(n) or (ran[n].source if n in ran else "")).rstrip() for n in numbers]
        for at, source in enumerate(textwrap.dedent("\n".join(shown)).split("\n")):
            line = numbers[at]
            if line > numbers[at - 1] + 1 if at else index:
                yield SourceRow(None, "…")
            yield SourceRow(line, source, heat_of(ran[line].counts) if line in ran else ())


def explore_source(replays: Replays, choices: Choices) -> Picture | Panel:
    case, replay = replays.choose_case(choices)
    started = replay.choose_launch(choices)
    lines, label = started.counters.lines, started.launch.label
    memory = [entry for entry in lines if entry.counts.global_requests or entry.counts.shared_requests]
    options = {"all that ran": lines, "those that touch memory": tuple(memory)}
    sources = replay.plan.modules[started.launch.module].sources
    is_long = memory and len(list(_rows(lines, sources))) > MOST_ROWS
    rows = list(_rows(choices.menu("lines", options, list(options)[bool(is_long)]), sources))
    if not rows:
        return Panel(f"`{label}` has no such lines.", lead=replay.caveats())
    pages = math.ceil(len(rows) / MOST_ROWS)
    page = choices.slider("page", range(1, pages + 1))
    rows = rows[(page - 1) * MOST_ROWS : page * MOST_ROWS]
    about = f"{case}Averages over every warp of `{label}`." + f" Page {page} of {pages}." * (pages > 1)
    heading = [f"{replays.name}: what each line wastes", about, *replay.caveats()]
    words = [
        f"line {row.number}: "
        + ", ".join(f"{cell.text} {name}" for cell, (name, _) in zip(row.cells, COLUMNS, strict=True) if cell)
        for row in rows
        if any(row.cells)
    ]
    return Picture("\n".join([*heading, *words]), lambda: draw_source(heading, COLUMNS, rows))
