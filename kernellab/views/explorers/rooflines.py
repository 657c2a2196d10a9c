"""A roofline on which the card can be changed. A time is shown only under the roofs of the card that made it."""

from collections.abc import Mapping
from dataclasses import replace

from matplotlib.figure import Figure

from kernellab.core.card import Arithmetic, Ceilings
from kernellab.course.loading import Course, CourseLab, built_in_course
from kernellab.course.record import Record
from kernellab.course.recordings import course_records
from kernellab.figures.roofline import draw_roofline
from kernellab.judge.results import Results
from kernellab.judge.roofline import Point, Roofline, lab_roofline, on_chip_bytes
from kernellab.judge.speed import SpeedReport, recorded_speeds
from kernellab.views.document import Panel, Picture
from kernellab.views.explorers.cards import PUBLISHED
from kernellab.views.explorers.choices import Choices
from kernellab.views.explorers.runs import Replays
from kernellab.views.text import number


def _records(course: Course) -> list[Record]:
    return course_records(course) or course_records(built_in_course())


def _label(card: str, origin: str) -> str:
    return f"{card} ({origin})"


def _draw(roofline: Roofline) -> Figure:
    origin = "measured on this" if roofline.measured else "recorded on an"
    if roofline.ceilings in PUBLISHED.values():
        origin = "from published peaks, not measured, for the"
    is_timed = any(point.rate for point in roofline.points)
    figure = draw_roofline(
        roofline, None if is_timed else f"Roofs {origin} {roofline.gpu}. There are no times."
    )
    figure.set_layout_engine("none")  # which would take half of the time
    for axes, left in zip(figure.axes, (0.11, 0.605), strict=True):
        axes.set_position((left, 0.215, 0.375, 0.625))
    return figure


def lab_rooflines(lab: CourseLab, results: Results, own: SpeedReport) -> dict[str, Roofline]:
    """By the name for the menu. The first is that of the lab's own times."""
    reports = {_label(own.gpu, "measured here" if own.measured else "recorded"): own}
    untimed = replace(own, measured=False, passes={}, peers={}, recorded_intensities={})
    for record in _records(lab.course):
        lent = replace(untimed, gpu=record.gpu, ceilings=record.ceilings)
        found = recorded_speeds(lab, record) if lab.id in record.labs else lent
        reports.setdefault(_label(record.gpu, "recorded"), found)
    if lab.definition.problem.is_emulated:
        reports |= {
            _label(card, "published"): replace(untimed, gpu=card, ceilings=ceilings)
            for card, ceilings in PUBLISHED.items()
        }
    return {name: lab_roofline(lab.definition, results, speeds) for name, speeds in reports.items()}


def explore_rooflines(rooflines: Mapping[str, Roofline], choices: Choices) -> Picture:
    name = choices.menu("card", {name: name for name in rooflines})
    words = ["Picture: the roofline, with every pass."]
    if name != next(iter(rooflines)):
        words.append(f"{name}: DRAM roof {rooflines[name].ceilings.dram_gb_per_s:,.0f} GB/s")
    return Picture("\n".join(words), lambda: _draw(rooflines[name]))


def explore_bound(replays: Replays, choices: Choices) -> Picture | Panel:
    """With no spec, the work is the FLOPs that ran, and an array's bytes are compulsory up to its size."""
    replay = replays.cases[replays.counted]()
    counters, sizes = replay.run.counters, {buffer.name: buffer.nbytes for buffer in replay.plan.buffers}
    arithmetic: Arithmetic = "mma.sync" if counters.flops_tensor else "float32"
    flops = counters.flops_tensor or counters.flops_fp16 + counters.flops_fp32 + counters.flops_fp64
    compulsory = sum(
        min(moved, sizes.get(name, moved))
        for by_array in (counters.load_bytes_by_array, counters.store_bytes_by_array)
        for name, moved in by_array.items()
    )
    if not compulsory:
        return Panel(f"{replays.name} touches no global memory, so it has no place on a roofline.")
    work, unit = (flops, "FLOP") if flops else (compulsory, "byte")
    cards: dict[str, tuple[str, Ceilings]] = {}
    for record in _records(built_in_course()):
        measured = [record.ceilings, *(lab.ceilings for lab in record.labs.values() if lab.ceilings)]
        ceilings = next((each for each in measured if each.gflop_per_s(arithmetic)), record.ceilings)
        cards[_label(record.gpu, "recorded")] = record.gpu, ceilings
    cards |= {_label(card, "published"): (card, ceilings) for card, ceilings in PUBLISHED.items()}
    name = choices.menu("card", {name: name for name in cards})
    gpu, ceilings = cards[name]
    intensity, roof = work / on_chip_bytes(counters), ceilings.gflop_per_s(arithmetic) if flops else None
    bounds = {
        "DRAM": work / compulsory * ceilings.dram_gb_per_s,
        "on-chip": intensity * ceilings.on_chip_gb_per_s,
    }
    bounds |= {arithmetic: roof} if roof else {}
    lowest = min(bounds, key=bounds.__getitem__)
    point = Point(0, replays.name.strip("`"), intensity, bounds[lowest], None, None)
    roofline = Roofline(unit, ceilings, work / compulsory, roof, (point,), False, gpu, arithmetic)
    words = (
        f"{replays.name} on the {name}: at most {number(bounds[lowest])} G{unit}/s, under the {lowest} roof."
    )
    return Picture(words, lambda: _draw(roofline))
