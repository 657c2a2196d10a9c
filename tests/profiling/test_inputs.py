"""Arrays reach the process that the tools watch through files."""

import numpy as np

from kernellab.authoring.solutions import model_answer
from kernellab.judge.session import Session
from kernellab.profiling.child import with_their_types
from kernellab.profiling.workspace import Workspace


def test_bfloat16_arrives_with_its_type(course, tmp_path):
    lab = course.lab("21")
    problem = lab.definition.problem
    case, session = problem.cases[0], Session(problem)
    plan = session.trace(model_answer(lab, "fuse"), [case]).plan_for(case)
    task = Workspace(tmp_path, 0).task("fuse", problem, case, plan)
    arrived = with_their_types({name: np.load(file) for name, file in task.arrays.items()}, plan)
    for name, sent in session.workload(case).inputs.items():
        assert arrived[name].dtype == sent.dtype and np.array_equal(arrived[name], sent)
