"""kernellab profile"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from kernellab.cli.bench import solved_labs
from kernellab.cli.common import CourseOption, OutOption, SeedOption, progress, say, say_lists
from kernellab.cli.run import locate
from kernellab.core.errors import UsageError

if TYPE_CHECKING:
    from kernellab.gpu.probe import Gpu
    from kernellab.profiling.targets import ProfileTarget


def profile(
    names: Annotated[
        list[str] | None,
        typer.Argument(metavar="LAB_OR_NOTEBOOK", help="Labs, such as 03, or .ipynb files."),
    ] = None,
    solution: Annotated[
        bool, typer.Option("--solution", help="Use the model solutions: of every lab, if none is named.")
    ] = False,
    passes: Annotated[
        list[str] | None, typer.Option("--pass", metavar="NAME", help="Only this pass. May be repeated.")
    ] = None,
    sanitizers_only: Annotated[
        bool,
        typer.Option("--sanitizers-only", help="Just memcheck and racecheck, all at once; writes no files."),
    ] = False,
    out: OutOption = None,
    seed: SeedOption = 0,
    course: CourseOption = None,
) -> None:
    """Run each pass under compute-sanitizer and Nsight Compute. Needs a GPU.

    Leaves profile.html, profile.json and Nsight Compute's own LAB.ncu-rep. Exits with 1 if an answer has a fault.
    """
    from kernellab.gpu.probe import require_gpu
    from kernellab.profiling.targets import ProfileTarget

    if not names and not solution:
        raise UsageError("Name a lab or a notebook, or give --solution for the model solutions of every lab.")
    only = tuple(passes or ())
    if solution:
        targets = [ProfileTarget(lab, None, only) for lab in solved_labs(names, course)]
    else:
        targets = [ProfileTarget(*locate(name, False, course), only) for name in names or ()]
    if not sanitizers_only and len({target.lab.id for target in targets}) < len(targets):
        raise UsageError(
            "Two of these are of the same lab, and would share a folder. Profile them one by one."
        )
    gpu = require_gpu(
        "`kernellab profile`", "Without one, `lab.profile(...)` in a cell shows the emulator's counts."
    )
    if sanitizers_only:
        sound = [_sanitize(targets, gpu, seed)]
    else:
        sound = [
            _profile(t, gpu, out if out and len(targets) == 1 else (out or Path("out")) / t.lab.id, seed)
            for t in targets
        ]
    if not all(sound):
        raise typer.Exit(1)


def _profile(target: "ProfileTarget", gpu: "Gpu", folder: Path, seed: int) -> bool:
    from kernellab.profiling import panels
    from kernellab.profiling.collect import collect
    from kernellab.views.render import panel_text

    lab = target.lab
    report = folder / f"{lab.id}.ncu-rep"
    progress(f"{lab.id}: {target.notebook or 'the model solutions'}")
    plans = target.plans(gpu.card)
    folder.mkdir(parents=True, exist_ok=True)  # one that cannot be made should fail before the slow part
    found = collect(lab, plans, gpu, report, seed, progress=progress)
    written = panels.write_profile(lab, found, folder) + [report] * any(one.large for one in found.passes)
    say(panel_text(panels.overview(found)) if found.passes else panels.headline(found))
    for gap in found.gaps:
        say(gap)
    say_lists({"Wrote": written})
    return not any(one.is_faulty for one in found.passes)


def _sanitize(targets: list["ProfileTarget"], gpu: "Gpu", seed: int) -> bool:
    from kernellab.profiling.diagnosis import diagnose
    from kernellab.profiling.panels import checks_table
    from kernellab.profiling.targets import sanitize_all
    from kernellab.profiling.tools import find_tool
    from kernellab.views.document import Panel
    from kernellab.views.render import panel_text

    find_tool("compute-sanitizer")
    clean = tried = 0
    for target, passes in zip(targets, sanitize_all(targets, gpu.card, seed), strict=True):
        notes = tuple(f"  `{found.name}`: {diagnose(found)}" for found in passes if not found.checks)
        say(panel_text(Panel(str(target.notebook or target.lab.id), table=checks_table(passes), notes=notes)))
        for found in passes:
            tried += bool(found.checks) or found.is_faulty
            clean += bool(found.checks) and all(check.outcome == "clean" for check in found.checks)
    say(f"{clean} of {tried} answers are clean under memcheck and racecheck, on the {gpu.card.name}.")
    return clean == tried
