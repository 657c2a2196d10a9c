"""Times in a lesson's prose come from the record, so the two cannot disagree.

{{gpu}}                  the card
{{ms pad}}               the median time of a pass or a peer
{{wall pad}}             its median time by the host's clock, in a case that asks for that
{{gbs pad}}              its compulsory bytes over that time
{{tflops pad}}           its FLOPs over that time
{{speedup pad / tile}}   how many times faster the first is than the second
{{ms pad @ tall}}        any of these, in the case "tall" and not the first timed one
"""

import re
from collections.abc import Callable

from kernellab.core.errors import UsageError
from kernellab.course.definition import known
from kernellab.course.loading import CourseLab
from kernellab.course.places import Place, mistakes_at
from kernellab.course.record import bare_moves, timed_cases
from kernellab.course.recordings import record_for
from kernellab.views.text import number

_FORMS = {"gpu": "", "ms": " A", "wall": " A", "gbs": " A", "tflops": " A", "speedup": " A / B"}
_PLACEHOLDER = re.compile(r"\{\{ *(\w+)(?: +([^{}@]+?)(?: +@ +([^{}]+?))?)? *\}\}")
_CODE_OR_MATH = re.compile(r"```.*?```|`[^`\n]*`|\$\$.*?\$\$|\$[^$\n]*\$", re.DOTALL)
NOT_RECORDED = "(not recorded)"


def fill_figures(lab: CourseLab, prose: str, place_at: Callable[[int], Place] | None = None) -> str:
    """`place_at` says where an offset into the prose stands in the lesson."""
    if not _PLACEHOLDER.search(prose):
        return prose
    record = record_for(lab)
    own = record.labs.get(lab.id) if record else None
    timed = sorted(timed_cases(lab.definition), key=lambda pair: pair[1].use != "time")
    cases = {case.name: (problem, case) for problem, case in reversed(timed)}
    names = [step.name for step in lab.definition.passes]
    for problem in (lab.definition.problem, *(problem for problem, _ in timed)):
        names += [n for n in (*bare_moves(problem), *(peer.name for peer in problem.peers)) if n not in names]

    def figure(match: re.Match) -> str:
        kind, case_name = known(match[1], _FORMS, "placeholder"), match[3]
        form, given = _FORMS[kind], match[2].split(" / ") if match[2] else []
        if len(given) != len(form.replace("/", "").split()):
            raise UsageError(
                f"write this as {{{{{kind}{form}}}}}{', with passes or peers for capitals' * bool(form)}."
            )
        asked = [known(name, names, "pass or peer") for name in given]
        if case_name:
            known(case_name, cases, "timed case")
        if record is None or own is None or not timed:
            return NOT_RECORDED
        problem, case = cases[case_name] if case_name else timed[0]
        times = own.times_in(case) if case_name else own
        timings = [{**times.passes, **times.peers}.get(name) if times else None for name in asked]
        ms = [t for timing in timings if timing and (t := timing.wall if kind == "wall" else timing.p50)]
        if len(ms) < len(asked):
            return NOT_RECORDED
        if kind == "gpu":
            return record.gpu
        if kind == "gbs":
            return number(problem.compulsory_bytes(case) / ms[0] / 1e6)
        if kind == "tflops":
            return number(problem.work(case) / ms[0] / 1e9)
        if kind in ("ms", "wall"):
            return number(ms[0])
        return f"{ms[1] / ms[0]:.2f}" if ms[1] < 10 * ms[0] else f"{ms[1] / ms[0]:,.0f}"

    def fill(match: re.Match) -> str:
        quoted = any(span.start() < match.start() < span.end() for span in _CODE_OR_MATH.finditer(prose))
        if quoted and match[1] not in _FORMS:
            return match[0]  # C and LaTeX have double braces of their own
        with mistakes_at(place_at(match.start()) if place_at else Place(lab.lesson)):
            return figure(match)

    return _PLACEHOLDER.sub(fill, prose)
