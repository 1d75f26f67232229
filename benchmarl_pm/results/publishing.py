"""A page into a folder, with its tables and figures as files, without replacing anything of the user's."""

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path

from benchmarl_pm.core import storage
from benchmarl_pm.core.errors import InputError
from benchmarl_pm.results.latex import latex
from benchmarl_pm.results.page import Page
from benchmarl_pm.results.run import REPORT
from benchmarl_pm.results.wording import SYNTHETIC
from benchmarl_pm.spreadsheet import csv_text

MANIFEST = ".published.json"  # the hashes of the files written here, which alone may be replaced or removed


def publish(page: Page, out: Path, others: Mapping[str, str] | None = None) -> None:
    """Write report.html, each picture as PNG and PDF, each table as LaTeX and its data as CSV, and `others` by name."""
    warning = SYNTHETIC if any(SYNTHETIC in note for note in page.notes) else ""
    files = {name: text.encode() for name, text in (others or {}).items()}
    files |= {f"{picture.name}.png": picture.png for picture in page.pictures}
    files |= {f"{picture.name}.pdf": picture.pdf() for picture in page.pictures if picture.pdf}
    files |= {f"{table.name}.tex": latex(table, warning).encode() for table in page.tables if table.rows}
    files |= {f"{table.name}.csv": csv_text(table.data).encode() for table in page.tables if table.data is not None}
    files[REPORT] = page.html().encode()

    with storage.writing(out):
        known = _known(out)
        present = {path.name: path for path in out.glob("*") if path.name in files or path.name in known}
        ours = [
            name for name, path in present.items() if path.is_file() and _hash(path.read_bytes()) in known.get(name, ())
        ]
        if taken := sorted(set(present).intersection(files).difference(ours)):
            raise InputError(
                f"{out} already holds {', '.join(taken)}, which this command did not write or which changed since. "
                "Nothing was written: choose another output folder"
            )
        fresh = {name: [_hash(content)] for name, content in files.items()}
        # Both versions are listed while files change, so that an interrupted report can be written again.
        both = {name: known.get(name, []) + fresh.get(name, []) for name in [*ours, *files]}
        storage.write(out / MANIFEST, json.dumps(both))
        for name, content in files.items():
            storage.write(out / name, content)
        for name in set(ours).difference(files):
            present[name].unlink()
        storage.write(out / MANIFEST, json.dumps(fresh))


def _hash(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _known(out: Path) -> dict[str, list[str]]:
    try:
        return dict(json.loads((out / MANIFEST).read_bytes()))
    except FileNotFoundError, ValueError, TypeError:
        return {}
