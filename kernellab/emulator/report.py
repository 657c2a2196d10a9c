"""What a plan's run has to tell, apart from its counts."""

from collections import defaultdict

from kernellab.core.evidence import Finding, FindingCode, FindingKind, Race, WarpAccess
from kernellab.core.findings import KINDS, make_finding
from kernellab.emulator.ptx.syntax import SourceLine

MAX_FINDINGS_OF_A_KIND = 4
MAX_PRINTED = 1 << 20  # characters; a card's print buffer is as large


class Report:
    def __init__(self) -> None:
        self.findings: list[Finding] = []
        self._lines: defaultdict[FindingKind, set[SourceLine | None]] = defaultdict(set)
        self.accesses: list[WarpAccess] = []
        self.races: list[Race] = []
        self.printed: list[str] = []
        self.printed_size = 0
        # Once an illegal store has been left out, the bytes that it should have set prove nothing.
        self.dropped_a_store = False

    def wants(self, kind: FindingKind, line: SourceLine | None) -> bool:
        return line not in self._lines[kind] and len(self._lines[kind]) < MAX_FINDINGS_OF_A_KIND

    def add(
        self, code: FindingCode, line: SourceLine | None = None, /, **details: int | str
    ) -> Finding | None:
        """Returns the finding, unless it is one too many for its line or its kind."""
        if not self.wants(KINDS[code], line):
            return None
        self._lines[KINDS[code]].add(line)
        if line:
            details["line"] = line.number
        self.findings.append(make_finding(code, line.text if line else "", **details))
        return self.findings[-1]

    def print(self, text: str) -> None:
        self.printed.append(text[: max(MAX_PRINTED - self.printed_size, 0)])
        self.printed_size += len(text)
