"""The encoding of a text file, told from its first bytes."""

import codecs

_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32-le"),
    (codecs.BOM_UTF32_BE, "utf-32-be"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
)
BOM = "\ufeff"


def unicode_encoding(content: bytes) -> str:
    """A codec that keeps a byte-order mark as a character. "utf-8" stands for any 8-bit encoding, too."""
    for mark, encoding in _MARKS:
        if content.startswith(mark):
            return encoding
    if content[:2].count(0) == 1:
        return "utf-16-be" if content[0] == 0 else "utf-16-le"
    return "utf-8"
