"""The vocabulary in which a lab is defined. A course's reference/ files import these names."""

from kernellab.core.evidence import Counters
from kernellab.course.decisions import Choice, Decision, Number, Prose, QuizQuestion
from kernellab.course.definition import Definition, Fault, Pass, TestDesign
from kernellab.course.loading import Course
from kernellab.course.metrics import Criterion, Metric
from kernellab.course.problem import Case, Peer, Problem
from kernellab.course.spec import EXACT, Array, Scalar, Spec, Target, Tolerance

__all__ = [
    "EXACT",
    "Array",
    "Case",
    "Choice",
    "Counters",
    "Course",
    "Criterion",
    "Decision",
    "Definition",
    "Fault",
    "Metric",
    "Number",
    "Pass",
    "Peer",
    "Problem",
    "Prose",
    "QuizQuestion",
    "Scalar",
    "Spec",
    "Target",
    "TestDesign",
    "Tolerance",
]
