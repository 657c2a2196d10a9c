"""kernellab doctor"""

import typer

from kernellab.cli.common import CourseOption, say


def doctor(course: CourseOption = None) -> None:
    """Say what was found, which back end will run, and how to mend what is missing."""
    from kernellab.course.loading import candidate_courses
    from kernellab.gpu.probe import NoGpu
    from kernellab.judge.backend import choose_backend
    from kernellab.notebook.machine import machine_panel

    found = candidate_courses(course)[0]
    say(f"✓ course: {found.root} ({', '.join(found.lab_ids())})")
    machine = machine_panel()
    say("\n".join(machine.lead))
    if machine.tone != "passed":
        raise typer.Exit(1)
    if isinstance(choose_backend("auto"), NoGpu):
        say("Labs will run on the emulator: kernels are checked and counted, and times are recordings.")
    else:
        say("Labs will run on the GPU, with the emulator for the counts.")
