"""Planted bugs: exercises that start from broken code, where a gap would give away the place of the bug.

# <mend> why this is right
if i < n:
# <was>
# if i <= n:
# </mend>

In CUDA C the markers and the broken lines begin with `//`. A mend with no <was> part is of missing lines.
"""

import re

from kernellab.core.errors import UsageError

_MEND = re.compile(
    r"^(?P<indent> *)(?P<comment>#|//) <mend> ?(?P<why>.*)\n(?P<right>(?:(?!.*<(?:/?mend|was)>).*\n)*)"
    r"(?: *(?P=comment) <was>\n(?P<wrong>(?: *(?P=comment)(?! <(?:/?mend|was)>).*\n)*))?"
    r" *(?P=comment) </mend>(?:\n|\Z)",
    re.MULTILINE,
)
_MARKER = re.compile(r"^ *(?:#|//) <(?:/?mend|was)>", re.MULTILINE)
_HOST = re.compile(r"^@lab\.answer\(.*\)\ndef [^:]*:\n", re.MULTILINE)


def has_planted_bug(code: str) -> bool:
    return _MEND.search(code) is not None


def check_markers(text: str, where: str) -> None:
    if stray := _MARKER.search(_MEND.sub(lambda mend: "\n" * mend[0].count("\n"), text)):
        line = stray.string.count("\n", 0, stray.start()) + 1
        raise UsageError(
            f"{where}:{line}: a mend is <mend>, the right lines, <was>, the wrong lines as comments, </mend>."
        )


def fixed(code: str) -> str:
    """The right lines, under the reason for them."""
    return _MEND.sub(
        lambda m: (f"{m['indent']}{m['comment']} {m['why']}\n" if m["why"] else "") + m["right"], code
    )


def broken(code: str) -> str:
    """The wrong lines, with no sign of where they are."""
    return _MEND.sub(lambda m: re.sub(rf"^( *){m['comment']} ?", r"\1", m["wrong"] or "", flags=re.M), code)


def as_experiment(code: str) -> str:
    """The broken code, which shows its diagnosis when it is run and leaves no verdict."""
    return broken(code).replace("@lab.answer(", "@lab.experiment(")


def as_exercise(code: str) -> str:
    """The broken code, which counts as not attempted until the learner says otherwise."""
    if not has_planted_bug(code):
        return code
    return _HOST.sub(r"\g<0>    TODO  # Mend the kernel above, and then delete this line.\n", broken(code))
