"""A kernel of your own, taken from its spec to its roofline with no lab around it."""

import base64
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any, get_args

import numpy as np

from kernellab.core.card import Arithmetic
from kernellab.core.cards import CardModel, card_to_emulate
from kernellab.core.dtypes import kind_of
from kernellab.core.errors import UsageError
from kernellab.core.estimates import Estimate, rounded_ms
from kernellab.core.evidence import Counts, Timing
from kernellab.core.plan import Language
from kernellab.core.storage import write_atomically
from kernellab.course import Case, Pass, Peer, Problem, Spec
from kernellab.course.definition import known
from kernellab.course.loading import built_in_course
from kernellab.course.record import COPY
from kernellab.course.recordings import course_records
from kernellab.direct.host_tools import HostTools
from kernellab.figures.roofline import draw_roofline
from kernellab.frontends.registry import find_front_end
from kernellab.gpu.ceilings import measure_ceilings
from kernellab.gpu.probe import NoGpu
from kernellab.judge.backend import choose_card, usable_gpu
from kernellab.judge.estimating import try_estimate
from kernellab.judge.roofline import Roofline, roofline_of
from kernellab.judge.session import Session
from kernellab.judge.speed import SpeedReport
from kernellab.judge.verdict import Verdict, status_text
from kernellab.methods.sweep import Size, cases_of, fits_the_emulator, reference_fault
from kernellab.views.displayable import Displayable
from kernellab.views.document import Panel, Picture, Table
from kernellab.views.estimates import estimate_notes, estimates_panel
from kernellab.views.speed import speed_panel
from kernellab.views.text import number
from kernellab.views.verdicts import counts_panel

_COLUMNS: dict[str, Callable[[Counts], int]] = {
    "loads": lambda c: c.global_load_requests,
    "load sectors": lambda c: c.global_load_sectors,
    "stores": lambda c: c.global_store_requests,
    "store sectors": lambda c: c.global_store_sectors,
    "atomics": lambda c: c.global_atomics + c.shared_atomics,
    "wavefronts": lambda c: c.shared_wavefronts,
    "bank conflicts": lambda c: c.shared_conflicts,
    "barriers": lambda c: c.barriers,
    "shuffles": lambda c: c.shuffles,
    "local bytes": lambda c: c.local_bytes,
    "float16 FLOPs": lambda c: c.flops_fp16,
    "float32 FLOPs": lambda c: c.flops_fp32,
    "float64 FLOPs": lambda c: c.flops_fp64,
    "tensor FLOPs": lambda c: c.flops_tensor,
}


@dataclass(frozen=True, repr=False)
class _Result(Displayable):
    _panel: Panel

    def panels(self) -> tuple[Panel, ...]:
        return (self._panel,)


@dataclass(frozen=True, repr=False)
class Checked(_Result):
    """One version of a kernel, as it was when it was checked."""

    verdict: Verdict
    estimate: Estimate | None  # at the timed size
    _problem: Problem


@dataclass(frozen=True, repr=False)
class Benchmark(_Result):
    times: Mapping[str, Timing | None]  # by version and peer; empty without a GPU


@dataclass(frozen=True, repr=False)
class RooflinePicture(_Result):
    _png: bytes

    def save(self, path: str | Path) -> None:
        if Path(path).suffix.lower() != ".png":
            raise UsageError(f"The roofline is a PNG picture, so its name must end in .png, unlike {path}.")
        write_atomically(Path(path), self._png)

    def _repr_html_(self) -> str:
        data = base64.b64encode(self._png).decode()
        return f'<img alt="The roofline" src="data:image/png;base64,{data}">{super()._repr_html_()}'


class Workbench(HostTools):
    """One job, on which any number of versions of a kernel can be tried. docs/own-kernel.md shows how."""

    def __init__(
        self,
        spec: Spec,
        reference: Callable[..., Any],
        *,
        sizes: Iterable[Size],
        timed: Size,
        flops: Callable[..., int] | None = None,
        make_inputs: Callable[..., Mapping[str, np.ndarray]] | None = None,
        peers: Mapping[str, Callable[..., Any]] | None = None,
        arithmetic: Arithmetic = "float32",
        seed: int = 0,
        card: str | Path | CardModel | None = None,
    ) -> None:
        _check_spec(spec, peers or {})
        problem = Problem(
            spec,
            # On copies, so that a reference may work in place.
            reference=lambda **given: reference(**{name: _copy(value) for name, value in given.items()}),
            make_inputs=lambda rng, **values: _inputs(spec, make_inputs, rng, values),
            cases=(),
            elements=lambda **values: max(math.prod(a.sized(values)) for a in spec.arrays().values()),
            flops=flops,
            peers=tuple(Peer(name, call) for name, call in (peers or {}).items()),
            arithmetic=arithmetic,
            languages=get_args(Language),
        )
        self._found = usable_gpu()
        self._problem = replace(problem, cases=_cases(Session(problem, seed), sizes, timed))
        self._session = Session(self._problem, seed, self._found.card, card_to_emulate(card))
        self._card = choose_card(card or "auto", self._found)

    def check(self, host: Callable[..., object], name: str | None = None) -> Checked:
        """Judge a host function at every size. With a GPU, a sound one is then checked and timed there too."""
        if not callable(host) or find_front_end(host):
            arguments = ", ".join(self._problem.spec.arguments)
            raise UsageError(
                f"`check` takes a host function: a plain `def host({arguments}):` that launches."
            )
        name, card = name or str(getattr(host, "__name__", "kernel")), self._session.card
        verdict, _ = self._session.assess(Pass(name, name, "worked", ""), host)
        estimate = try_estimate(self._session, host, verdict, self._card) if self._card else None
        panel = counts_panel(verdict, card.name if card else "")
        panel = replace(panel, notes=(*panel.notes, *estimate_notes(estimate, self._problem)))
        return Checked(panel, verdict, estimate if isinstance(estimate, Estimate) else None, self._problem)

    def counters(self, checked: Checked) -> Displayable:
        """What each line of the source did, at the largest of the sizes."""
        (verdict,) = self._sound([checked])
        total = verdict.counters
        if total is None:
            raise UsageError(
                f"`{verdict.name}` is too slow for the emulator at the largest size. Give smaller sizes."
            )
        columns = {label: of for label, of in _COLUMNS.items() if of(total)}
        parts = [(str(entry.line), entry.source.strip(), entry.counts) for entry in total.lines]
        rows = tuple(
            (
                line,
                source and f"`{source}`",
                *(f"{of(counts):,}" if of(counts) else "" for of in columns.values()),
            )
            for line, source, counts in (*parts, ("all", "", total))
            if any(of(counts) for of in columns.values())
        )
        (case,) = self._problem.cases_for("count")
        note = (
            f"Its threads asked to load {total.global_load_bytes:,} bytes and to store "
            f"{total.global_store_bytes:,}. The compulsory bytes are {self._problem.compulsory_bytes(case):,}."
        )
        lead = f"Counted by the emulator, in the case {case}. Loads and stores are warps' global requests."
        table = Table(("line", "", *columns), rows)
        return _Result(Panel(f"Counters of `{verdict.name}`", lead=(lead,), table=table, notes=(note,)))

    def benchmark(self, *checked: Checked) -> Benchmark:
        """These versions' times on this machine's GPU, beside a copy's and the peers'. Without one, their estimates."""
        verdicts = self._sound(checked)
        if isinstance(self._found, NoGpu):
            lead = f"The benchmark needs a GPU, but {self._found.cause}. {self._found.remedy}".strip()
            panel = Panel("○ Not timed")
            if self._card:
                estimated = estimates_panel(_estimates(checked), self._card, self._speeds(verdicts))
                panel = replace(estimated, heading="○ Not timed, but estimated")
            return Benchmark(replace(panel, lead=(lead, *panel.lead)), {})
        speeds = self._speeds(verdicts)
        panel = speed_panel(self._problem, speeds)
        untimed = tuple(f"`{v.name}` was not timed. {v.message}" for v in verdicts if not v.timings)
        panel = replace(panel, heading="Benchmark", notes=panel.notes + untimed)
        return Benchmark(panel, {**speeds.passes, **speeds.peers})

    def roofline(self, *checked: Checked) -> RooflinePicture:
        """These versions' times under this GPU's roofs; without one, their estimates under a card's."""
        speeds = self._speeds(self._sound(checked))
        roofline = roofline_of(self._problem, self._card, _estimates(checked), speeds)
        picture = Picture("The roofline", partial(draw_roofline, roofline)).png
        return RooflinePicture(Panel("Roofline", lead=(roofline.title,), table=_table(roofline)), picture)

    def _sound(self, checked: Sequence[Checked]) -> list[Verdict]:
        if not checked or not all(isinstance(c, Checked) and c._problem is self._problem for c in checked):
            raise UsageError("This takes what `check(host)` returned, on this same workbench.")
        verdicts = [one.verdict for one in checked]
        names = [verdict.name for verdict in verdicts]
        for verdict in verdicts:
            if not verdict.is_correct:
                status = status_text(verdict)
                raise UsageError(
                    f"`{verdict.name}` has not passed its check ({status}). Print it to see why."
                )
            if names.count(verdict.name) > 1 or verdict.name in _peer_names(self._problem):
                raise UsageError(f'The name `{verdict.name}` is used twice. Use `check(host, name="...")`.')
        return verdicts

    @cached_property
    def _peer_times(self) -> dict[str, Timing | None]:
        return self._session.time_peers(self._problem.cases_for("time")[0])

    def _speeds(self, verdicts: Iterable[Verdict]) -> SpeedReport:
        case, target = self._problem.cases_for("time")[0], self._problem.spec.target
        if (card := self._session.card) is None:
            record = course_records(built_in_course())[0]
            return SpeedReport(False, record.gpu, record.ceilings, case, target, {}, {})
        times = {verdict.name: verdict.timings[case.name] for verdict in verdicts if verdict.timings}
        peers, failures = self._peer_times, self._session.peer_failures
        return SpeedReport(True, card.name, measure_ceilings(), case, target, times, peers, (), failures)


def _peer_names(problem: Problem) -> list[str]:
    return [COPY, *(peer.name for peer in problem.peers)]


def _check_spec(spec: Spec, peers: Mapping[str, Callable[..., Any]]) -> None:
    if not isinstance(spec, Spec):
        raise UsageError(f"A workbench needs a kernellab.course.Spec, not a {type(spec).__name__}.")
    if not spec.arrays("output", "inout"):
        raise UsageError('The spec has no "output" or "inout" array, so there would be nothing to check.')
    for name, array in spec.arrays().items():
        if array.metadata or array.place != "device":
            raise UsageError(
                f"`{name}`: a workbench takes only plain device arrays. `sweep_sizes` takes any."
            )
    if not isinstance(peers, Mapping) or not all(map(callable, peers.values())) or COPY in peers:
        raise UsageError(f'The peers are a dict such as {{"CuPy": function}}, and none is called "{COPY}".')
    if spec.target:
        known(spec.target.of, [COPY, *peers], "peer for the target called")


def _cases(session: Session, sizes: Iterable[Size], timed: Size) -> tuple[Case, ...]:
    """From the smallest, whose faults are the easiest to read. The largest of `sizes` is the counted one."""
    problem = session.problem
    *smaller, largest = small = sorted(cases_of(problem, sizes), key=problem.compulsory_bytes)
    for case in small:
        if not fits_the_emulator(problem, case):
            raise UsageError(f"{case.name} is too large for the emulator. Large sizes go in `timed=`.")
        if fault := reference_fault(session, case):
            raise UsageError(fault)
        if problem.work(case) <= 0 and case is largest:
            raise UsageError(f"`flops` must be above 0 at {case.name}. Leave it out to count elements.")
    return (
        *(replace(case, name=f"size {count}") for count, case in enumerate(smaller, 1)),
        replace(largest, name="largest size", use="count"),
        replace(cases_of(problem, [timed])[0], name="timed", use="time"),
    )


def _copy(value: Any) -> Any:
    return value.copy() if isinstance(value, np.ndarray) else value


def _inputs(
    spec: Spec, make: Callable[..., Any] | None, rng: np.random.Generator, values: Mapping[str, Any]
) -> dict[str, np.ndarray]:
    """In the spec's types. Those that `make` leaves out are random: floats in [-1, 1), integers in [0, 100)."""
    arrays = spec.arrays("input", "inout")
    made = {known(name, arrays, "input"): a for name, a in (make(rng, **values) if make else {}).items()}
    for name, array in arrays.items():
        kind, shape = kind_of(array.dtype), array.sized(values)
        if name in made:
            continue
        if kind in "iub":
            made[name] = rng.integers(0, 2 if kind == "b" else 100, shape)
        else:
            real = rng.uniform(-1, 1, shape)
            made[name] = real + 1j * rng.uniform(-1, 1, shape) if kind == "c" else real
    return {name: np.ascontiguousarray(made[name], array.dtype) for name, array in arrays.items()}


def _estimates(checked: Iterable[Checked]) -> dict[str, Estimate | None]:
    return {one.verdict.name: one.estimate for one in checked}


def _table(roofline: Roofline) -> Table:
    job, levels = roofline.job, roofline.bandwidths
    rows = tuple(
        (
            str(point.number),
            f"`{point.name}`",
            *(number(job.work / moved) if (moved := point.traffic.get(level)) else "" for level in levels),
            number(point.measured_ms) if point.measured_ms else "",
            rounded_ms(point.estimated_ms) if point.estimated_ms else "",
        )
        for point in roofline.points
    )
    intensities = (f"{job.unit}s per byte at {level}" for level in levels)
    header = ("", "", *intensities, "measured ms", f"estimated ms ({roofline.error})")
    return Table(header, rows).without_empty_columns()
