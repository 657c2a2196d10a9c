"""What `Lab` is while a notebook is graded: it traces answers and hands them over, and does nothing else."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

import kernellab
from kernellab.core.storage import to_json
from kernellab.course.definition import known
from kernellab.course.loading import COURSE_VARIABLE, Course
from kernellab.direct.host_tools import HostTools
from kernellab.direct.switch import use_emulator
from kernellab.frontends import cuda_c
from kernellab.grading.decisions import pack_decision
from kernellab.grading.delivery import GPU_USES, Delivery
from kernellab.grading.inside.omissions import NotRun, not_run
from kernellab.grading.limits import clipped
from kernellab.grading.messages import Message, Orders
from kernellab.judge.answers import trace_answer
from kernellab.judge.assess import trace_for_emulator
from kernellab.judge.suites import collect_suite
from kernellab.tracing import intercept

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]


class TracingLab(HostTools):
    def __init__(self, course: Course, orders: Orders, send: Callable[[Message], None]) -> None:
        self._definition = course.lab(orders.lab).definition
        self._orders = orders
        self._send = send

    def answer(self, name: str) -> Decorator:
        step, gpu = self._definition.find_pass(name), self._orders.gpu
        problem = self._definition.problem_of(step)

        def trace(host: Callable[..., Any]) -> Delivery:
            emulated = trace_for_emulator(self._definition, step, host)
            if gpu is None or emulated.objection:
                return Delivery(emulated)
            return Delivery(emulated, trace_answer(host, problem, problem.cases_for(*GPU_USES), gpu))

        return self._delivering(name, trace)

    def tests(self, name: str) -> Decorator:
        design = self._definition.find_test_design(name)
        return self._delivering(name, lambda author: Delivery(suite=collect_suite(design, author)))

    def decide(self, name: str, /, **answers: object) -> None:
        packed = pack_decision(self._definition.find_decision(name), answers)
        if name in self._orders.exercises:
            self._send(Message("answer", name=name, text=packed))

    def experiment(self, name: str) -> Decorator:
        return lambda host: host

    def predict(self, name: str, value: Any) -> None:
        if isinstance(value, int | float | np.integer | np.floating) and -1e300 < value < 1e300:
            self._send(Message("predicted", name=clipped(str(name)), number=float(value)))

    def write(self, name: str, text: Any) -> None:
        known(name, self._definition.questions, "question")
        self._send(Message("written", name=name, text=clipped(str(text))))

    def __getattr__(self, name: str) -> Any:
        """Every other method of `Lab` shows something."""
        if name.startswith("_"):
            raise AttributeError(f"'Lab' object has no attribute {name!r}")
        return not_run

    def _delivering(self, name: str, deliver: Callable[[Callable[..., Any]], Delivery]) -> Decorator:
        def decorate(function: Callable[..., Any]) -> Callable[..., Any]:
            if name in self._orders.exercises:
                self._send(Message("answer", name=name, text=to_json(deliver(function))))
            return function

        return decorate


def trace_only(orders: Orders, send: Callable[[Message], None]) -> None:
    """Put this process's `kernellab` into trace-only mode."""
    course = Course(Path(os.environ[COURSE_VARIABLE]))
    lab = TracingLab(course, orders, send)
    cuda_c.version()  # a compiler that cannot be loaded is the grader's fault, and must show as such

    def open_lab(name: str, backend: str = "auto", seed: int = 0) -> TracingLab:
        if course.match(str(name)) != orders.lab:
            raise NotRun
        send(Message("opened"))
        return lab

    use_emulator()  # for its device arrays
    intercept.send_untraced_launches_to(not_run)
    vars(kernellab).update(Lab=open_lab, use_emulator=lambda on=True: None)
    vars(kernellab).update(emulate=not_run, explore=not_run, vary=not_run)
