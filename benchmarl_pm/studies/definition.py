"""A study's YAML file, as checked values. docs/studies.md explains each key."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, Literal

import yaml
from annotated_types import MinLen
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException
from pydantic import BeforeValidator, Discriminator, StringConstraints, Tag

from benchmarl_pm.core.configuration import CONF, Settings
from benchmarl_pm.core.errors import InputError
from benchmarl_pm.core.schema import Count, parse


def _listed(value: Any) -> Any:
    return value if isinstance(value, list) else [value]


def _shape(value: Any) -> str:
    """Picks the branch of a union, so that an error speaks only of that one. No tag is a word, or it would show."""
    return "{}" if isinstance(value, dict) else "[]"


Names = Annotated[tuple[str, ...], BeforeValidator(_listed)]
Values = Annotated[list[Any], BeforeValidator(_listed), MinLen(1)]
# The values of the setting that the axis is named after; or labels, each with the settings that it stands for.
Axis = Annotated[
    Annotated[Values, Tag("[]")] | Annotated[dict[str, Settings], MinLen(1), Tag("{}")], Discriminator(_shape)
]


@dataclass(frozen=True, kw_only=True)
class GroupSpec:
    """One entry under `groups`: a run for each combination of the axes in `vary`, all with the settings in `set`."""

    set: Settings = field(default_factory=dict)
    vary: dict[str, Axis] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class Small:
    set: Settings = field(default_factory=dict)
    vary: dict[str, Values] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class Exhibit:
    """A table or a figure."""

    kind: Literal[
        "table",
        "influence",
        "lines",
        "intervals",
        "boxes",
        "heat_map",
        "scatter",
        "from_report",
        "iqm",
        "profiles",
        "improvement",
    ]
    name: Annotated[str, StringConstraints(pattern=r"^\w[\w.-]*$")]  # of its file
    caption: str
    values: Names
    per: str = "run"
    where: dict[str, Values] = field(default_factory=dict)
    portfolios: Names = ("headline",)
    beside: Names = ()
    versus: dict[str, Any] = field(default_factory=dict)
    spread: Literal["interval", "deviation", "none"] = "interval"
    trials: Count = 1  # for the deflated Sharpe ratio
    rows: Names = ()
    columns: Names = ()
    x: Names = ()
    colour: Names = ()
    panels: Names = ()
    over: Names = ()  # the axes whose labels are the tasks, for the kinds that sum up over tasks

    @property
    def shown(self) -> tuple[str, ...]:
        """The axes that tell its cells apart."""
        return *self.panels, *self.rows, *self.columns, *self.colour, *self.x, *self.over


Part = Annotated[Annotated[str, Tag("[]")] | Annotated[Exhibit, Tag("{}")], Discriminator(_shape)]


@dataclass(frozen=True, kw_only=True)
class Study:
    title: str
    question: str
    set: Settings = field(default_factory=dict)
    groups: Annotated[dict[str, GroupSpec], MinLen(1)]
    small: Small = field(default_factory=Small)
    labels: dict[str, str] = field(default_factory=dict)
    sections: dict[str, list[Part]] = field(default_factory=dict)
    newcomer: str | None = None  # the axis on which `--new` sets one more label beside the published scores

    @property
    def exhibits(self) -> list[Exhibit]:
        return [part for parts in self.sections.values() for part in parts if isinstance(part, Exhibit)]


def find_study(name: str, config_dir: Path | None = None) -> Path:
    """The file at `name`, or the study of that name: the user's own before ours."""
    if name.endswith((".yaml", ".yml")):
        return Path(name)
    folders = [CONF] if config_dir is None else [CONF, config_dir]
    known = {path.stem: path for folder in folders for path in (folder / "study").glob("*.yaml")}
    if name not in known:
        raise InputError(f"there is no study called {name}: choose one of {', '.join(sorted(known))}, or a YAML file")
    return known[name]


def read_study(path: Path) -> Study:
    try:
        content = OmegaConf.to_container(OmegaConf.load(path))  # unlike PyYAML, it reads 1e-3 and refuses repeated keys
    except (OSError, UnicodeError, yaml.YAMLError, OmegaConfBaseException) as error:
        raise InputError(f"cannot be read: {getattr(error, 'strerror', None) or error}") from None
    if not isinstance(content, dict):
        raise InputError("a study is a mapping with a title, a question and groups")
    return parse(Study, content, "")
