#!/usr/bin/env bash
# Install, then lint, check types and test. Arguments go to pytest.
set -euo pipefail
cd "$(dirname "$0")/.."
. scripts/setup.sh dev
ruff check
ruff format --check
mypy
pytest --numprocesses auto --maxprocesses 4 --dist loadfile "$@"
