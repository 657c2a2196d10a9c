"""The ledger: every experiment, kept or rejected, in a file that outlives the notebook."""

import json
import math
import sys
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from pathlib import Path
from typing import Any, BinaryIO, Literal

from kernellab.core.errors import UsageError
from kernellab.core.storage import from_json, to_json
from kernellab.frontends.todo import TODO
from kernellab.judge.written import plain_text
from kernellab.methods.ledger import yaml_file
from kernellab.methods.ledger.similarity import are_alike
from kernellab.methods.sweep import Outcome, SizeSweep
from kernellab.methods.timeline import CACHE_TEXT, Cache, Timeline, check_cache
from kernellab.views.displayable import Displayable
from kernellab.views.document import Panel, Table
from kernellab.views.text import number

LEDGER_VERSION = 1
Decided = Literal["kept", "rejected", "open"]


@dataclass(frozen=True)
class Time:
    """A median, with all that must be equal before two can be compared."""

    ms: float
    cache: Cache
    device: str
    source: Literal["measured", "recorded"] = "measured"
    of: str = ""  # what was timed: the clock and the workload

    def __post_init__(self) -> None:
        check_cache(self.cache)
        if not (isinstance(self.ms, int | float) and 0 < self.ms < math.inf):
            raise UsageError(f"A time is a number of milliseconds above 0, not {self.ms!r}.")
        if self.source not in ("measured", "recorded") or not (isinstance(self.device, str) and self.device):
            raise UsageError(
                'A time names the device that it is from, and its source is "measured" or "recorded".'
            )
        if not isinstance(self.of, str):
            raise UsageError(f"`of` says in words what was timed, but it is {self.of!r}.")

    @property
    def origin(self) -> str:
        return ", ".join(
            filter(None, (self.of, f"with {CACHE_TEXT[self.cache]}", f"{self.source} on {self.device}"))
        )


def time_of(timeline: Timeline, cache: str | None = None) -> Time:
    """The p50 of a timeline's clock."""
    return Time(
        round(timeline.clock(cache).p50, 5),
        timeline.runs_with(cache)[0].cache,
        timeline.gpu or "the host",
        "recorded" if timeline.recorded else "measured",
        f"wall time in the case {timeline.case}" if timeline.case else "wall time",
    )


@dataclass(frozen=True)
class Parity:
    outcome: Outcome = "unchecked"
    summary: str = "has had no size sweep"  # goes on from "It"


@dataclass(frozen=True)
class Entry:
    name: str
    hypothesis: str
    prediction: str
    parity: Parity
    before: Time | None
    after: Time | None
    decision: Decided
    reason: str = ""
    date: str = field(default="", compare=False)
    version: int = LEDGER_VERSION

    def __post_init__(self) -> None:
        if self.before and self.after and self.before.origin != self.after.origin:
            raise UsageError(
                "Before and after must share a cache state, a source and a workload. "
                f"Before: {self.before.origin}. After: {self.after.origin}."
            )

    @property
    def withheld(self) -> str | None:
        """Why no speed-up is given."""
        if self.parity.outcome != "passed":
            return f"it {self.parity.summary}"
        return None if self.before and self.after else "there is no pair of times to compare"

    @property
    def speed_up(self) -> float | None:
        return self.before.ms / self.after.ms if self.before and self.after and not self.withheld else None


def make_entry(
    name: str,
    hypothesis: Any,
    prediction: Any,
    parity: Parity,
    before: Time | None,
    after: Time | None,
    keep: Any,
    reason: Any,
) -> Entry:
    """Whatever the author wishes, a change that fails is rejected, and one that is unchecked is not yet kept."""
    if not (keep is None or keep is TODO or isinstance(keep, bool)):
        raise UsageError(f"`keep` is True, False, or None while you have not decided, not {keep!r}.")
    if not (name := words(name, "name")):
        raise UsageError('An experiment needs a name, such as "pinned".')
    decision: Decided = "open"
    if keep is False or parity.outcome == "failed":
        decision = "rejected"
    elif keep is True and parity.outcome == "passed":
        decision = "kept"
    said = words(hypothesis, "hypothesis"), words(prediction, "prediction")
    return Entry(name, *said, parity, before, after, decision, words(reason, "reason"))


def words(text: Any, what: str) -> str:
    """On one line. An open gap is no words."""
    if text is TODO or text is None:
        return ""
    if not isinstance(text, str):
        raise UsageError(f"The {what} is text between quotes, not {text!r}.")
    line = " ".join(plain_text(text).split())
    return "" if line == "TODO" else line


class Ledger(Displayable):
    """Every call reads the file afresh, so several notebooks can share one."""

    def __init__(self, path: str | Path = "ledger.yaml") -> None:
        self.path = Path(path).absolute()

    @property
    def entries(self) -> list[Entry]:
        """The latest entry of each name, in the order in which the names first appeared."""
        return _latest(self._read()[0])

    def add(
        self,
        name: str,
        hypothesis: str,
        prediction: str = "",
        sweep: SizeSweep | None = None,
        before: Timeline | Time | None = None,
        after: Timeline | Time | None = None,
        keep: bool | None = None,
        reason: str = "",
    ) -> Entry:
        """Enter an experiment, in place of any with its name. Warnings go to stderr."""
        if not isinstance(sweep, SizeSweep | None):
            raise UsageError(f"`sweep` is what `sweep_sizes` returned, not {sweep!r}.")
        parity = Parity(sweep.outcome, sweep.summary) if sweep else Parity()
        entry = make_entry(name, hypothesis, prediction, parity, _time(before), _time(after), keep, reason)
        if not entry.hypothesis:
            raise UsageError(
                "An experiment needs a hypothesis: what you think is slow, and what will cure it."
            )
        warnings = self.enter(entry)
        if keep is True and entry.decision != "kept":
            warnings.append(f"`{entry.name}` cannot be kept: {entry.withheld}.")
        for warning in warnings:
            print(warning, file=sys.stderr)
        return entry

    def enter(self, entry: Entry) -> list[str]:
        """Append the entry, unless the file says just that already. Returns the warnings."""
        with yaml_file.opened(self.path, to_append=True) as file:
            history, damage = self._parse(file)
            if damage and not history and not _could_be_a_ledger(file):
                raise UsageError(f"{self.path} is not a ledger, so it is left as it is. Choose another file.")
            if entry not in _latest(history):
                yaml_file.append(file, to_json(replace(entry, date=date.today().isoformat())))
        # Only what came before this experiment's first entry counts: a cell that is run again says the same.
        first = next((index for index, old in enumerate(history) if _is_rerun(old, entry)), len(history))
        return [*damage, *map(warning_of, _rejected(history[:first], entry.hypothesis))]

    def tried(self, hypothesis: str) -> list[Entry]:
        """The rejected experiments that have this name, or read like this. Ask before you spend an afternoon on it."""
        history, asked = self._read()[0], words(hypothesis, "hypothesis")
        named = [e for e in _latest(history) if e.decision == "rejected" and are_alike(e.name, asked)]
        return _latest([*_rejected(history, asked), *named])

    def panels(self) -> tuple[Panel, ...]:
        history, damage = self._read()
        return (ledger_panel(f"The ledger, {self.path.name}", _latest(history), damage),)

    def _read(self) -> tuple[list[Entry], list[str]]:
        if not self.path.exists():
            return [], []
        with yaml_file.opened(self.path, to_append=False) as file:
            return self._parse(file)

    def _parse(self, file: BinaryIO) -> tuple[list[Entry], list[str]]:
        history, damage = [], []
        for line, text in yaml_file.documents(file):
            what = f"The entry at line {line} of {self.path.name}"
            try:
                if text is None:
                    raise UsageError(f"{what} is cut short or damaged.")
                history.append(from_json(Entry, text, what, LEDGER_VERSION))
            except UsageError as error:
                if text and _is_newer(json.loads(text)):
                    raise
                cause = str(error) if str(error).startswith(what) else f"{what} is damaged: {error}"
                damage.append(f"{cause} It is passed over, and stays in the file for you to mend or delete.")
        return history, damage


def _is_newer(data: object) -> bool:
    return (
        isinstance(data, dict) and isinstance(data.get("version"), int) and data["version"] > LEDGER_VERSION
    )


def _could_be_a_ledger(file: BinaryIO) -> bool:
    """Even one whose only entry was cut short, or left as zeros by a power cut."""
    file.seek(0)
    content = file.read().strip(b"\0 \r\n")
    return b"---\nname:".startswith(content) or b"---\nname:" in content or b"\nhypothesis:" in content


def _time(given: object) -> Time | None:
    if isinstance(given, Timeline):
        return time_of(given)
    if not isinstance(given, Time | None):
        raise UsageError(
            f"Before and after must say where they came from, which {given!r} does not. "
            'Give a timeline, or Time(ms, cache="device", device="the card\'s name").'
        )
    return given


def _latest(history: Iterable[Entry]) -> list[Entry]:
    return list({entry.name: entry for entry in history}.values())


def _is_rerun(old: Entry, new: Entry) -> bool:
    """Mending an experiment that failed its sweep is finishing it, not repeating it."""
    is_same = (old.name, old.hypothesis) == (new.name, new.hypothesis)
    return is_same and (old.decision == new.decision or old.parity.outcome == "failed")


def _rejected(history: Sequence[Entry], hypothesis: str) -> list[Entry]:
    """A rejection stands until its experiment is kept."""
    decided = (e for e in history if e.decision != "open" and are_alike(e.hypothesis, hypothesis))
    return [entry for entry in _latest(decided) if entry.decision == "rejected"]


def warning_of(rejected: Entry) -> str:
    sentences = [f"⚠ This was tried before, and rejected: `{rejected.name}` (“{rejected.hypothesis}”)."]
    if rejected.speed_up:
        sentences.append(f"Its speed-up was {rejected.speed_up:.2f} ×.")
    if rejected.parity.outcome == "failed":
        sentences.append(f"It {rejected.parity.summary}.")
    if rejected.reason:
        sentences.append(f"The reason given: “{rejected.reason}”")
    return " ".join(sentences)


def ledger_panel(heading: str, entries: Sequence[Entry], warnings: Iterable[str] = ()) -> Panel:
    if not entries:
        return Panel(heading, lead=("It has no entries.", *warnings))
    rows, notes = [], []
    origins, withheld = defaultdict(list), defaultdict(list)  # the names of the entries that share each
    for entry in entries:
        # A wrong kernel's time beside a right one's would be the claim all the same.
        pair = (entry.before, entry.after if entry.parity.outcome == "passed" else None)
        gain = f"{entry.speed_up:.2f} ×" if entry.speed_up else "not claimed"
        said = (entry.hypothesis or "not written", entry.prediction or "none")
        times = (number(time.ms) if time else "" for time in pair)
        rows.append((f"`{entry.name}`", *said, entry.parity.outcome, *times, gain, entry.decision))
        if entry.withheld:
            withheld[entry.withheld].append(f"`{entry.name}`")
        if entry.reason:
            notes.append(f"Your reason for `{entry.name}`: {entry.reason}")
        if time := pair[0] or pair[1]:
            origins[time.origin].append(f"`{entry.name}`")
    notes += [f"No speed-up is claimed for {', '.join(names)}: {why}." for why, names in withheld.items()]
    notes += [f"Times of {', '.join(names)}: {origin}." for origin, names in origins.items()]
    header = ("", "hypothesis", "prediction", "parity", "before, ms", "after, ms", "speed-up", "decision")
    return Panel(
        heading, None, tuple(warnings), Table(header, tuple(rows)).without_empty_columns(), tuple(notes)
    )
