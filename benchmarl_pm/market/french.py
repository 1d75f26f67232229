"""Kenneth French's data library, behind a cache of its zips as they were served."""

import io
import zipfile
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from benchmarl_pm.core import storage
from benchmarl_pm.core.errors import InputError, RunError
from benchmarl_pm.market import downloads
from benchmarl_pm.market.bars import Quotes
from benchmarl_pm.market.files import file_quotes
from benchmarl_pm.market.files.cells import ZIP_ERRORS
from benchmarl_pm.market.source import Source
from benchmarl_pm.market.universe import Universe

LIBRARY = "https://mba.tuck.dartmouth.edu/pages/faculty/ken.french"
_TIMEOUT = (10, 120)  # seconds to connect, and to read


def french_quotes(source: Source, universe: Universe, *, refresh: bool, cached: bool) -> Quotes:
    """Every series of `data.dataset`, and those of `data.factors` that the task names and the dataset lacks."""
    with TemporaryDirectory() as scratch:
        folder = downloads.cache_folder(source) if cached else Path(scratch)

        def read(name: str) -> Quotes:
            path = library_file(name, folder, refresh=refresh)
            return file_quotes(path, replace(source, values="percent_returns"), rate=universe.references.get("rate"))

        dataset = read(source.dataset)
        lacking = {*(universe.tickers or ()), *universe.references.values()} - set(dataset.listings)
        if not lacking:
            return dataset
        factors = read(source.factors)
    bars = pd.concat([dataset.bars, factors.bars[factors.bars["ticker"].isin(lacking)]], ignore_index=True)
    notes = tuple(dict.fromkeys(dataset.notes + factors.notes))
    return Quotes(bars.astype({"ticker": "category"}), {**factors.listings, **dataset.listings}, notes)


def library_file(name: str, cache: Path, *, refresh: bool) -> Path:
    path = cache / "french-1" / f"{name}_CSV.zip"
    return downloads.through_cache(path, _stored, lambda: _download(path), refresh)


def _stored(path: Path) -> Path | None:
    return path if _is_whole(path) else None


def _is_whole(file: Path | io.BytesIO) -> bool:
    try:
        with zipfile.ZipFile(file) as archive:
            return archive.testzip() is None
    except (OSError, *ZIP_ERRORS):
        return False


def _download(path: Path) -> Path:
    """Save the library's file of the same name as `path`."""
    from curl_cffi import requests  # slow to import

    url = f"{LIBRARY}/ftp/{path.name}"
    for _ in downloads.attempts():
        try:
            reply = requests.get(url, timeout=_TIMEOUT)
            if reply.status_code == 404:
                raise InputError(
                    f"Kenneth French's library has no {path.name}. Check data.dataset and data.factors against the "
                    f"names of the CSV files at {LIBRARY}/data_library.html"
                )
            reply.raise_for_status()
        except requests.exceptions.RequestException as error:
            failure = f"cannot be reached ({downloads.reason(error)})"
            if isinstance(error, requests.exceptions.DNSError):  # there is no network to wait for
                break
            continue
        if _is_whole(io.BytesIO(reply.content)):
            storage.write(path, reply.content)
            return path
        failure = "sent something other than a whole zip"
    raise RunError(f"Kenneth French's library {failure}, at {url}. {downloads.OFFLINE}")
