"""A study's groups, and the command line's changes to them, into the overrides of each run."""

import functools
import itertools
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from benchmarl_pm.core.configuration import Settings, compose
from benchmarl_pm.core.errors import InputError
from benchmarl_pm.pipeline.plan import learns
from benchmarl_pm.results.folder import flatten
from benchmarl_pm.results.wording import setting
from benchmarl_pm.studies.changes import Change, Changes, key_of, read_changes
from benchmarl_pm.studies.definition import GroupSpec, Study

GROUP, SEED = "group", "seed"
FOLDER_OF = "folder_of"
# Config groups whose keys depend on the algorithm or, for `protocol`, on which of its files is chosen.
_NOT_ALWAYS_THERE = re.compile(r"algorithm\.|(experiment|learner|protocol|model|critic_model)\b")
# Every algorithm has a protocol, but these keys of it count trainings.
_LEARNERS_ONLY = ("protocol.seeds", "protocol.keep", "protocol.warm_start")
_SCOPES = ". LABEL:key=value sets it only for the runs with that label, and '~AXIS=LABEL' leaves those runs out"


@dataclass(frozen=True, eq=False)
class Case:
    """One run of a study."""

    labels: dict[str, Any]  # its place on each of its axes, and its group
    settings: Settings  # by dotted key
    extra: tuple[str, ...] = ()  # overrides that win over them

    def __str__(self) -> str:
        return " ".join(f"{axis}={setting(label)}" for axis, label in self.labels.items())

    def has_any(self, labels: Mapping[str, list[Any]]) -> bool:
        """Whether its label on some axis is among those given for that axis."""
        return any(setting(label) in map(setting, labels.get(axis, [])) for axis, label in self.labels.items())

    @property
    def needs(self) -> dict[str, str]:
        """The settings that take another run's folder, each with that run's group."""
        mappings = {key: value for key, value in self.settings.items() if isinstance(value, dict)}
        return {key: value[FOLDER_OF] for key, value in mappings.items() if FOLDER_OF in value}

    def overrides(self, folders: Mapping[str, Path] | None = None) -> list[str]:
        """`folders` has an entry for each of `needs`."""
        given = {key: str(folder.absolute()) for key, folder in (folders or {}).items()}
        own = spelt(self.settings | dict.fromkeys(self.needs) | given)
        return list({key_of(override): override for override in (*own, *self.extra)}.values())

    def source(self, group: str, cases: Sequence[Case]) -> Case:
        """The run of `group` that agrees with this one on the axes that both have."""
        wanted = self.labels | {GROUP: group}
        found = [case for case in cases if all(wanted.get(axis, own) == own for axis, own in case.labels.items())]
        if len(found) != 1 or found[0].needs:
            raise InputError(
                f"{self}: {FOLDER_OF} must name a group with one matching run that needs no other, "
                f"and {group} has {sum(not case.needs for case in found)}"
            )
        return found[0]


def cases_of(study: Study) -> list[Case]:
    return [case for name, spec in study.groups.items() for case in _combinations(name, spec, study.set)]


def _combinations(name: str, spec: GroupSpec, shared: Settings) -> Iterator[Case]:
    for axis, points in spec.vary.items():
        if isinstance(points, list) and (twice := [value for value in points if points.count(value) > 1]):
            raise InputError(f"{axis} lists {setting(twice[0])} twice, which would count one run as two")
    axes = [
        list(points.items()) if isinstance(points, dict) else [(value, {axis: value}) for value in points]
        for axis, points in spec.vary.items()
    ]
    for point in itertools.product(*axes):
        labels, settings = {GROUP: name}, shared | spec.set
        for axis, (label, changes) in zip(spec.vary, point, strict=True):
            labels[axis] = setting(label) if isinstance(label, list | dict | None | bool) else label
            settings |= changes
        yield Case(labels, settings)


def planned(study: Study, overrides: Sequence[str], small: bool, config_dir: Path | None) -> list[Case]:
    """The runs to make, each known to compose. An override that names an axis replaces that axis's values."""
    axes = {GROUP} | {axis for spec in study.groups.values() for axis in spec.vary}
    changes = read_changes(overrides, axes)
    if small and (unknown := study.small.vary.keys() - axes):
        raise InputError(f"small.vary.{min(unknown)} is not an axis: choose one of {', '.join(sorted(axes))}")
    narrowed = _narrowed(study, (study.small.vary if small else {}) | changes.chosen)
    everything, chosen = cases_of(study), cases_of(narrowed)
    _require_known_labels(changes, [*everything, *chosen])
    chosen = [case for case in chosen if not case.has_any(changes.left_out)]
    if not chosen:
        raise InputError("these choices leave no run to make")
    _require_honest_labels(narrowed, chosen, changes.settings)

    settings_of = functools.cache(lambda *words: compose(words, config_dir))
    extra = [*map(Change, spelt(study.small.set if small else {})), *changes.settings]
    cases = [replace(case, extra=_applicable(case, extra, settings_of)) for case in chosen]
    for change in extra:
        # The small setting is written for the whole study, whichever of its runs are chosen.
        among = [case for case in (chosen if change in changes.settings else everything) if change.reaches(case.labels)]
        if among and not any(change.override in _applicable(case, extra, settings_of) for case in among):
            raise InputError(f"no run of this study has the setting {change.key}: check its spelling")
    for case in _representatives(cases):
        try:
            settings_of(*case.overrides())
        except InputError as error:
            raise InputError(f"{case}: {error}{_SCOPES * ('is required' in str(error))}") from None
    for case in cases:
        for group in case.needs.values():
            case.source(group, cases)
    return cases


def for_newcomer(study: Study, name: str, overrides: Sequence[str], config_dir: Path | None) -> tuple[Study, list[str]]:
    """The study with `name` as the only label of its newcomer's axis, and the overrides that are left to apply.

    The newcomer gets the settings and the other axes of the first group that, like it, learns or does not.
    """
    axis = str(study.newcomer)
    own = [word for word in overrides if key_of(word) == axis]
    others = [word for word in overrides if word not in own]
    is_learner = learns(compose([word for word in overrides if key_of(word) in ("algorithm", "preset")], config_dir))
    for group, spec in study.groups.items():
        first = next(_combinations(group, spec, study.set))
        if learns(compose(_algorithm_choices(first.overrides()), config_dir)) == is_learner:
            settings = {axis: own[-1].partition("=")[2]} if own else {}
            groups = {group: replace(spec, vary=spec.vary | {axis: {name: settings}})}
            return replace(study, groups=groups), others
    raise InputError(f"no group of this study is for an algorithm that {'learns' if is_learner else 'trains nothing'}")


def _narrowed(study: Study, chosen: Mapping[str, list[Any]]) -> Study:
    def kept(axis: str, labelled: dict[str, Any]) -> dict[str, Any]:
        return {label: labelled[label] for label in map(setting, chosen.get(axis, labelled)) if label in labelled}

    for axis, values in chosen.items():
        every = [study.groups] if axis == GROUP else [spec.vary.get(axis, {}) for spec in study.groups.values()]
        known = dict.fromkeys(label for points in every if isinstance(points, dict) for label in points)
        if known and (unknown := [label for label in map(setting, values) if label not in known]):
            raise InputError(f"{axis}={unknown[0]}: choose among {', '.join(known)}")
    groups = {}
    for name, spec in kept(GROUP, study.groups).items():
        vary = {
            a: kept(a, points) if isinstance(points, dict) else chosen.get(a, points) for a, points in spec.vary.items()
        }
        groups[name] = replace(spec, vary=vary)
    return replace(study, groups=groups)


def _representatives(cases: Sequence[Case]) -> Iterator[Case]:
    """Enough cases to show whether all compose, which is slow to find out.

    That turns on which files and keys are named, and not on values. It is settled for the task and for the rest apart.
    """
    seen: set[frozenset[str]] = set()
    for case in cases:
        overrides = case.overrides()
        names = {*map(key_of, overrides), *_choices(overrides)}
        of_task = frozenset(name for name in names if name.startswith(("task", "data", "protocol")))
        of_algorithm = frozenset(name for name in names if not name.startswith(("task", "data")))
        if not {of_task, of_algorithm} <= seen:
            yield case
        seen |= {of_task, of_algorithm}


def _require_known_labels(changes: Changes, cases: Sequence[Case]) -> None:
    known = dict.fromkeys(setting(label) for case in cases for label in case.labels.values())
    for change in changes.settings:
        if unknown := [label for label in change.scope if label not in known]:
            raise InputError(f"{unknown[0]}:{change.key} names no label of this study: choose among {', '.join(known)}")
    for axis, labels in changes.left_out.items():
        known = dict.fromkeys(setting(case.labels[axis]) for case in cases if axis in case.labels)
        if unknown := [label for label in map(setting, labels) if label not in known]:
            raise InputError(f"~{axis}={unknown[0]}: choose among {', '.join(known)}")


def _require_honest_labels(study: Study, cases: Sequence[Case], changes: Sequence[Change]) -> None:
    """Overriding what a label stands for would show one run under several names."""
    for case, change in itertools.product(cases, changes):
        for axis, points in study.groups[case.labels[GROUP]].vary.items():
            if isinstance(points, dict) and change.key in points[case.labels[axis]] and change.reaches(case.labels):
                raise InputError(
                    f"{change.key} is set by the axis {axis}, whose labels would no longer be true. "
                    f"Choose among them with {axis}=LABEL, or change a copy of the study's file"
                )


def _applicable(case: Case, changes: Sequence[Change], settings_of: Any) -> tuple[str, ...]:
    """The overrides that are meant for the case, less the settings that its algorithm does not have."""
    extra = [change.override for change in changes if change.reaches(case.labels)]
    kept = [override for override in extra if not _NOT_ALWAYS_THERE.match(key_of(override))]
    for override in sorted((each for each in extra if each not in kept), key=lambda each: "." in key_of(each)):
        settings = settings_of(*_algorithm_choices(replace(case, extra=tuple(kept)).overrides()))
        present = [name for name in flatten(settings) if learns(settings) or name not in _LEARNERS_ONLY]
        key = key_of(override).partition(".")[0] if override.startswith("+") else key_of(override)
        if any(f"{name}.".startswith(f"{key}.") for name in present):
            kept.append(override)
    return tuple(override for override in extra if override in kept)


def _choices(overrides: Sequence[str]) -> list[str]:
    """Those that choose a file of a config group."""
    return [override for override in overrides if "." not in key_of(override) and key_of(override) != SEED]


def _algorithm_choices(overrides: Sequence[str]) -> list[str]:
    """Those that decide which settings there are, less the task and the data, which may need more to compose."""
    return [override for override in _choices(overrides) if key_of(override) not in ("task", "data")]


def spelt(settings: Settings) -> list[str]:
    return [f"{key}={_spelt(value)}" for key, value in settings.items()]


def _spelt(value: Any) -> str:
    """A value in Hydra's grammar for overrides."""
    if isinstance(value, list):
        return f"[{','.join(map(_spelt, value))}]"
    if isinstance(value, dict):
        return "{" + ",".join(f"{key}:{_spelt(item)}" for key, item in value.items()) + "}"
    if not isinstance(value, str):
        return json.dumps(value)
    bare = re.fullmatch(r"(?!(true|false|null|inf|nan)$)[a-z_][\w./-]*", value, re.IGNORECASE | re.ASCII)
    return value if bare else "'{}'".format(value.replace("'", "\\'"))
