"""The one self-contained HTML page that runs, comparisons and studies all fill."""

import base64
import html
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd


@dataclass(frozen=True)
class Picture:
    name: str  # of its file, less `.png`
    caption: str
    png: bytes
    pdf: Callable[[], bytes] | None = None  # draws it again, as vectors

    @property
    def uri(self) -> str:
        return "data:image/png;base64," + base64.b64encode(self.png).decode()


@dataclass(frozen=True, eq=False)
class Table:
    name: str  # of its file, less `.csv`
    caption: str
    rows: Sequence[dict[str, str]]  # text by heading; the first cell names the row
    data: pd.DataFrame | None = None  # the unrounded figures, if they are to be a file
    highlight: str | None = None  # the name of the row that matters most
    folded: bool = False
    prose: bool = False  # cells are words, not figures

    @property
    def headings(self) -> list[str]:
        return list(dict.fromkeys(heading for row in self.rows for heading in row))


@dataclass(frozen=True)
class Section:
    title: str
    parts: Sequence[str | Table | Picture]  # a string is a paragraph


@dataclass(frozen=True)
class Page:
    title: str
    subtitle: str
    verdict: str
    notes: Sequence[str]
    sections: Sequence[Section]

    @property
    def pictures(self) -> list[Picture]:
        return [part for section in self.sections for part in section.parts if isinstance(part, Picture)]

    @property
    def tables(self) -> list[Table]:
        return [part for section in self.sections for part in section.parts if isinstance(part, Table)]

    def html(self) -> str:
        """The page, with every text escaped and every picture embedded."""
        import jinja2  # here, so that a run which draws no page does not wait for it

        template = Path(__file__).with_name("page.html").read_text(encoding="utf-8")
        options = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
        return options.from_string(template).render(page=self)


def framed(page: str) -> str:
    """A page's HTML for a notebook, in a frame that keeps its styles from the notebook's and runs no script."""
    # Without a base of its own, the page's links to its sections would load the notebook into the frame.
    page = html.escape(page.replace("<head>", '<head><base href="about:srcdoc">', 1))
    return f'<iframe sandbox title="Report" style="width:100%;height:800px;border:0" srcdoc="{page}"></iframe>'
