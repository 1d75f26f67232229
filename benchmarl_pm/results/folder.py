"""A run's claim on its folder: the lock, and the record of which settings and data the folder belongs to."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from omegaconf import OmegaConf

from benchmarl_pm import storage
from benchmarl_pm.errors import InputError

FORMAT = 1
CLAIM, CONFIG, LOCK = "run.json", "config.yaml", ".lock"

# Where the data came from is covered by its hash, and these others change no result.
_NOT_IDENTITY = ("data", "threads", "wandb")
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
)


@dataclass(frozen=True)
class Claim:
    folder: Path
    settings: dict[str, Any]
    data_hash: str
    origin: str  # "run", or which run this one evaluates

    @property
    def _identity(self) -> dict[str, Any]:
        return {key: value for key, value in self.settings.items() if key not in _NOT_IDENTITY}

    @property
    def _record(self) -> dict[str, Any]:
        digest = hashlib.sha256(json.dumps(self._identity, sort_keys=True).encode()).hexdigest()[:16]
        return {"format": FORMAT, "origin": self.origin, "settings": digest, "data": self.data_hash}

    def require_free(self) -> None:
        """The folder must be new, or already hold this very run. Nothing is written."""
        folder, advice = self.folder, "Choose another folder"
        if not (folder / CLAIM).exists():
            if taken := [path.name for pattern in _WRITTEN for path in folder.glob(pattern)]:
                raise InputError(f"{folder} is not a run folder, and holds files such as {taken[0]}. {advice}")
            return
        found = read_claim(folder)
        if found["settings"] != self._record["settings"] or found["origin"] != self.origin:
            old = flatten(read_settings(folder)) if (folder / CONFIG).exists() else {}
            changed = [f"{k} was {old[k]}" for k, new in flatten(self._identity).items() if old.get(k, new) != new]
            raise InputError(
                f"{folder} holds a run with other settings{': ' * bool(changed)}{'; '.join(changed[:3])}. {advice}"
            )
        if found["data"] != self.data_hash:
            raise InputError(f"{folder} holds a run on other data. {advice}, or continue it with `benchmarl-pm resume`")

    @contextmanager
    def held(self) -> Iterator[None]:
        with storage.locked(self.folder / LOCK, wait=False):
            self.require_free()
            if not (self.folder / CLAIM).exists():
                storage.write(self.folder / CLAIM, json.dumps(self._record, indent=2) + "\n")
            if not (self.folder / CONFIG).exists():
                storage.write(self.folder / CONFIG, OmegaConf.to_yaml(self.settings))
            for left_by_a_kill in self.folder.rglob(f".*{storage.PARTIAL}"):
                left_by_a_kill.unlink()
            yield


def read_claim(folder: Path) -> dict[str, Any]:
    try:
        found = json.loads((folder / CLAIM).read_bytes())
    except (OSError, ValueError):
        raise InputError(f"{folder} is not a run folder: it has no readable {CLAIM}") from None
    storage.check_format(found.get("format"), FORMAT, folder / CLAIM)
    return found


def read_settings(folder: Path) -> dict[str, Any]:
    read_claim(folder)
    if not (folder / CONFIG).exists():
        raise InputError(f"{folder} has no {CONFIG}: the run was stopped before it began, so give its command again")
    return OmegaConf.to_container(OmegaConf.load(folder / CONFIG))  # type: ignore[return-value]


def flatten(nested: dict[str, Any], separator: str = ".", prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in nested.items():
        flat |= (
            flatten(value, separator, f"{prefix}{key}{separator}")
            if isinstance(value, dict)
            else {f"{prefix}{key}": value}
        )
    return flat
