"""The user's own Python modules that a run depends on, and whether they have changed since it began.

Any setting whose value is the dotted name of something in a module counts, so a new kind of plug-in needs no entry
here. Nothing is imported: modules are found and read as files.
"""

import ast
import hashlib
import importlib.util
import json
import re
import sys
from collections.abc import Iterator
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from typing import Any

from benchmarl_pm.core import integrity, storage
from benchmarl_pm.core.configuration import Settings
from benchmarl_pm.core.errors import InputError
from benchmarl_pm.results.folder import MODULES

_DOTTED_NAME = re.compile(r"[^\W\d]\w*([.:][^\W\d]\w*)+")
# Settings name classes of these too, such as torch.nn.Tanh. Upgrading them does not make a run another run.
_LIBRARIES = {"benchmarl", "benchmarl_pm", "numpy", "tensordict", "torch", "torchrl", *sys.stdlib_module_names}
_INSTALLED = {"site-packages", "dist-packages"}


def record_modules(settings: Settings, folder: Path) -> None:
    """Note the modules that `settings` name, as they are now."""
    if found := fingerprints(settings):
        storage.write(folder / MODULES, json.dumps(found, indent=2) + "\n")
        integrity.record(folder, [folder / MODULES])


def require_same_modules(settings: Settings, folder: Path) -> None:
    """Refuse a folder whose results or checkpoints came from other code. A module that is absent here passes."""
    has_work = (folder / "metrics.json").exists() or any(folder.glob("training/**/checkpoint_*.pt"))
    if not has_work or not (folder / MODULES).exists():
        return
    with integrity.reading(folder / MODULES):
        recorded = dict(json.loads((folder / MODULES).read_bytes()))
    if changed := [name for name, now in fingerprints(settings).items() if recorded.get(name, now) != now]:
        raise InputError(
            f"{folder} was run with other code: your module {', '.join(changed)} has changed since. Start a run in a "
            f"new folder, or restore the module. If the change cannot affect results, delete {folder / MODULES}"
        )


def fingerprints(settings: Settings) -> dict[str, str]:
    """A hash by module name, for the modules that `settings` name and the user's own that those import."""
    importlib.invalidate_caches()
    waiting = [name.replace(":", ".") for name in _texts(settings) if _DOTTED_NAME.fullmatch(name)]
    named_packages = {name.partition(".")[0] for name in waiting}
    found: dict[str, str] = {}
    while waiting:
        for spec in _modules_along(waiting.pop()):
            path = Path(str(spec.origin))
            is_third_party = _INSTALLED & set(path.parts) and spec.name.partition(".")[0] not in named_packages
            if spec.name not in found and path.is_file() and not is_third_party:
                code, imported = _read(path, spec.parent or "")
                found[spec.name] = hashlib.sha256(code).hexdigest()[:16]
                waiting += imported
    return dict(sorted(found.items()))


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _texts(each)


def _modules_along(name: str) -> Iterator[ModuleSpec]:
    """The packages and the module that a dotted name passes through, found where `schema.lookup` would find them."""
    top, *parts = name.split(".")
    if top in _LIBRARIES:
        return
    try:
        spec = importlib.util.find_spec(top) or PathFinder.find_spec(top, [str(Path.cwd())])
    except ValueError:  # a running script or notebook has no spec
        spec = ModuleSpec(top, None, origin=getattr(sys.modules.get(top), "__file__", None))
    while spec is not None:
        yield spec
        if not parts or spec.submodule_search_locations is None:
            return
        spec = _submodule(spec, parts.pop(0))


def _submodule(package: ModuleSpec, name: str) -> ModuleSpec | None:
    """Searched by its bare name, since Python would want the package imported first."""
    bare = PathFinder.find_spec(name, list(package.submodule_search_locations or ()))
    if bare is None:
        return None
    spec = ModuleSpec(f"{package.name}.{name}", None, origin=bare.origin)
    if bare.submodule_search_locations is not None:
        spec.submodule_search_locations = list(bare.submodule_search_locations)
    return spec


def _read(path: Path, package: str) -> tuple[bytes, list[str]]:
    """A module's code less its comments and layout, and the dotted names that it imports."""
    content = path.read_bytes()
    try:
        tree = ast.parse(content)
    except SyntaxError, ValueError:  # compiled, or broken in a way that importing it will report
        return content, []
    imported = []
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            imported += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom) and (package or not node.level):
            base = package.rsplit(".", node.level - 1)[0] if node.level else None
            imported += [".".join(filter(None, [base, node.module, alias.name])) for alias in node.names]
    return ast.unparse(tree).encode(), imported
