"""Times in a lesson's prose come from the record, so the two cannot disagree.

{{gpu}}                  the card
{{ms pad}}               the median time of a pass or a peer
{{gbs pad}}              its compulsory bytes over that time
{{tflops pad}}           its FLOPs over that time
{{speedup pad / tile}}   how many times faster the first is than the second
{{ms pad @ tall}}        any of these, in the case "tall" and not the first timed one
"""

import re

from kernellab.course.definition import known
from kernellab.course.loading import CourseLab
from kernellab.course.record import record_for
from kernellab.reporting.text import number

_PLACEHOLDER = re.compile(r"\{\{(gpu|ms|gbs|tflops|speedup)(?: ([^{}@]+?)(?: @ ([^{}]+))?)?\}\}")
NOT_RECORDED = "(not recorded)"


def fill_figures(lab: CourseLab, prose: str) -> str:
    record = record_for(lab)
    own = record.labs.get(lab.id) if record else None
    problem = lab.definition.problem
    names = [*(step.name for step in lab.definition.ladder), "copy", *(peer.name for peer in problem.peers)]
    cases = {case.name: case for case in problem.cases_for("time") + problem.cases_for("survey")}

    def figure(match: re.Match) -> str:
        asked = [known(name, names, "pass or peer") for name in match[2].split(" / ")] if match[2] else []
        if record is None or own is None:
            return NOT_RECORDED
        case = cases[known(match[3] or next(iter(cases)), cases, "timed case")]
        times = next((t for t in (own, *own.other_cases) if t.case == str(case)), None) if match[3] else own
        timings = [{**times.passes, **times.peers}.get(name) if times else None for name in asked]
        ms = [timing.p50 for timing in timings if timing]
        if len(ms) < len(asked):
            return NOT_RECORDED
        if match[1] == "gpu":
            return record.gpu
        if match[1] == "gbs":
            return number(problem.compulsory_bytes(case) / ms[0] / 1e6)
        if match[1] == "tflops":
            return number(problem.work(case) / ms[0] / 1e9)
        if match[1] == "ms":
            return number(ms[0])
        return f"{ms[1] / ms[0]:.2f}" if ms[1] < 10 * ms[0] else f"{ms[1] / ms[0]:,.0f}"

    return _PLACEHOLDER.sub(figure, prose)
