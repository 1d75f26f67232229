"""The one self-contained HTML page that runs, comparisons and studies all fill."""

import base64
import html
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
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
    narrow: bool = False  # it has too few columns to be read across the whole page
    shades: Sequence[Mapping[str, float]] = ()  # for the first rows, by heading: from −1, red, to 1, blue

    @property
    def headings(self) -> list[str]:
        return list(dict.fromkeys(heading for row in self.rows for heading in row))


def shades_of(values: pd.DataFrame) -> list[dict[str, float]]:
    """A table's `shades`, on one scale. A few extreme cells do not wash out the rest."""
    cells = np.nan_to_num(values.to_numpy(float))
    sizes = abs(cells[abs(cells) > 1e-9])
    shades = (cells / (np.quantile(sizes, 0.95) if len(sizes) else 1)).clip(-1, 1)
    return [dict(zip(values.columns, row, strict=True)) for row in shades.tolist()]


@dataclass(frozen=True)
class Summary:
    """What stands with the verdict on the first screen."""

    table: Table
    picture: Picture
    findings: Mapping[str, str]  # text by heading
    caveats: Sequence[str] = ()  # those of the page's notes that must be read before the verdict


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
    summary: Summary | None = None

    @property
    def parts(self) -> list[str | Table | Picture]:
        opening: list[str | Table | Picture] = [self.summary.table, self.summary.picture] if self.summary else []
        return opening + [part for section in self.sections for part in section.parts]

    @property
    def pictures(self) -> list[Picture]:
        return [part for part in self.parts if isinstance(part, Picture)]

    @property
    def tables(self) -> list[Table]:
        return [part for part in self.parts if isinstance(part, Table)]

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
