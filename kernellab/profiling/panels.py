"""A profile in words and tables, from the coarse to the fine. Each pass is a column."""

from collections.abc import Iterable, Sequence
from functools import partial
from pathlib import Path

from kernellab.core.evidence import BANK_BYTES, BANKS, SECTOR_BYTES, Counts
from kernellab.core.storage import to_json, write_atomically
from kernellab.course import Definition
from kernellab.course.loading import CourseLab
from kernellab.figures.roofline import draw_roofline
from kernellab.judge.roofline import Job, Level, Point, Roofline
from kernellab.profiling import quantities as q
from kernellab.profiling.data import DURATION, Line, Measured, PassProfile, Profile
from kernellab.profiling.diagnosis import diagnose
from kernellab.views.document import Block, Document, Panel, Paragraph, Picture, Table, Verbatim
from kernellab.views.pages import save_document
from kernellab.views.text import number

MOST_LINES = 6
_MARKS = {"clean": "✓", "faults": "✗", "unfinished": "?"}
Profiled = Sequence[tuple[PassProfile, Measured]]  # each pass that has a large case, and that case


def headline(profile: Profile) -> str:
    """Of the first pass with a fault, or else of the last of those that were profiled in the first one's case."""
    tried = [found for found in profile.passes if found.emulated or found.large or found.is_faulty]
    tried = tried or [p for p in profile.passes if p.objection and p.objection.status == "not-judged"]
    if not tried:
        return "There is nothing to profile: no answer has been attempted."
    alike = [found for found in tried if found.counted_case == tried[0].counted_case]
    chosen = next((found for found in tried if found.is_faulty), alike[-1])
    return f"`{chosen.name}`: {diagnose(chosen)}"


def overview(profile: Profile) -> Panel:
    rows = tuple((f"`{found.name}`", diagnose(found)) for found in profile.passes)
    return Panel("Diagnoses", table=Table(("", ""), rows))


def blocks(definition: Definition, profile: Profile, recorded: bool = False) -> list[Block]:
    measured = [(found, found.large) for found in profile.passes if found.large]
    counted = [found for found in profile.passes if found.emulated]
    parts = list(_safety(profile.passes))
    if measured:
        parts += [_peaks(measured), *_roofline(definition, profile, measured, recorded)]
        parts += [part(measured) for part in (_occupancy, _stalls, _traffic)]
    if counted:
        parts.append(_twins(counted))
    by_line = [found for found in profile.passes if found.large or found.emulated]
    return parts + [_lines(found, explain=found is by_line[0]) for found in by_line]


def write_profile(lab: CourseLab, profile: Profile, folder: Path) -> list[Path]:
    """As a self-contained page, and as data. Returns the files written."""
    about = [
        str(profile.gpu),
        profile.date,
        *(f"{name} {version}" for name, version in profile.versions.items()),
    ]
    parts = (
        Panel(headline(profile), lead=profile.gaps),
        *[overview(profile)] * (len(profile.passes) > 1),
        *blocks(lab.definition, profile),
        Paragraph(", ".join(about), is_quiet=True),
    )
    page = Document("profile", f"Profile of {lab.definition.title}", parts)
    written = save_document(page, folder / "profile", lab.course, lab.id, formats=("html",))
    write_atomically(folder / "profile.json", to_json(profile, indent=1) + "\n")
    return [*written, folder / "profile.json"]


def checks_table(passes: Sequence[PassProfile]) -> Table:
    """A row for each pass where all is well, and for each tool where it is not."""
    rows = []
    for found in passes:
        if found.checks and all(check.outcome == "clean" for check in found.checks) and len(passes) > 1:
            tools = ", ".join(check.tool for check in found.checks)
            rows.append((f"`{found.name}`", tools, "✓ Nothing found."))
        else:
            rows += [(f"`{found.name}`", c.tool, f"{_MARKS[c.outcome]} {c.summary}") for c in found.checks]
    return Table(("", "", ""), tuple(rows))


def _safety(passes: Sequence[PassProfile]) -> Iterable[Block]:
    if checked := [found for found in passes if found.checks]:
        where = f", in {checked[0].checked_cases}" if len(checked) == 1 else ", in the small cases"
        table = checks_table(checked)
        if len(passes) == 1:
            table = Table(table.header[1:], tuple(row[1:] for row in table.rows))
        yield Panel("Is it safe?", lead=(f"compute-sanitizer{where}.",), table=table)
    for found in checked:
        for check in found.checks:
            if check.outcome == "faults" and check.output:
                yield Panel(f"What {check.tool} printed for `{found.name}`", "unsafe")
                yield Verbatim(check.output, is_code=True)


def _table(columns: dict[str, dict[str, str]]) -> Table:
    """From each pass's cells, by the label of their row."""
    labels = next(iter(columns.values()))
    rows = tuple((label, *(cells[label] for cells in columns.values())) for label in labels)
    return Table(("", *(f"`{name}`" for name in columns)), rows)


def _if_measured(large: Measured, metric: str, text: str) -> str:
    return text if metric in large.longest.metrics else q.NOT_MEASURED


def _by_case(names_and_cases: Iterable[tuple[str, str]]) -> str:
    groups: dict[str, list[str]] = {}
    for name, case in names_and_cases:
        groups.setdefault(case, []).append(f"`{name}`")
    if len(groups) == 1:
        return f"in the case {next(iter(groups))}"
    return "; ".join(f"{', '.join(names)} in the case {case}" for case, names in groups.items())


def _peaks(measured: Profiled) -> Panel:
    has_several = any(len(large.kernels) > 1 for _, large in measured)
    has_tensor_work = any(large.longest[q.TENSOR_CORES] >= 1 for _, large in measured)
    columns = {}
    for found, large in measured:
        kernel, time = large.longest, large.total(DURATION)
        cells = columns[found.name] = {"time under the profiler": f"{number(time / 1e6)} ms"}
        if has_several:
            cells["launches"] = str(len(large.kernels))
            cells["the longest"] = f"`{kernel.label}`, {kernel[DURATION] / time:.0%}"
        cells |= {unit: q.shown(kernel, metric) for unit, metric in q.UNITS.items()}
        if has_tensor_work:
            cells["tensor cores"] = q.shown(kernel, q.TENSOR_CORES)
            cells["the SMs' clock"] = _if_measured(large, q.CLOCK, f"{kernel[q.CLOCK] / 1e9:.2f} GHz")
    note = "Percentages, stalls and lines are those of the longest launch. Times and bytes are totals."
    return Panel(
        "1. How near is each unit to its peak?",
        lead=(f"Nsight Compute's “Speed Of Light”, {_by_case((p.name, m.case) for p, m in measured)}.",),
        table=_table(columns),
        notes=(note,) * has_several,
    )


def _roofline(
    definition: Definition, profile: Profile, measured: Profiled, recorded: bool
) -> Iterable[Block]:
    """Of the first pass's problem: the others have other roofs."""
    if profile.ceilings is None:
        return
    problems = {step.name: definition.problem_of(step) for step in definition.passes}
    first = measured[0][0]
    problem = problems[first.name]
    alike = [(found, large) for found, large in measured if problems[found.name].spec is problem.spec]
    points = []
    for found, large in alike:
        traffic: dict[Level, float] = {"DRAM": large.total(q.DRAM_BYTES)}
        if problem.arithmetic != "wgmma":  # whose traffic the sectors and wavefronts leave out
            traffic["L1"] = SECTOR_BYTES * large.total(*q.L1_SECTORS) + BANKS * BANK_BYTES * large.total(
                q.SHARED_WAVEFRONTS
            )
        # A pass may have been profiled in another case than the first.
        scale = first.work / found.work
        traffic = {level: moved * scale for level, moved in traffic.items()}
        ms = large.total(DURATION) * scale / 1e6
        points.append(Point(list(problems).index(found.name), found.name, traffic, ms))
    job = Job(
        first.work, problem.work_unit, first.compulsory_bytes, problem.arithmetic if problem.flops else None
    )
    title = f"Roofs, times and bytes {'recorded on an' if recorded else 'measured on this'} {profile.gpu}"
    roofline = Roofline(job, title, profile.ceilings, tuple(points), traffic_is="measured")
    roof = roofline.ceiling
    label = f"speed, against the {problem.arithmetic if roof == roofline.compute_roof else 'DRAM'} roof"
    yield Panel(
        "2. Where is it on the roofline?",
        lead=("The bytes in the picture are the card's own counts here, and not estimates.",),
        table=_table({p.name: {label: f"{p.work / m.total(DURATION) / roof:.0%}"} for p, m in alike}),
    )
    yield Picture("Picture: the roofline, from the profile.", partial(draw_roofline, roofline))


def _occupancy(measured: Profiled) -> Panel:
    columns = {
        found.name: {
            "occupancy reached": q.shown(large.longest, q.OCCUPANCY),
            "occupancy possible": q.shown(large.longest, q.POSSIBLE_OCCUPANCY),
            "an SM first runs out of": q.occupancy_limit(large.longest),
            "registers for each thread": q.shown(large.longest, q.REGISTERS, ""),
            "blocks": q.shown(large.longest, q.BLOCKS, ""),
        }
        for found, large in measured
    }
    lead = "“Occupancy”: the warps on an SM, as a share of the most that it can hold."
    return Panel("3. Are the SMs full?", lead=(lead,), table=_table(columns))


def _stalls(measured: Profiled) -> Panel:
    shares = [q.stall_shares(large.longest) for _, large in measured]
    worst = {name: max(own.get(name, 0) for own in shares) for own in shares for name in own}
    rows = tuple(
        (f"`{name}`", *(f"{own.get(name, 0):.0%}" for own in shares), q.waits_for(name))
        for name in sorted(worst, key=lambda name: -worst[name])
        if worst[name] >= 0.05
    )
    return Panel(
        "4. Why do warps wait?",
        lead=("“Warp State Statistics”: the share of a warp's time for each kind of stall, from 5% up.",),
        table=Table(("", *(f"`{found.name}`" for found, _ in measured), "it waits for"), rows),
    )


def _traffic(measured: Profiled) -> Panel:
    def over(top: float, bottom: float) -> str:
        return f"{top / bottom:.2f}" if bottom else ""

    columns = {}
    for found, large in measured:
        moved = large.total(q.DRAM_BYTES)
        columns[found.name] = {
            "DRAM bytes, read and written": _if_measured(large, q.DRAM_BYTES, f"{number(moved / 1e6)} MB"),
            "over the compulsory bytes": _if_measured(
                large, q.DRAM_BYTES, over(moved, found.compulsory_bytes)
            ),
            "sectors, over the fewest possible": over(large.total(q.SECTORS), large.total(q.IDEAL_SECTORS)),
            **{
                f"sectors found in {cache}": q.shown(large.longest, name)
                for cache, name in q.HIT_RATES.items()
            },
            "bank conflicts": _if_measured(large, q.CONFLICTS, number(large.total(q.CONFLICTS))),
        }
    return Panel(
        "5. What does it ask of memory?",
        lead=(
            "“Memory Workload Analysis”. The last writes may still be in L2 at the end, and miss the DRAM count.",
        ),
        table=_table(columns),
    )


def _pair(emulated: float, on_card: float | None) -> str:
    if on_card is None:
        return number(emulated)
    return f"{number(emulated)} {'=' if emulated == on_card else '≠'} {number(on_card)}"


def _twins(passes: Sequence[PassProfile]) -> Panel:
    rows = []
    for label, (counters, metrics) in q.TWINS.items():
        pairs = [
            (
                sum(found.emulated[name] for name in counters),
                found.counted.total(*metrics)
                if found.counted and metrics[0] in found.counted.longest.metrics
                else None,
            )
            for found in passes
            if found.emulated
        ]
        if any(any(pair) for pair in pairs):
            rows.append((label, *(_pair(*pair) for pair in pairs)))
    table = Table(("", *(f"`{found.name}`" for found in passes)), tuple(rows))
    where = _by_case((found.name, found.counted_case) for found in passes)
    if not any(found.counted for found in passes):
        return Panel("The emulator's counts", lead=(f"Counted {where}.",), table=table)
    differ = any("≠" in cell for row in rows for cell in row)
    why = "The emulator counts the compiler's PTX. The card runs machine code, where accesses may be merged or split."
    return Panel(
        "The emulator beside the card",
        lead=(f"The same launches on both, {where}. The emulator's count is on the left.",),
        table=table,
        notes=(why,) if differ else (),
    )


def _lines(found: PassProfile, explain: bool) -> Panel:
    def by_place(measured: Measured | None) -> dict[tuple[str, int], Line]:
        return {(line.file, line.number): line for line in measured.lines} if measured else {}

    def costs(counts: Counts) -> tuple[int, int]:
        sectors = counts.global_load_sectors + counts.global_store_sectors + counts.global_atomic_sectors
        return sectors, counts.shared_conflicts

    large, counted = by_place(found.large), by_place(found.counted)
    entries = found.emulated.lines if found.emulated else ()
    emulated = {(entry.file, entry.line): costs(entry.counts) for entry in entries}
    sources = {(entry.file, entry.line): entry.source for entry in entries}
    sources |= {place: line.source for place, line in large.items()}
    samples = found.large.longest[q.SAMPLES] if found.large else 0
    share = {place: line[q.LINE_SAMPLES] / samples for place, line in large.items() if samples}
    notable = [place for place in sources if share.get(place, 0) >= 0.05 or any(emulated.get(place, ()))]
    notable.sort(key=lambda place: (-share.get(place, 0), -sum(emulated.get(place, ()))))
    rows = []
    for place in sorted(notable[:MOST_LINES]):
        cells = [str(place[1]), f"`{sources[place].strip()}`"]
        cells += [f"{share[place]:.0%}", f"`{q.main_stall(large[place])}`"] if share.get(place) else ["", ""]
        for count, column in zip(
            emulated.get(place, (0, 0)), (q.LINE_SECTORS, q.LINE_CONFLICTS), strict=True
        ):
            on_card = (counted[place][column] if place in counted else 0) if counted else None
            cells.append(_pair(count, on_card) if count else "")
        rows.append(tuple(cells))
    table = Table(
        ("line", "", "waiting", "mostly", "sectors", "conflicts"), tuple(rows)
    ).without_empty_columns()
    if not found.large:
        return Panel(f"The emulator's counts for each line of `{found.name}`", table=table)
    lead = (
        "“Source Counters”. Waiting is the share of the moments at which the profiler found a warp on that line. "
        "A wait for a load shows where the value is first used, and a call includes the function that it calls."
    )
    if {"sectors", "conflicts"} & set(table.header):
        lead += " Sectors and conflicts are from the counted case: the emulator's, then the card's."
    return Panel(f"6. Which lines of `{found.name}`?", lead=(lead,) * explain, table=table)
