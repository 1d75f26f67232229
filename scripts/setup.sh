# Sourced from the repository's root: makes .venv, installs the project with the extras in $1, and activates it.
version="$(cat .python-version)"
PYTHON="${PYTHON:-python$version}"
"$PYTHON" --version 2>/dev/null | grep -qF "Python $version." || {
    echo "benchmarl_pm needs Python $version: name one with PYTHON=/path/to/python" >&2
    exit 1
}
[ -x ".venv/bin/python$version" ] || "$PYTHON" -m venv --clear .venv
. .venv/bin/activate
stamp=".venv/installed-$(cat pyproject.toml constraints.txt | cksum | cut -d' ' -f1)-$1"
if [ ! -e "$stamp" ]; then
    echo "Installing into .venv, which takes a few minutes the first time."
    # Unlike pip, uv can lift the two caps that pyproject.toml names.
    python -m pip install --quiet uv
    uv pip install --quiet --compile-bytecode --constraints constraints.txt --editable ".${1:+[$1]}"
    touch "$stamp"
fi
