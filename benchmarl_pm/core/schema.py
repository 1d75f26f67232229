"""Plain settings into checked dataclasses, and dotted names into the user's own objects."""

import dataclasses
import functools
import pkgutil
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

from annotated_types import Ge, Gt, Interval
from pydantic import ConfigDict, TypeAdapter, ValidationError

from benchmarl_pm.core.errors import InputError

Count = Annotated[int, Ge(1)]
Natural = Annotated[int, Ge(0)]
Positive = Annotated[float, Gt(0)]
NonNegative = Annotated[float, Ge(0)]
Fraction = Annotated[float, Interval(ge=0, le=1)]

_STRICT = ConfigDict(extra="forbid", coerce_numbers_to_str=True, allow_inf_nan=False)


def parse[T](schema: type[T], settings: Any, key: str) -> T:
    """Build the dataclass `schema` from the settings found under the config key `key`."""
    try:
        return _adapter(schema).validate_python([settings])[0]  # type: ignore[arg-type]
    except ValidationError as error:
        raise InputError("\n".join(dict.fromkeys(_explain(fault, key) for fault in error.errors()))) from None


@functools.cache
def _adapter(schema: Any) -> TypeAdapter:
    """A dataclass takes pydantic's configuration only from a container around it."""
    return TypeAdapter(list[schema], config=_STRICT)


def parse_share[T](schema: type[T], settings: Mapping[str, Any], key: str) -> T:
    """Build the dataclass `schema` from its own keys among the settings under `key`."""
    own = {field.name for field in dataclasses.fields(schema)}  # type: ignore[arg-type]
    return parse(schema, {name: value for name, value in settings.items() if name in own}, key)


def _explain(fault: Mapping[str, Any], key: str) -> str:
    # The location also names the branch of a union, such as "constrained-int", which is no part of the key.
    parts = [str(part) for part in fault["loc"][1:] if isinstance(part, int) or part.isidentifier()]
    where = ".".join(filter(None, [key, *parts]))
    match fault["type"]:
        case "value_error":
            return str(fault["ctx"]["error"])
        case "unexpected_keyword_argument":
            return f"{where} is not a setting: check its spelling"
        case "missing":
            return f"{where} is required"
        case "string_type" if isinstance(fault["input"], bool):
            return f"{where}: YAML reads a bare ON, OFF, YES or NO as a truth value; put it in quotes"
    return f"{where}={fault['input']!r}: {fault['msg'][0].lower()}{fault['msg'][1:]}"


def lookup[T](name: str, built_in: Mapping[str, T], key: str) -> T:
    """A built-in choice, or the user's own as `module.attribute`, from the working folder or an installed package."""
    if name in built_in:
        return built_in[name]
    if "." not in name:
        raise InputError(f"{key}={name}: choose one of {', '.join([*built_in, 'your own as module.name'])}")
    # `python -m` searches the working folder; the console script and launchers' workers must find the same modules.
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))
    try:
        return pkgutil.resolve_name(name)
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(f"{key}={name} cannot be imported: {error}") from error
