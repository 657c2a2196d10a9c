"""kernellab grade"""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from kernellab.cli.common import CourseOption, say, say_list
from kernellab.core.errors import UsageError
from kernellab.grading.limits import MB, Limits

PartialOption = Annotated[
    float | None,
    typer.Option(help="The share for a correct answer that is not optimized.", show_default="0.5"),
]
TimeoutOption = Annotated[
    int | None,
    typer.Option(min=1, help="Seconds of processor time for one cell.", show_default=f"{Limits.seconds:g}"),
]
MemoryOption = Annotated[
    int | None,
    typer.Option(min=1024, help="Megabytes for one notebook.", show_default=str(Limits.memory_bytes // MB)),
]


def grade(
    submissions: Annotated[
        Path | None,
        typer.Argument(
            metavar="[SUBMISSIONS]",
            help="A notebook, a folder, or a zip from an LMS.",
            show_default="the work that DIR holds",
        ),
    ] = None,
    *,
    lab: Annotated[str | None, typer.Option("--lab", metavar="LAB", help="The lab, such as 03.")] = None,
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where the marks go.")],
    seed: Annotated[
        int | None, typer.Option(min=0, help="Seeds the test inputs.", show_default="secret, and kept in DIR")
    ] = None,
    weight: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME=POINTS",
            help="The points for one exercise or written question; written=POINTS is for every question. Repeat it.",
            show_default="1 for an exercise, 0 for a question",
        ),
    ] = None,
    partial: PartialOption = None,
    gradebook: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A Canvas, Moodle or Brightspace export to fill in.")
    ] = None,
    column: Annotated[
        str | None, typer.Option(metavar="TITLE", help="The gradebook's column to fill.")
    ] = None,
    replace_marks: Annotated[
        bool,
        typer.Option("--replace-marks", help="Replace what somebody else entered in the gradebook, EX too."),
    ] = False,
    groups: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The roster of a Canvas group set, for group work.")
    ] = None,
    due: Annotated[
        str | None, typer.Option(metavar="TIME", help='Such as "2026-10-25 23:59", or none.')
    ] = None,
    late_penalty: Annotated[
        str | None, typer.Option(metavar="RATE", help="Of the lab's points: 10%/day, 2%/hour or 20%/once.")
    ] = None,
    cutoff: Annotated[
        str | None, typer.Option(metavar="TIME", help="Attempts after this are not taken.")
    ] = None,
    student: Annotated[
        str | None,
        typer.Option(
            metavar="NAME", help="Take all of SUBMISSIONS for the work of this student, by name or id."
        ),
    ] = None,
    whole_class: Annotated[
        bool, typer.Option("--whole-class", help="Drop the students in DIR who are not in SUBMISSIONS.")
    ] = False,
    jobs: Annotated[
        int | None, typer.Option(min=1, help="Notebooks to grade at once.", show_default="one for each core")
    ] = None,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Grade on this Dask cluster.")
    ] = None,
    gpu: Annotated[
        bool | None, typer.Option("--gpu/--no-gpu", help="Run on the card too, and add the speed ratio.")
    ] = None,
    timeout: TimeoutOption = None,
    memory: MemoryOption = None,
    no_sandbox: Annotated[
        bool,
        typer.Option(
            "--no-sandbox", help="Go on if no sandbox works. A notebook can then do all that you can."
        ),
    ] = False,
    as_user: Annotated[
        int | None,
        typer.Option(
            metavar="UID",
            min=1,
            help="For root in a container: if no sandbox works, run one --student as this user.",
        ),
    ] = None,
    course: CourseOption = None,
) -> None:
    """Mark a class's notebooks, and write grades.csv, feedback pages and a class page.

    DIR remembers the lab, the settings and the class, so a later run needs only what has changed.

    After an interruption, the same command goes on where it stopped.
    """
    from kernellab.cli.grade_steps import assess, check_options, lab_of, summarize, take_in
    from kernellab.course.loading import built_in_course
    from kernellab.gpu.probe import require_gpu
    from kernellab.grading.adjustments import stored_name
    from kernellab.grading.assignment import compiler_versions, make_assignment, read_weights
    from kernellab.grading.classlist import enrol, make_class_list, read_groups
    from kernellab.grading.folder import EXPORT_FILE, GROUPS_FILE, MarksFolder
    from kernellab.grading.gradebook import read_gradebook
    from kernellab.grading.reports import write_reports
    from kernellab.grading.sandbox import require_sandbox

    folder = MarksFolder(out)
    export = gradebook or (out / EXPORT_FILE if (out / EXPORT_FILE).is_file() else None)
    check_options(submissions, folder, export, column, jobs, scheduler, bool(student or whole_class))
    if as_user and (no_sandbox or scheduler or not student or folder.roster.students):
        raise UsageError(
            "--as-user does not keep students apart. It takes one --student and a new --out, and neither "
            "--scheduler nor --no-sandbox."
        )
    chosen = lab_of(folder, lab, course)
    folder.settings = settings = replace(
        folder.settings, course=None if chosen.course == built_in_course() else str(chosen.course.root)
    ).with_options(
        lab=chosen.id,
        seed=seed,
        weights=read_weights(chosen.definition, weight or (), folder.settings.weights),
        partial=partial,
        timeout=timeout,
        memory=memory,
        gpu=gpu,
        column=column,
        due=due,
        cutoff=cutoff,
        late_penalty=late_penalty,
        versions=compiler_versions(),
    )
    assignment = make_assignment(
        chosen,
        settings.weights,
        settings.seed,
        settings.partial,
        settings.limits,
        use_gpu=settings.gpu,
        private=filter(None, [submissions, out, gradebook, groups, *folder.roster.downloads]),
        may_be_uncontained=no_sandbox,
        user=as_user,
    )
    book = read_gradebook(export, chosen, settings.column) if export else None
    groups = groups or (out / GROUPS_FILE if (out / GROUPS_FILE).is_file() else None)
    members = read_groups(groups) if groups else []
    if settings.gpu and not scheduler:
        require_gpu("`kernellab grade --gpu`", "With --no-gpu, grading needs none.")
    if not no_sandbox and not scheduler:
        require_sandbox(as_user, assignment.private)
    if submissions:
        known = enrol(folder.roster.submissions, book, members)[0]
        take_in(submissions, chosen, folder, student and stored_name(student, known), whole_class)
    listed = make_class_list(folder, chosen, assignment, book, members)
    with folder.locked():
        assessments = assess(assignment, listed.students, folder, jobs, scheduler)
        with folder.rewriting():
            reports = write_reports(folder, chosen, assignment, listed, assessments, replace_marks)
            for name, given in ((EXPORT_FILE, export), (GROUPS_FILE, groups)):
                if given:
                    folder.write(name, given.read_bytes())
    summarize(folder, listed, reports)
    if book and not gradebook:
        say("That is from the gradebook of an earlier run. If marks were entered since, export it afresh.")
    copies = [f"{name}: {copy}" for name, copy in folder.copies.items()]
    say_list("Replaced or removed, and copied first, since they may hold edits of yours", copies)
