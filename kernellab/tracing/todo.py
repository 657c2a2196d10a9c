"""The mark of an open gap in an exercise."""

import re


class _Todo:
    def __repr__(self) -> str:
        return "TODO"


TODO = _Todo()

_C_COMMENTS_AND_STRINGS = re.compile(r'//[^\n]*|/\*.*?\*/|"(?:\\.|[^"\\\n])*"', re.DOTALL)


def has_open_gap(cuda_c: str) -> bool:
    """Whether CUDA C source has a TODO in its code. One in a comment is only a note."""
    return re.search(r"\bTODO\b", _C_COMMENTS_AND_STRINGS.sub(" ", cuda_c)) is not None
