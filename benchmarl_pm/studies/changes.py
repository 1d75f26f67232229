"""What the command line asks of a study: which of its runs to make, and which settings to change in which."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from benchmarl_pm.core.errors import InputError
from benchmarl_pm.results.wording import setting
from benchmarl_pm.sweeps.launching import parsed


@dataclass(frozen=True)
class Change:
    """An override of a setting. As `LABEL,LABEL:key=value`, it is only for the runs that have one of those labels."""

    override: str
    scope: tuple[str, ...] = ()

    @classmethod
    def of(cls, word: str) -> Change:
        scoped = re.fullmatch(r"([^=]+):([^:=]+(?:=.*)?)", word, re.DOTALL)
        return cls(scoped[2], tuple(label.strip() for label in scoped[1].split(","))) if scoped else cls(word)

    @property
    def key(self) -> str:
        return key_of(self.override)

    def reaches(self, labels: Mapping[str, Any]) -> bool:
        return not self.scope or any(setting(label) in self.scope for label in labels.values())


@dataclass(frozen=True)
class Changes:
    chosen: dict[str, list[Any]] = field(default_factory=dict)  # by axis, from `axis=a,b`
    left_out: dict[str, list[Any]] = field(default_factory=dict)  # by axis, from `~axis=a,b`
    settings: list[Change] = field(default_factory=list)  # the later wins, and those with a scope come last


def read_changes(words: Sequence[str], axes: Collection[str]) -> Changes:
    found = Changes()
    for change in sorted(map(Change.of, words), key=lambda change: bool(change.scope)):
        if change.key not in axes:
            if len(_values(change.override)) > 1:
                raise InputError(f"{change.key} is not an axis of this study, so it takes one value")
            found.settings.append(change)
        elif change.scope:
            raise InputError(f"{change.key} is an axis, whose values are chosen for the whole study: remove the label")
        elif not change.override.startswith("~"):
            found.chosen[change.key] = _values(change.override)
        elif "=" in change.override:
            found.left_out.setdefault(change.key, []).extend(_values(change.override[1:]))
        else:
            raise InputError(f"{change.override} names nothing to leave out: write {change.override}=LABEL")
    return found


def is_for_launcher(word: str) -> bool:
    return not Change.of(word).scope and parsed([word])[0].is_hydra_override()


def key_of(override: str) -> str:
    return override.partition("=")[0].strip().lstrip("+~")


def _values(override: str) -> list[Any]:
    (found,) = parsed([override])
    if not found.is_sweep_override():
        return [found.value()]
    return [each.value() for each in parsed(f"x={value}" for value in found.sweep_string_iterator())]
