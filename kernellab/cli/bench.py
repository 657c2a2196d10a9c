"""kernellab bench"""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from kernellab.cli.common import CourseOption, LabsArgument, progress, say
from kernellab.core.errors import UsageError

if TYPE_CHECKING:
    from kernellab.course.loading import CourseLab
    from kernellab.course.record import LabRecord
    from kernellab.gpu.probe import Gpu
    from kernellab.judge.session import Session

_TIMES = "times"


def bench(
    labs: LabsArgument = None,
    json_file: Annotated[
        Path | None,
        typer.Option(
            "--json",
            metavar="FILE",
            help="Record the times here, and beside it all else that each lesson shows of a GPU. "
            "Other labs in the file are kept.",
        ),
    ] = None,
    only: Annotated[
        list[str] | None,
        typer.Option(
            metavar="KIND", help="Record just this: times, timelines, pressure, sweeps or tools. Repeat it."
        ),
    ] = None,
    same_as: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR",
            help="Time nothing, and need no GPU: keep the recordings of each pass that compiles to the same machine "
            "code and launches as in this earlier copy of the course.",
        ),
    ] = None,
    course: CourseOption = None,
) -> None:
    """Check and time every pass of the model solutions, and the library peers. Needs a GPU."""
    from kernellab.core.card import describe_need
    from kernellab.course.definition import known
    from kernellab.gpu.probe import require_gpu
    from kernellab.judge.session import Session
    from kernellab.methods import recorder
    from kernellab.profiling.tools import ToolUnavailable

    kinds = [known(kind, [_TIMES, *recorder.KINDS], "kind of recording") for kind in only or ()]
    if kinds and not json_file:
        raise UsageError("--only chooses among the recordings that --json FILE makes.")
    chosen = solved_labs(labs, course)
    if same_as:
        if json_file:
            raise UsageError("--same-as times nothing, so it takes no --json.")
        return _compare(chosen, same_as)
    gpu = require_gpu("`kernellab bench`", "Without one, `kernellab run` shows the recorded times.")
    records = _earlier(json_file, gpu)
    for lab in chosen:
        session = Session(lab.definition.problem, 0, gpu.card)
        if (needs := session.problem.needs) and gpu.card.compute_capability != needs:
            say(f"{lab.id} is left out: it needs {describe_need(needs)}.")
            continue
        wanted = kinds or [_TIMES, *recorder.kinds_shown(lab)]
        if _TIMES in wanted:
            _time(lab, gpu, session, records, json_file)
        for kind in (kind for kind in wanted if kind != _TIMES):
            try:
                if json_file:
                    say(f"Wrote {recorder.record(kind, lab, gpu, session, json_file.parent, progress)}")
            except ToolUnavailable as error:
                if kinds:
                    raise
                say(f"{lab.id}: {kind} was not recorded. {error}", error=True)


def solved_labs(names: list[str] | None, course: Path | None) -> list["CourseLab"]:
    """Those that are named, or else all, of the nearest course that has model solutions."""
    from kernellab.course.loading import candidate_courses

    courses = candidate_courses(course)
    found = next((c for c in courses if (c.root / "kernels").is_dir()), courses[0])
    return [found.lab(name) for name in names] if names else found.labs()


def _compare(labs: list["CourseLab"], folder: Path) -> None:
    from kernellab.course.loading import open_course
    from kernellab.methods.equivalence import note_equivalents

    earlier, are_same = open_course(folder), True
    for lab in labs:
        for name, is_same in note_equivalents(lab, earlier.lab(lab.id)).items():
            say(f"{lab.id}, `{name}`: {'the same' if is_same else 'different, so time it again on a GPU'}.")
            are_same &= is_same
    raise typer.Exit(0 if are_same else 1)


def _earlier(json_file: Path | None, gpu: "Gpu") -> dict[str, "LabRecord"]:
    from kernellab.course.recordings import read_record

    if not (json_file and json_file.exists() and json_file.stat().st_size):
        return {}
    earlier = read_record(json_file)
    if earlier.gpu != gpu.card.name:
        raise UsageError(
            f"{json_file} holds times from an {earlier.gpu}, not this {gpu.card.name}. Name another file."
        )
    return dict(earlier.labs)


def _time(
    lab: "CourseLab", gpu: "Gpu", session: "Session", records: dict[str, "LabRecord"], json_file: Path | None
) -> None:
    from kernellab.authoring.bench import bench_lab
    from kernellab.core.storage import to_json, write_atomically
    from kernellab.course.record import Record
    from kernellab.gpu.ceilings import measure_ceilings
    from kernellab.judge.speed import recorded_speeds
    from kernellab.views.render import panel_text
    from kernellab.views.speed import speed_panel

    if not session.problem.cases_for("time"):
        return say(f"{lab.id} has no timed case.")
    ceilings = measure_ceilings()
    records[lab.id] = replace(bench_lab(lab, gpu, session, progress), ceilings=ceilings)
    record = Record(gpu.card.name, ceilings, dict(sorted(records.items())))
    panel = speed_panel(session.problem, recorded_speeds(lab, record))
    lead = f"The model solutions, on this {gpu.card.name}, in the case {records[lab.id].case}."
    say(panel_text(replace(panel, heading=lab.id, lead=(lead,))) + "\n")
    if json_file:
        write_atomically(json_file, to_json(record, indent=1) + "\n")
