"""The driver's error codes, as findings."""

from dataclasses import replace
from typing import Any

from cuda.bindings import driver

from kernellab.core.errors import KernellabError
from kernellab.core.evidence import Finding, FindingKind

_KINDS: dict[str, FindingKind] = {"ILLEGAL_ADDRESS": "out-of-bounds", "MISALIGNED": "misaligned"}
# After one of these the process cannot use the card again.
_FATAL = ("ILLEGAL", "MISALIGNED", "ASSERT", "LAUNCH_FAILED", "LAUNCH_TIMEOUT", "HARDWARE", "INVALID_PC")


class GpuFault(KernellabError):
    """The card refused a launch, or stopped in one."""

    def __init__(self, finding: Finding) -> None:
        super().__init__(with_remedy(finding).message)
        self.finding = finding


def with_remedy(finding: Finding) -> Finding:
    """For a fault in the user's own process. A worker that had one is simply replaced."""
    if not finding.details.get("is_fatal"):
        return finding
    remedy = "Restart the notebook's kernel: this process cannot use the card again."
    return replace(finding, message=f"{finding.message} {remedy}")


def checked(result: tuple, doing: str) -> Any:
    """The value that a driver call returned beside its status."""
    status, *values = result
    if status != driver.CUresult.CUDA_SUCCESS:
        kind: FindingKind = next((kind for part, kind in _KINDS.items() if part in status.name), "limit")
        details = {"status": status.name, "is_fatal": int(any(part in status.name for part in _FATAL))}
        message = f"The GPU reported {status.name} {doing}."
        raise GpuFault(Finding(kind, message, code="gpu-fault", details=details))
    return values[0] if values else None
