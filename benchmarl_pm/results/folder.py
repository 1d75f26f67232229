"""A run folder's lock, and the record of which settings and data the folder belongs to."""

import hashlib
import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from benchmarl_pm.core import integrity, storage
from benchmarl_pm.core.defaults import completed
from benchmarl_pm.core.errors import InputError

FORMAT = 1
IDENTITY, CONFIG, LOCK = "run.json", "config.yaml", ".lock"
MODULES = "modules.json"  # a hash of each of the user's modules that the settings name

# Where the data came from is covered by its hash, and these others say only where and how the run is carried out.
_NOT_IDENTITY = ("data", "threads", "device", "wandb")
DEVICES = ("experiment.sampling_device", "experiment.train_device", "experiment.buffer_device")
# So do these, though the digest in run.json covers them.
_HOUSEKEEPING = ("experiment.keep_checkpoints_num", "task.accept_jumps", "report.groups", *DEVICES)
_IDENTIFIED = r"(run|evaluation of \w+ on \w+) \w+ \w+"  # run.json's origin, settings and data
# What a run would overwrite in a folder that is not a run's.
_WRITTEN = (
    "*.csv",
    "report.html",
    "metrics.json",
    CONFIG,
    "prices.parquet",
    "*.npz",
    "policy.pt",
    "training",
    "figures",
    "run.log",
    MODULES,
    integrity.CHECKSUMS,
)


@dataclass(frozen=True)
class RunFolder:
    folder: Path
    settings: dict[str, Any]
    data_hash: str
    origin: str  # "run", or which run this one evaluates

    @property
    def _record(self) -> dict[str, Any]:
        return {"format": FORMAT, "origin": self.origin, "settings": _digest(self.settings), "data": self.data_hash}

    def require_free(self) -> None:
        """The folder must be new, or already hold this very run. Nothing is written."""
        folder, advice = self.folder, "Choose another folder"
        if not (folder / IDENTITY).exists():
            if taken := [path.name for pattern in _WRITTEN for path in folder.glob(pattern)]:
                raise InputError(f"{folder} is not a run folder, and holds files such as {taken[0]}. {advice}")
            return
        found = read_identity(folder)
        if (folder / CONFIG).exists():
            old, new = _identity(read_settings(folder)), _identity(completed(self.settings))
            same = old == new
            changed = [f"{key} was {old[key]}" for key, value in new.items() if old.get(key, value) != value]
        else:
            same, changed = found["settings"] == _digest(self.settings), []
        if not same or found["origin"] != self.origin:
            raise InputError(
                f"{folder} holds a run with other settings{': ' * bool(changed)}{'; '.join(changed[:3])}. {advice}"
            )
        if found["data"] != self.data_hash:
            raise InputError(f"{folder} holds a run on other data. {advice}, or continue it with `benchmarl-pm resume`")

    @contextmanager
    def held(self) -> Iterator[None]:
        with storage.locked(self.folder / LOCK, wait=False):
            self.require_free()
            contents = {
                IDENTITY: json.dumps(self._record, indent=2) + "\n",
                CONFIG: yaml.dump(self.settings, Dumper=_PlainDumper, allow_unicode=True, sort_keys=False),
            }
            for name, content in contents.items():
                if not (self.folder / name).exists():
                    storage.write(self.folder / name, content)
                    integrity.record(self.folder, [self.folder / name])
            for left_by_a_kill in self.folder.rglob(f".*{storage.PARTIAL}"):
                left_by_a_kill.unlink()
            yield


class _PlainDumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        """A list that two settings share is written out twice."""
        return True


def _digest(settings: dict[str, Any]) -> str:
    covered = {key: value for key, value in settings.items() if key not in _NOT_IDENTITY}
    return hashlib.sha256(json.dumps(covered, sort_keys=True, default=str).encode()).hexdigest()[:16]


def _identity(settings: dict[str, Any]) -> dict[str, Any]:
    """By dotted key, the settings that make a run the one that it is."""
    flat = flatten({key: value for key, value in settings.items() if key not in _NOT_IDENTITY})
    return {key: value for key, value in flat.items() if not key.startswith(_HOUSEKEEPING)}


def read_identity(folder: Path) -> dict[str, Any]:
    if not (folder / IDENTITY).is_file():
        raise InputError(f"{folder} is not a run folder: it has no readable {IDENTITY}")
    with integrity.reading(folder / IDENTITY):
        found = read_mapping(folder / IDENTITY)
        storage.check_format(found.get("format"), FORMAT, folder / IDENTITY)
        if not re.fullmatch(_IDENTIFIED, f"{found['origin']} {found['settings']} {found['data']}"):
            raise integrity.damaged(folder / IDENTITY, "it is damaged")
    return found


def read_settings(folder: Path) -> dict[str, Any]:
    """A run's settings as plain data, with today's defaults for the keys that its version did not have."""
    identity = read_identity(folder)
    if not (folder / CONFIG).exists():
        has_begun = any(any(folder.glob(pattern)) for pattern in _WRITTEN if pattern != integrity.CHECKSUMS)
        cause = "it was deleted, so restore it or" if has_begun else "the run was stopped before it began, so"
        raise InputError(f"{folder} has no {CONFIG}: {cause} give its command again")
    with integrity.reading(folder / CONFIG):
        stored = read_mapping(folder / CONFIG)
        if _digest(stored) != identity["settings"]:
            raise integrity.damaged(
                folder / CONFIG, f"it is damaged or was edited, since it no longer matches {IDENTITY}"
            )
        return completed(stored)


def read_mapping(path: Path) -> dict[str, Any]:
    """The verified content of a JSON or YAML file."""
    loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)  # ten times faster, where PyYAML was built with it
    with integrity.reading(path):
        content = json.loads(path.read_bytes()) if path.suffix == ".json" else yaml.load(path.read_bytes(), loader)
    if not isinstance(content, dict):
        raise integrity.damaged(path, "it holds no mapping")
    return content


def flatten(nested: dict[str, Any], separator: str = ".", prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in nested.items():
        flat |= (
            flatten(value, separator, f"{prefix}{key}{separator}")
            if isinstance(value, dict)
            else {f"{prefix}{key}": value}
        )
    return flat
