#!/usr/bin/env bash
# Install, then lint, check types and test. Arguments go to pytest.
set -euo pipefail
cd "$(dirname "$0")/.."
. scripts/setup.sh dev
ruff check
ruff format --check
mypy
# Under PYTHONDONTWRITEBYTECODE, each process that a test starts would otherwise compile the package again.
python -m compileall -q benchmarl_pm
# Files are handed out in the order that tests/conftest.py gives them.
pytest --numprocesses auto --maxprocesses 4 --dist loadfile --no-loadscope-reorder "$@"
