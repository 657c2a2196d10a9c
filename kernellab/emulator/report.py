"""What a plan's run has to tell, apart from its counts."""

from kernellab.core.evidence import Finding, FindingKind, Race, WarpAccess
from kernellab.emulator.ptx.syntax import SourceLine

MAX_FINDINGS_OF_A_KIND = 4
MAX_PRINTED = 1 << 20  # characters; a card's print buffer is as large


class Report:
    def __init__(self) -> None:
        self.findings: dict[tuple[FindingKind, object], Finding] = {}
        self.accesses: list[WarpAccess] = []
        self.races: list[Race] = []
        self.printed: list[str] = []
        self.printed_size = 0
        # Once an illegal store has been left out, the bytes that it should have set prove nothing.
        self.dropped_a_store = False

    def wants(self, kind: FindingKind, line: SourceLine | None) -> bool:
        if not self.findings:
            return True
        of_kind = sum(key[0] == kind for key in self.findings)
        return (kind, line) not in self.findings and of_kind < MAX_FINDINGS_OF_A_KIND

    def add(
        self,
        kind: FindingKind,
        message: str,
        line: SourceLine | None = None,
        array: str | None = None,
        code: str = "",
    ) -> None:
        if self.wants(kind, line):
            self.findings[kind, line] = Finding(
                kind, message, line.number if line else None, line.text if line else "", array, code
            )

    def refuse(self, findings: list[Finding]) -> None:
        """Add the reasons why a launch cannot start."""
        self.findings.update({(finding.kind, finding.message): finding for finding in findings})

    def print(self, text: str) -> None:
        self.printed.append(text[: max(MAX_PRINTED - self.printed_size, 0)])
        self.printed_size += len(text)
