"""Text made safe for HTML and Markdown. Whatever a user wrote stays text."""

import re

from markupsafe import Markup, escape

_CODE = re.compile(r"`([^`\n]+)`")


def number(value: float) -> str:
    """Three significant digits, and no exponent."""
    if abs(value) >= 100 or value == 0:
        return f"{value:,.0f}"
    return f"{float(f'{value:.3g}'):f}".rstrip("0").rstrip(".")


def html_text(text: object) -> Markup:
    """Escaped, with what stands between backticks set as code."""
    return Markup(_CODE.sub(r"<code>\1</code>", str(escape(text))))


def markdown_text(text: object) -> str:
    """One line that is safe in a paragraph or a table cell. Code between backticks stays code."""
    parts = _CODE.split(" ".join(str(text).split()))
    return "".join(
        "`" + part.replace("|", "\\|") + "`" if index % 2 else re.sub(r"[\\`*_\[\]<>|#&$~]", r"\\\g<0>", part)
        for index, part in enumerate(parts)
    )


def markdown_block(text: str) -> str:
    """A fenced block that nothing in `text` can close."""
    fence = "`" * max(3, 1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence}text\n{text}\n{fence}"
