"""kernellab bench"""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from kernellab.cli.common import CourseOption, say
from kernellab.core.errors import UsageError


def bench(
    labs: Annotated[
        list[str] | None, typer.Argument(metavar="[LAB]...", help="By default, all of them.")
    ] = None,
    json_file: Annotated[
        Path | None,
        typer.Option(
            "--json",
            metavar="FILE",
            help="Record the times here, and any timelines beside it. Other labs in the file are kept.",
        ),
    ] = None,
    course: CourseOption = None,
) -> None:
    """Check and time every pass of the model solutions, and the library peers. Needs a GPU."""
    from kernellab.authoring.bench import SEED, bench_lab
    from kernellab.authoring.solutions import model_answer
    from kernellab.core.card import describe_need
    from kernellab.core.storage import to_json, write_atomically
    from kernellab.course.loading import candidate_courses
    from kernellab.course.record import Record, read_record
    from kernellab.gpu.ceilings import measure_ceilings
    from kernellab.gpu.probe import require_gpu
    from kernellab.judge.on_gpu import GpuBench
    from kernellab.judge.speed import recorded_speeds
    from kernellab.methods.timeline.lab import measure_timeline, save_recorded
    from kernellab.views.render import panel_text
    from kernellab.views.verdicts import speed_panel

    courses = candidate_courses(course)
    found = next((c for c in courses if (c.root / "kernels").is_dir()), courses[0])
    chosen = [found.lab(name) for name in labs] if labs else found.labs()
    gpu = require_gpu("`kernellab bench`", "Without one, `kernellab run` shows the recorded times.")
    records = {}
    if json_file and json_file.exists() and json_file.stat().st_size:
        earlier = read_record(json_file)
        if earlier.gpu != gpu.card.name:
            raise UsageError(
                f"{json_file} holds times from an {earlier.gpu}, not this {gpu.card.name}. Name another file."
            )
        records = dict(earlier.labs)
    ceilings = measure_ceilings()
    for lab in chosen:
        problem = lab.definition.problem
        if not problem.cases_for("time"):
            say(f"{lab.id} has no timed case.")
            continue
        if problem.needs and problem.needs != gpu.card.compute_capability:
            say(f"{lab.id} is left out: it needs {describe_need(problem.needs)}.")
            continue
        card = GpuBench(gpu.card, SEED)
        records[lab.id] = replace(bench_lab(lab, gpu, partial(say, error=True), card), ceilings=ceilings)
        record = Record(gpu.card.name, ceilings, dict(sorted(records.items())))
        panel = speed_panel(problem, recorded_speeds(lab, record))
        lead = f"The model solutions, on this {gpu.card.name}, in the case {records[lab.id].case}."
        say(panel_text(replace(panel, heading=lab.id, lead=(lead,))) + "\n")
        if json_file:
            write_atomically(json_file, to_json(record, indent=1) + "\n")
        if json_file and problem.is_end_to_end:
            names = [step.name for step in lab.definition.ladder]
            timelines = [measure_timeline(card, problem, name, model_answer(lab, name)) for name in names]
            save_recorded(lab, timelines, json_file.parent / "timelines" / f"{lab.id}.json")
