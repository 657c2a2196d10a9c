"""The due date, the late penalty and the cut-off; and times as an instructor or an LMS spells them, in any language."""

import math
import re
import warnings
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cache

from dateutil import parser

from kernellab.core.errors import UsageError

_PENALTY = re.compile(r"(?i)(\d+(?:[.,]\d+)?) *(%?) *(?:(?:/|per|an?|,)? *(day|hour|once))?")
_MINUTES = {"day": 24 * 60, "hour": 60}
_WORD = re.compile(r"[^\W\d_]{2,}")
_YEAR_FIRST = re.compile(r"(\d{4})\D{1,2}(\d{1,2})\D{1,2}(\d{1,2})(?!\d)")
_CLOCK = re.compile(r"(?i)(\d{1,2}) ?[:h] ?(\d\d)(?::\d\d)? ?([ap]\.? ?m\b)?")


@dataclass(frozen=True)
class Deadline:
    due: datetime | None = None
    cutoff: datetime | None = None
    penalty: float = 0.0  # a share of the lab's points
    period: str = "day"  # for each one that has begun; or "once"

    def extended(self, due: datetime | None) -> "Deadline":
        """An extension never shortens, and the cut-off is never before a student's own due date."""
        if due is None or (self.due and minutes_after(due, self.due) < 0):
            return self
        is_overtaken = self.cutoff and minutes_after(due, self.cutoff) > 0
        return replace(self, due=due, cutoff=due if is_overtaken else self.cutoff)

    def is_late(self, time: datetime) -> bool:
        return self.due is not None and minutes_after(time, self.due) > 0

    def is_past_cutoff(self, time: datetime | None) -> bool:
        return bool(time and self.cutoff and minutes_after(time, self.cutoff) > 0)

    def share_lost(self, time: datetime | None) -> float | None:
        """By work that is late. None if that depends on a time which is not known."""
        if self.period == "once" or not self.penalty:
            return self.penalty
        if time is None or self.due is None:
            return None
        return min(1.0, self.penalty * math.ceil(minutes_after(time, self.due) / _MINUTES[self.period]))

    @property
    def penalty_text(self) -> str:
        each = "" if self.period == "once" else f" for each {self.period} begun"
        return f"{100 * self.penalty:g}% of the lab's points{each}"


def read_deadline(due: str | None, cutoff: str | None, penalty: str | None) -> Deadline:
    """From the options. "none" takes back one that a folder remembers."""
    due, cutoff, penalty = (
        None if (text or "none").lower() == "none" else text for text in (due, cutoff, penalty)
    )
    deadline = Deadline(_time("--due", due), _time("--cutoff", cutoff))
    if deadline.due and deadline.cutoff and minutes_after(deadline.due, deadline.cutoff) > 0:
        raise UsageError(f"The cut-off, {time_text(deadline.cutoff)}, is before the due date.")
    if penalty is None:
        return deadline
    match = _PENALTY.fullmatch(penalty.strip())
    percent = float(match[1].replace(",", ".")) if match else math.inf
    if not match or percent > 100 or (0 < percent <= 1 and not match[2]):
        raise UsageError(
            f"--late-penalty is a percentage, such as 10%/day, 2%/hour or 20%/once, not “{penalty}”."
        )
    deadline = replace(deadline, penalty=percent / 100, period=(match[3] or "day").lower())
    if deadline.penalty and deadline.period != "once" and not deadline.due:
        raise UsageError(f"A penalty for each {deadline.period} needs the due date. Give it with --due.")
    return deadline


def _time(option: str, text: str | None) -> datetime | None:
    try:
        return read_time(text) if text else None
    except UsageError as error:
        raise UsageError(f"{option}: {error}") from None


def read_time(text: str) -> datetime:
    """A date alone stands for that day's last minute."""
    plain = re.sub(r"(?i)(?:UTC|GMT)(?=[+-])", "", " ".join(text.split()))  # dateutil reads UTC+2 as -02:00
    readings = _readings(plain) or _readings(_in_english(plain))
    if len(readings) == 1:
        return readings.pop()
    problem = (
        f"could be {' or '.join(map(time_text, sorted(readings)))}" if readings else "is not a whole date"
    )
    raise UsageError(
        f"“{text}” {problem}. Write it like 2026-10-25T23:59: the T keeps a spreadsheet from respelling it."
    )


def time_or_none(text: str) -> datetime | None:
    try:
        return read_time(text)
    except UsageError:
        return None


def time_text(time: datetime) -> str:
    return f"{time:%Y-%m-%d %H:%M %z}".strip()


def minutes_after(time: datetime, limit: datetime) -> float:
    """Seconds do not count. A time without a zone is in the limit's, and a limit without one in this machine's."""
    if time.tzinfo is None:
        time = time.replace(tzinfo=limit.tzinfo)
    elif limit.tzinfo is None:
        limit = limit.astimezone()
    return (
        time.replace(second=0, microsecond=0) - limit.replace(second=0, microsecond=0)
    ).total_seconds() / 60


def _readings(text: str) -> set[datetime]:
    """Two, where the day and the month can change places."""
    is_dotted = re.search(r"(?<![\d.])\d{1,2}\.\d{1,2}\.\d", text)
    orders = [False] if _YEAR_FIRST.match(text) else [True] if is_dotted else [False, True]
    has_clock = re.search(r"(?i)\d:\d|\d ?[ap]\.?m|\dh", text)
    clock = (0, 0) if has_clock else (23, 59)
    readings = set()
    with warnings.catch_warnings():
        warnings.simplefilter("error")  # it only warns of a zone that it does not know
        for is_day_first in orders:
            try:
                one, other = (
                    parser.parse(text, default=datetime(*day, *clock), dayfirst=is_day_first)
                    for day in ((2000, 1, 1), (2004, 3, 3))
                )
            except (ValueError, OverflowError, Warning):
                continue
            if one == other:  # else a part was missing
                readings.add(one)
    return readings


def _in_english(text: str) -> str:
    """Without the weekday and the small words. Empty if no month can be told."""
    clock = _CLOCK.search(text)
    if clock and _WORD.fullmatch(rest := text[clock.end() :].strip(" .")) and rest.isupper():
        return ""  # a zone
    if not clock and re.search(r"\d\.\d\d$", text):
        return _in_english(re.sub(r"\.(\d\d)$", r":\1", text))
    date = text.replace(clock[0], " ") if clock else text
    time = f"{clock[1]}:{clock[2]} {re.sub(r'[. ]', '', clock[3] or '')}" if clock else ""
    if match := _YEAR_FIRST.search(date):
        return f"{match[1]}-{match[2]}-{match[3]} {time}"
    numbers = re.findall(r"\d+", date)
    if len(numbers) != 2:
        return ""
    words = _WORD.findall(date[date.find(numbers[0]) :].casefold()) or _WORD.findall(date.casefold())
    months = {month for word in words for month in _months().get(word, ())}
    day, year = sorted(numbers, key=len)
    return f"{year}-{months.pop()}-{day} {time}" if len(months) == 1 and len(year) == 4 else ""


@cache
def _months() -> dict[str, set[int]]:
    from babel import Locale

    languages = "ar bg ca cs da de el en es et eu fi fr he hu id it lt nb nl pl pt ro ru sk sl sv tr uk"
    months: dict[str, set[int]] = {}
    for language in languages.split():
        for widths in Locale(language).months.values():
            for month, name in (*widths["wide"].items(), *widths["abbreviated"].items()):
                for word in _WORD.findall(name.casefold())[-1:]:
                    months.setdefault(word, set()).add(month)
    return months
