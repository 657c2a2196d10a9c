"""Find a course on disk, and load its labs by path."""

import hashlib
import importlib
import os
import re
import sys
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType

from kernellab.core.cards import CardModel, read_card
from kernellab.core.errors import UsageError
from kernellab.course.definition import Definition, known
from kernellab.course.migration import require_migrated
from kernellab.course.places import Mistake, Place, mistakes_at, place_of_text

COURSE_VARIABLE = "KERNELLAB_COURSE"
CARD_FILES = "reference/cards/[!.]*.json"
_LAB_FILE = re.compile(r"(\d+_(\w+))\.(?:py|ipynb)")


def stands_for(name: str, lab_id: str) -> bool:
    number, slug = lab_id.split("_", 1)
    return name in (lab_id, slug) or (name.isdecimal() and int(name) == int(number))


@dataclass(frozen=True)
class Course:
    root: Path

    def lab_ids(self) -> list[str]:
        """Such as "03_transpose": the numbered names under labs/ that have a file in reference/."""
        names = (_LAB_FILE.fullmatch(path.name) for path in (self.root / "labs").rglob("[0-9]*_*"))
        return sorted({m[1] for m in names if m and (self.root / "reference" / f"{m[2]}.py").is_file()})

    def _matches(self, name: str) -> list[str]:
        return [lab_id for lab_id in self.lab_ids() if stands_for(name, lab_id)]

    def match(self, name: str) -> str | None:
        """The id of the lab that "3", "03", "transpose" or "03_transpose" stands for."""
        return next(iter(self._matches(name)), None)

    def lab(self, name: str) -> "CourseLab":
        same = self._matches(name)
        if len(same) > 1:
            raise UsageError(f"{name!r} could be {' or '.join(same)}. Give the lab's whole name.")
        return CourseLab(self, same[0] if same else known(name, self.lab_ids(), "lab"))

    def labs(self) -> list["CourseLab"]:
        return [CourseLab(self, lab_id) for lab_id in self.lab_ids()]

    def cards(self) -> list[CardModel]:
        """Those whose card files it carries."""
        return [read_card(path) for path in sorted(self.root.glob(CARD_FILES))]

    def module(self, dotted: str, is_retry: bool = False) -> ModuleType:
        """Import a course file, within a package of this course's own, so that relative imports work."""
        package = f"_kernellab_course_{hashlib.sha256(os.fsencode(self.root)).hexdigest()[:12]}"
        if package not in sys.modules:
            sys.modules[package] = ModuleType(package)
            sys.modules[package].__path__ = [str(self.root)]
        path = self.root / f"{dotted.replace('.', '/')}.py"
        with mistakes_at(Place(path), self.root):
            if f"{package}.{dotted}" not in sys.modules:
                require_migrated(self.root, path)
            try:
                return importlib.import_module(f"{package}.{dotted}")
            except ImportError as error:
                loaded = [name for name in sys.modules if name.startswith(f"{package}.")]
                # `init` may have refreshed a file since it was imported.
                if error.name in loaded and not is_retry:
                    for name in (package, *loaded):
                        del sys.modules[name]
                    return self.module(dotted, is_retry=True)
                if (error.name or "").partition(".")[0] != "kernellab":
                    raise
                advice = f"{error}. See “What a course may import” in docs/lab-format.md."
                raise UsageError(advice).with_traceback(error.__traceback__) from None


@dataclass(frozen=True)
class CourseLab:
    """Where one lab's files are."""

    course: Course
    id: str

    @property
    def slug(self) -> str:
        return self.id.split("_", 1)[1]

    @property
    def definition(self) -> Definition:
        found = getattr(self.course.module(f"reference.{self.slug}"), "LAB", None)
        if not isinstance(found, Definition):
            place = place_of_text(self.reference, "Definition(")
            raise Mistake(place, "this file must set LAB to a kernellab.course.Definition.")
        return found

    @property
    def reference(self) -> Path:
        return self.course.root / "reference" / f"{self.slug}.py"

    @property
    def pictures(self) -> Path:
        return self.course.root / "labs" / "pictures" / f"{self.id}.py"

    @property
    def lesson(self) -> Path:
        return self.course.root / "labs" / "lessons" / f"{self.id}.py"

    def notebook(self, solution: bool = False) -> Path:
        return self.course.root / "labs" / ("solutions" if solution else "") / f"{self.id}.ipynb"

    def with_solutions(self) -> "CourseLab":
        """A learner's copy of a built-in lab has no model solutions, but the course behind it does."""
        twin = CourseLab(built_in_course(), self.id)
        is_authored_here = self.lesson.is_file() or (self.course.root / "kernels" / self.slug).is_dir()
        if is_authored_here or not twin.reference.is_file():
            return self
        return (
            twin if twin.definition.problem.spec.computes == self.definition.problem.spec.computes else self
        )

    def kernel_file(self, pass_name: str) -> Path | None:
        """The model solution. A learner's copy of a course has none."""
        files = (self.course.root / "kernels" / self.slug).glob("[!_]*.py")
        return next((file for file in files if file.stem.partition("_")[2] == pass_name), None)


def built_in_course() -> Course:
    package = Path(__file__).resolve().parents[1]
    return Course(package / "_course" if (package / "_course").is_dir() else package.parent)


def is_course(folder: Path) -> bool:
    return (folder / "labs").is_dir() and (folder / "reference").is_dir()


def open_course(folder: Path) -> Course:
    folder = folder.expanduser()
    if not is_course(folder):
        cause = "it needs the folders labs/ and reference/" if folder.is_dir() else "there is no such folder"
        around = course_around(folder) if folder.exists() else None
        remedy = (
            f"Did you mean {around.root}?" if around else "`kernellab init` or `kernellab new` makes one."
        )
        raise UsageError(f"{folder} is not a course: {cause}. {remedy}")
    return Course(folder.resolve())


def course_around(start: Path) -> Course | None:
    start = start.resolve()
    return next((Course(folder) for folder in (start, *start.parents) if is_course(folder)), None)


def candidate_courses(chosen: Path | None = None, near: Path | None = None) -> list[Course]:
    """The course that was asked for; else those around `near` and the current folder, then the built-in one."""
    if folder := chosen or os.environ.get(COURSE_VARIABLE):
        return [open_course(Path(folder))]
    around = map(course_around, filter(None, (near or _kernel_script(), Path.cwd())))
    return list(dict.fromkeys([*filter(None, around), built_in_course()]))


def _kernel_script() -> Path | None:
    """The kernel file that Python was started on, if it was. It belongs to the course around it."""
    script = Path(getattr(sys.modules.get("__main__"), "__file__", None) or "").absolute()
    return script if script.suffix == ".py" and script.parent.parent.name == "kernels" else None


def find_lab(name: str, chosen: Path | None = None, near: Path | None = None) -> CourseLab:
    courses = candidate_courses(chosen, near)
    if course := next((course for course in courses if course.match(name)), None):
        lab = course.lab(name)
        require_migrated(course.root, lab.reference)  # before a command starts on the lab's notebook
        return lab
    try:
        return courses[0].lab(name)
    except UsageError as error:
        raise UsageError(
            f"{error} Those are the labs of {courses[0].root}. For another course's, work inside its folder, "
            f"or name it with --course or {COURSE_VARIABLE}."
        ) from None
