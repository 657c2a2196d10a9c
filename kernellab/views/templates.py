"""A course's report templates. Any that it lacks come from the built-in course."""

from jinja2 import Environment, FileSystemLoader, StrictUndefined, select_autoescape

from kernellab.course.loading import Course, built_in_course
from kernellab.views.render import panel_html, panel_markdown
from kernellab.views.text import html_text, markdown_block, markdown_text, number


def render(course: Course, template: str, **values: object) -> str:
    environment = Environment(
        loader=FileSystemLoader([c.root / "report_templates" for c in (course, built_in_course())]),
        autoescape=select_autoescape(["html"]),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    is_html = template.endswith(".html")
    environment.filters |= {
        "text": html_text if is_html else markdown_text,
        "panel": panel_html if is_html else panel_markdown,
        "block": markdown_block,
        "number": number,
    }
    return environment.get_template(template).render(values)
