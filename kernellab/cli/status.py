"""kernellab status"""

import os
from pathlib import Path

from kernellab.cli.common import CourseOption, say
from kernellab.core.errors import UsageError


def status(course: CourseOption = None) -> None:
    """Show your progress through the labs, and what to do next. Save your notebooks first: none is run."""
    from kernellab.course.loading import COURSE_VARIABLE, candidate_courses, course_around
    from kernellab.notebook.progress import course_panel
    from kernellab.views.render import panel_text

    # Other commands fall back on the built-in course, but nobody's progress is there.
    if not (course or os.environ.get(COURSE_VARIABLE) or course_around(Path.cwd())):
        raise UsageError(
            "There is no course around this folder. Go into yours, or name it with --course. "
            "`kernellab init DIR` makes one."
        )
    found = candidate_courses(course)[0]
    if not found.lab_ids():
        raise UsageError(f"{found.root} has no labs. `kernellab init` or `kernellab new` adds some.")
    say(panel_text(course_panel(found)))
