# Sourced from the repository's root: makes .venv, installs the project with the extras in $1, and activates it.
PYTHON="${PYTHON:-python3}"
"$PYTHON" -c 'import sys; sys.exit(not (3, 11) <= sys.version_info < (3, 14))' || {
    echo "benchmarl_pm needs Python 3.11, 3.12 or 3.13: name one with PYTHON=/path/to/python" >&2
    exit 1
}
[ -x .venv/bin/pip ] || "$PYTHON" -m venv .venv
. .venv/bin/activate
stamp=".venv/installed-$(cat pyproject.toml constraints.txt | cksum | cut -d' ' -f1)-$1"
if [ ! -e "$stamp" ]; then
    echo "Installing into .venv, which takes a few minutes the first time."
    python -m pip install --quiet --constraint constraints.txt --editable ".${1:+[$1]}"
    touch "$stamp"
fi
