"""Files of tensors and plain values: written atomically, versioned, and read without running any code."""

import io
import pickle
from pathlib import Path
from typing import Any

import torch

from benchmarl_pm import storage
from benchmarl_pm.errors import InputError

FORMAT = 1


def save(content: dict[str, Any], path: Path) -> None:
    buffer = io.BytesIO()  # writing itself, torch would report a full disk as an internal error
    torch.save({"format": FORMAT, **content}, buffer)
    storage.write(path, buffer.getbuffer())


def load(path: Path) -> dict[str, Any]:
    try:
        content = torch.load(path, map_location="cpu", weights_only=True)
    except (OSError, RuntimeError, EOFError, pickle.UnpicklingError) as error:
        raise InputError(f"{path} is missing, damaged, or holds more than tensors and plain values") from error
    storage.check_format(content.get("format"), FORMAT, path)
    return content


def saved(folder: Path) -> list[Path]:
    """The checkpoints in `folder`, oldest first."""
    return sorted(folder.glob("checkpoint_*.pt"), key=lambda path: int(path.stem.rpartition("_")[2]))


def add(content: dict[str, Any], folder: Path, frames: int, keep: int | None) -> None:
    """Older checkpoints go only once the new one is whole."""
    save(content, folder / f"checkpoint_{frames}.pt")
    for path in saved(folder)[:-keep] if keep else ():
        path.unlink()
