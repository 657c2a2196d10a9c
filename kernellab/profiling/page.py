"""The profile as a self-contained page, and as data."""

import base64
from pathlib import Path

from kernellab.core.storage import to_json, write_atomically
from kernellab.course.loading import CourseLab
from kernellab.figures.roofline import draw_roofline
from kernellab.figures.style import styled, to_png
from kernellab.judge.roofline import Roofline
from kernellab.profiling import panels
from kernellab.profiling.data import Profile
from kernellab.views.templates import render


def write_page(lab: CourseLab, profile: Profile, folder: Path) -> list[Path]:
    """Returns the files written."""
    page = render(
        lab.course,
        "profile.html",
        title=lab.definition.title,
        profile=profile,
        headline=panels.headline(profile),
        overview=panels.overview(profile),
        sections=panels.sections(lab.definition, profile),
        picture=_picture,
    )
    files = {folder / "profile.html": page, folder / "profile.json": to_json(profile, indent=1) + "\n"}
    for path, content in files.items():
        write_atomically(path, content)
    return list(files)


def _picture(roofline: Roofline) -> str:
    with styled():
        return base64.b64encode(to_png(draw_roofline(roofline))).decode()
