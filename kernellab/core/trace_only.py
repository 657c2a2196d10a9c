"""The mode of a notebook that is being graded: answers are traced, and nothing is emulated, timed or drawn."""

from collections.abc import Callable
from functools import wraps
from typing import ParamSpec, TypeVar

P = ParamSpec("P")
T = TypeVar("T")
_is_on = False


class NotRun(BaseException):
    """Raised in place of such work. A cell's own `except Exception` lets it through."""


def switch_on() -> None:
    global _is_on
    _is_on = True


def is_on() -> bool:
    return _is_on


def skipped_if_trace_only(function: Callable[P, T]) -> Callable[P, T]:
    @wraps(function)
    def guarded(*args: P.args, **kwargs: P.kwargs) -> T:
        if _is_on:
            raise NotRun
        return function(*args, **kwargs)

    return guarded
