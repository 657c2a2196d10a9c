import re

from benchmarks.performance_page import pages, readme_picture
from tests.labs.support import COURSE


def test_the_published_figures_are_those_of_the_record():
    stale = [path.name for path, text in pages().items() if path.read_text(encoding="utf-8") != text]
    picture, drawn = readme_picture()
    stale += [picture.name] if picture.read_bytes() != drawn else []
    assert stale == [], "run: python benchmarks/performance_page.py"


def test_links_lead_somewhere_and_the_readme_lists_every_page():
    readme, docs = COURSE.root / "README.md", sorted((COURSE.root / "docs").glob("*.md"))
    for page in (readme, COURSE.root / "CHANGELOG.md", *docs):
        prose = re.sub(r"`+[^`]*`+", "", page.read_text(encoding="utf-8"))
        targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", prose)
        assert [target for target in targets if not (page.parent / target).exists()] == [], page
    assert [
        page.name for page in docs if f"(docs/{page.name})" not in readme.read_text(encoding="utf-8")
    ] == []
