"""Files of tensors and plain values: written atomically, versioned, verified, and read without running any code."""

import io
import logging
import pickle
from pathlib import Path
from typing import Any

import torch

from benchmarl_pm.core import integrity, storage
from benchmarl_pm.core.errors import DamageError, InputError

log = logging.getLogger(__name__)

FORMAT = 1
_SET_ASIDE = ".damaged"


def on_cpu(state: Any) -> Any:
    """A copy of a state dict that is tied to no device. A view is copied without the rest of what it views."""
    if isinstance(state, torch.Tensor):
        return state.detach().to("cpu", memory_format=torch.contiguous_format, copy=True)
    if isinstance(state, dict):
        return type(state)((key, on_cpu(value)) for key, value in state.items())
    if isinstance(state, list):
        return [on_cpu(value) for value in state]
    return None if isinstance(state, torch.device) else state  # a TensorDict records its device, and insists on it


def save(content: dict[str, Any], path: Path) -> None:
    buffer = io.BytesIO()  # writing itself, torch would report a full disk as an internal error
    torch.save({"format": FORMAT, **content}, buffer)
    storage.write(path, buffer.getbuffer())


def load(path: Path) -> dict[str, Any]:
    with integrity.reading(path):  # torch itself does not check the CRCs that it writes
        try:
            content = torch.load(path, map_location="cpu", weights_only=True)
        except pickle.UnpicklingError as error:
            raise InputError(f"{path} holds more than tensors and plain values, so it is not opened") from error
        storage.check_format(content.get("format"), FORMAT, path)
    return content


def latest(folder: Path) -> dict[str, Any] | None:
    """The content of the newest whole checkpoint in `folder`. Damaged ones are renamed, so as not to be counted."""
    damaged, content = [], None
    for path in reversed(saved(folder)):
        try:
            content = load(path)
            break
        except DamageError:
            damaged.append(path.replace(path.with_suffix(_SET_ASIDE)))
    if damaged:
        sequel = f"goes on from {path.name}" if content else "starts again, since no older one is whole"
        log.warning(f"Damaged, and set aside: {', '.join(map(str, damaged))}. The training {sequel}.")
    return content


def damage_notes(folder: Path) -> list[str]:
    """A sentence on each checkpoint that was ever set aside in `folder`."""
    return [
        f"{path.stem}.pt was damaged, so its training was repeated from an older checkpoint or from the start."
        for path in sorted(folder.glob(f"*{_SET_ASIDE}"))
    ]


def saved(folder: Path) -> list[Path]:
    """The checkpoints in `folder`, oldest first."""
    return sorted(folder.glob("checkpoint_*.pt"), key=lambda path: int(path.stem.rpartition("_")[2]))


def add(content: dict[str, Any], folder: Path, frames: int, keep: int | None) -> None:
    """Older checkpoints go only once the new one is whole."""
    save(content, folder / f"checkpoint_{frames}.pt")
    for path in saved(folder)[:-keep] if keep else ():
        path.unlink()
