import ast
from pathlib import Path

import benchmarl_pm

PACKAGE = Path(benchmarl_pm.__file__).parent
# A package may import from the rows above its own, and from no other.
ROWS = [
    {"core"},
    {"spreadsheet"},
    {"market"},
    {"portfolio"},
    {"env"},
    {"training", "hierarchy", "baselines"},
    {"results"},
    {"pipeline"},
    {"sweeps"},
    {"studies"},
    {"run", "benchmarl_run", "cli", "__main__", "__init__"},
]
LEVEL = {name: level for level, row in enumerate(ROWS) for name in row}


def imports(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.ImportFrom) and node.module.split(".")[0] == "benchmarl_pm":
            yield from node.module.split(".")[1:2] or (alias.name for alias in node.names)


def test_imports_point_one_way():
    edges = {
        (path.relative_to(PACKAGE).parts[0].removesuffix(".py"), to)
        for path in PACKAGE.rglob("*.py")
        for to in imports(path)
    }
    assert ("pipeline", "training") in edges
    assert not {(a, b) for a, b in edges if LEVEL[b] > LEVEL[a] or (a != b and {a, b} <= ROWS[4])}
