"""`lab.profile`: one pass's profile, in a notebook cell."""

from dataclasses import replace
from functools import partial
from pathlib import Path

from kernellab.core.errors import UsageError
from kernellab.course.loading import CourseLab
from kernellab.figures.roofline import draw_roofline
from kernellab.gpu.probe import Gpu, find_gpu
from kernellab.judge.results import Results
from kernellab.notebook.backend import choose_backend
from kernellab.profiling import panels
from kernellab.profiling.collect import collect
from kernellab.profiling.data import Profile
from kernellab.profiling.diagnosis import diagnose
from kernellab.profiling.recorded import read_recording, stale_passes
from kernellab.profiling.subjects import subjects_of
from kernellab.tracing.snapshot import HostSnapshot
from kernellab.views.display import show_figure, show_panel
from kernellab.views.verdicts import Panel


def show_profile(lab: CourseLab, name: str, host: HostSnapshot | None, results: Results) -> None:
    if host is None:
        show_panel(Panel(f"The profile of `{name}` appears once you have run its answer."))
        return
    gpu = choose_backend(results.backend) if isinstance(find_gpu(), Gpu) else find_gpu()
    report = Path("out") / lab.id / f"{name}.ncu-rep"
    profile = collect(
        lab, subjects_of(lab, {name: host}, getattr(gpu, "card", None)), gpu, report, results.seed
    )
    lead = [f"Your answer, on this {profile.gpu}."] if profile.gpu else []
    if profile.passes[0].large:
        lead.append(f"Nsight Compute's whole report is `{report}`, which `ncu-ui` opens.")
    _show(lab, profile, f"`{name}`: {diagnose(profile.passes[0])}", (*lead, *profile.gaps), recorded=False)


def show_recording(lab: CourseLab, name: str) -> None:
    recording = read_recording(lab)
    passes = tuple(found for found in recording.passes if found.name == name) if recording else ()
    if recording is None or not passes:
        raise UsageError(
            f"The course has no recorded profile of `{name}`. `kernellab profile --record` makes one."
        )
    lead = f"A recording, made on an {recording.gpu}, of the kernel as it was given. It is not a run of your code."
    if name in stale_passes(lab, recording):
        lead += " The course's kernel has changed since."
    heading = f"`{name}`, recorded" + (f": {diagnose(passes[0])}" if passes[0].large else "")
    _show(lab, replace(recording, passes=passes), heading, (lead,), recorded=True)


def _show(lab: CourseLab, profile: Profile, heading: str, lead: tuple[str, ...], recorded: bool) -> None:
    show_panel(Panel(heading, lead=lead))
    for section in panels.sections(lab.definition, profile, recorded):
        show_panel(section.panel)
        if section.output:
            print(section.output)
        if section.roofline:
            show_figure(partial(draw_roofline, section.roofline), "Picture: the roofline, from the profile.")
