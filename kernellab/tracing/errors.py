"""The ways in which tracing can stop short of a plan."""

from collections.abc import Iterable

from kernellab.errors import KernellabError, SourceError
from kernellab.evidence import Finding


class NotAttempted(KernellabError):
    """The code still has an open gap."""


class HostError(SourceError):
    """The host code failed, or did something that cannot be recorded in a plan."""


class LaunchRefused(KernellabError):
    """A launch's arguments do not fit its kernel or the card."""

    def __init__(self, findings: Iterable[Finding]) -> None:
        self.findings = tuple(findings)
        super().__init__("\n".join(finding.message for finding in self.findings))


def refusal(message: str) -> LaunchRefused:
    return LaunchRefused([Finding("argument", message)])


def quote_line(line: int, source: str, of: str = "") -> str:
    """How every message points at code."""
    text = source.strip()
    return f"line {line}{of}" + (f" (`{text}`)" if text else "")
