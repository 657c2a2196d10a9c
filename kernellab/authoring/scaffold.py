"""The source files of a new lab: a small one that works, for its author to change."""

import re
from contextlib import suppress
from pathlib import Path
from string import Template

from kernellab.core.errors import UsageError
from kernellab.course.loading import Course, CourseLab

_TEMPLATES = Path(__file__).with_name("new_lab")
_NAME = re.compile(r"(?:(?P<number>[0-9]{1,3})_)?(?P<slug>[a-z][a-z0-9_]{0,49})")


def name_lab(course: Course, name: str) -> CourseLab:
    """The lab that `name` asks for, with the course's next number unless it has one. Neither may be taken."""
    asked = _NAME.fullmatch(name)
    if asked is None:
        nearest = "_".join(re.findall(r"[a-z0-9]+", name.lower().removesuffix(".py").removesuffix(".ipynb")))
        example = nearest if name.isascii() and _NAME.fullmatch(nearest) else "prefix_sum or 07_prefix_sum"
        raise UsageError(
            f"{name!r} cannot name a lab. A name is up to 50 small letters (a to z), digits and underscores, "
            f"begins with a letter, and may have the lab's number in front. Try {example}."
        )
    slug = asked["slug"]
    if slug == "recorded":
        raise UsageError("'recorded' cannot name a lab: a course keeps its times in reference/recorded/.")
    if other := course.match(slug):
        raise UsageError(f"{course.root} has a lab {other} already. Choose another name.")
    # A numbered notebook that is no lab, such as an introduction, keeps its number too.
    files = [path for part in ("labs", "labs/lessons") for path in (course.root / part).glob("[0-9]*_*")]
    taken = {int(found[1]): path.stem for path in files if (found := re.match(r"([0-9]+)_", path.name))}
    following = max(taken, default=0) + 1
    number = int(asked["number"] or following)
    if number in taken:
        raise UsageError(f"The number {number:02} is taken by {taken[number]}. Try {following:02}_{slug}.")
    return CourseLab(course, f"{number:02}_{slug}")


def write_sources(lab: CourseLab) -> list[Path]:
    """All of them or none, and never over a file."""
    kernels = lab.course.root / "kernels" / lab.slug
    files = {
        lab.reference: "reference.py.in",
        kernels / "0_naive.py": "0_naive.py.in",
        kernels / "1_coalesce.py": "1_coalesce.py.in",
        lab.lesson: "lesson.py.in",
        lab.pictures: "pictures.py.in",
    }
    in_the_way = (
        *files,
        *kernels.glob("*"),
        lab.reference.with_suffix(""),
        lab.notebook(),
        lab.notebook(True),
    )
    for path in in_the_way:
        if path.exists() or path.is_symlink():
            raise UsageError(
                f"{path} is there already, so nothing was written. Choose another name, or move it."
            )
    title = lab.slug.replace("_", " ").strip().capitalize()
    words = {"id": lab.id, "slug": lab.slug, "number": lab.id.partition("_")[0], "title": title}
    written: list[Path] = []
    try:
        for path, template in files.items():
            text = Template((_TEMPLATES / template).read_text(encoding="utf-8")).substitute(words)
            path.parent.mkdir(parents=True, exist_ok=True)
            with path.open("x", encoding="utf-8") as file:
                written.append(path)
                file.write(text)
    except OSError:
        for path in written:
            with suppress(OSError):
                path.unlink()
        raise
    return written
