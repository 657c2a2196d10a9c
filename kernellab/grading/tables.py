"""CSV files as an LMS or a spreadsheet saves them, and text that is safe to put into one."""

import csv
import io
import math
import re
import unicodedata
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import charset_normalizer

from kernellab.core.errors import UsageError

SEPARATORS = ",;\t|"
# Each of these writes back the very bytes that it read, a byte-order mark included. Latin-1 reads any.
_ENCODINGS = ["utf_8", "utf_16_le", "utf_16_be", "utf_32_le", "utf_32_be", "cp1252", "latin_1"]
_NUMBER = re.compile(r"\d+|\d*[.,]\d+|\d(?:[.,]\d+)?[eE][+-]?\d\d?")


@dataclass(frozen=True)
class Field:
    """It knows its place in the file's text, so that it alone can be replaced."""

    value: str
    start: int
    end: int
    row: int  # as a spreadsheet numbers it


Line = list[Field]


@dataclass(frozen=True)
class TableRow:
    number: int
    cells: dict[str, str]  # by the column's title, in lower case

    def __getitem__(self, title: str) -> str:
        return self.cells.get(title, "")


def read_text(path: Path) -> tuple[str, str]:
    """The text, and its encoding."""
    content = path.read_bytes()
    if content.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        raise UsageError(f"{path} is a workbook, not CSV. Save it as CSV.")
    match = charset_normalizer.from_bytes(content, cp_isolation=_ENCODINGS, threshold=math.inf).best()
    if match is None:
        raise UsageError(f"{path} is cut short, or is not text. Export or save it again.")
    return content.decode(match.encoding), match.encoding


def lines_of(text: str, separator: str) -> list[Line]:
    """The rows that are not empty."""
    csv.field_size_limit(max(len(text), csv.field_size_limit()))  # Moodle's online text can be long
    stream = io.StringIO(text, newline="")
    start = stream.seek(len(text) - len(text.lstrip("\ufeff")))
    lines = []
    for row, values in enumerate(csv.reader(stream, delimiter=separator, skipinitialspace=True), 1):
        pieces, line = iter(text[start : stream.tell()].rstrip("\r\n").split(separator)), []
        for value in values:
            written = separator.join(islice(pieces, value.count(separator) + 1))
            line.append(Field(value.strip(), start, start + len(written), row))
            start += len(written) + 1
        lines.append(line)
        start = stream.tell()
    return [line for line in lines if any(cell.value for cell in line)]


def folded(line: Line) -> list[str]:
    return [" ".join(unicodedata.normalize("NFKC", cell.value).split()).casefold() for cell in line]


def read_rows(path: Path, needed: Collection[str]) -> tuple[list[TableRow], str]:
    """The rows below the line that has the `needed` titles, and the file's separator."""
    text, _ = read_text(path)
    if not text.strip("\ufeff \r\n" + SEPARATORS):
        return [], ","
    for separator in SEPARATORS:
        lines = lines_of(text, separator)
        headers = [[title.replace(" ", "_") for title in folded(line)] for line in lines]
        for top, titles in enumerate(headers):
            if set(needed) <= set(titles):
                if twice := [title for title in titles if title and titles.count(title) > 1]:
                    raise UsageError(f"{path}, row {lines[top][0].row}: two columns are called {twice[0]}.")
                below = zip(lines[top + 1 :], headers[top + 1 :], strict=True)
                return [_row(path, text, titles, line) for line, same in below if same != titles], separator
    raise UsageError(f"{path} has no row with the column titles {', '.join(needed)}. Put one at the top.")


def _row(path: Path, text: str, titles: list[str], line: Line) -> TableRow:
    where, last = f"{path}, row {line[0].row}", len(titles) - 1
    if any(text[cell.start : cell.end].count('"') % 2 and "\n" in cell.value for cell in line):
        raise UsageError(f"{where}: a quotation mark is never closed, and takes in the rows below it.")
    values = [cell.value for cell in line]
    if any(values[last + 1 :]):
        if titles[last] != "comment" or values[last][:1].isdigit():
            raise UsageError(
                f"{where} has more cells than there are titles. Put quotes around one with a comma."
            )
        values[last] = text[line[last].start : line[-1].end].strip()  # typed with commas, and without quotes
    titles = [title or f"column_{place}" for place, title in enumerate(titles, 1)]
    return TableRow(line[0].row, dict(zip(titles, values, strict=False)))


def plain_number(text: str, most: float = math.inf) -> float | None:
    """1,000 could be one or a thousand, unless a thousand is more than the `most` that it can be."""
    text = unicodedata.normalize("NFKC", text).replace(",", ".")
    is_unclear = re.fullmatch(r"[1-9]\d*\.\d{3}", text) and 1000 * float(text) <= most
    return float(text) if _NUMBER.fullmatch(text) and not is_unclear else None


def csv_text(rows: Iterable[Sequence[str]], separator: str = ",") -> str:
    text = io.StringIO()
    csv.writer(text, delimiter=separator, lineterminator="\n").writerows(rows)
    return text.getvalue()


def as_text(value: str) -> str:
    """One line that no spreadsheet takes for a formula, whichever separator it splits at."""
    line = " ".join(value.split())
    parts = (f"'{part}" if part.lstrip(' "').startswith(tuple("=+-@")) else part for part in line.split(";"))
    return ";".join(parts)


def figure(value: float | None) -> str:
    """A score, or nothing where there is none."""
    return "" if value is None else f"{value:.4f}".rstrip("0").rstrip(".")
