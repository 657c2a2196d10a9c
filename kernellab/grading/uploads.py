"""Zips to upload, and feedback.zip: the feedback pages as Canvas and Moodle take them in bulk."""

import io
import json
import re
import zipfile
from collections.abc import Collection, Mapping


def feedback_zip(pages: Mapping[str, str]) -> bytes:
    """Canvas gives each file the name of the one that was handed in, so it must be of that kind."""
    files: dict[str, str | bytes] = {}
    for name, page in pages.items():
        if name.lower().endswith(".zip"):
            files[name] = zipped({"feedback.html": page})
        else:
            files[name] = _notebook(page) if name.lower().endswith(".ipynb") else page
    return zipped(files)


def _notebook(page: str) -> str:
    """One Markdown cell, in which an empty line would end the HTML."""
    body = page.partition("<body>")[2].rpartition("</body>")[0].strip() or page
    source = f"<div>{body}</div>".replace("\n", "&#10;")
    source = re.sub(r">(?:&#10;)+<(?=/?(?:t[rdh]|table|thead|tbody|ul|li|p|h\d|div)\b)", ">\n<", source)
    cell = {"cell_type": "markdown", "id": "feedback", "metadata": {}, "source": source}
    return json.dumps({"cells": [cell], "metadata": {}, "nbformat": 4, "nbformat_minor": 5}, indent=1)


def zipped(files: Mapping[str, str | bytes], scripts: Collection[str] = ()) -> bytes:
    """Without times, so that the same pages give the same bytes."""
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for name, text in files.items():
            member = zipfile.ZipInfo(name)
            member.create_system = 3  # Unix, so that the modes are heeded
            member.external_attr = (0o100755 if name in scripts else 0o100644) << 16
            archive.writestr(member, text, zipfile.ZIP_DEFLATED)
    return content.getvalue()
