# Sourced by the scripts beside it: `use_environment EXTRAS` installs the package into .venv with
# those extras, unless it is there already, and puts .venv first on the PATH.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)

build_requirements() {
    "$root/.venv/bin/python" -c '
import sys, tomllib
print(*tomllib.load(sys.stdin.buffer)["build-system"]["requires"], sep="\n")
' <"$root/pyproject.toml"
}

use_environment() {
    local stamp="$root/.venv/installed-$1" extras
    if ! cmp -s "$root/pyproject.toml" "$stamp"; then
        echo "Installing parallel-arm[$1] into $root/.venv" >&2
        [ -x "$root/.venv/bin/python" ] || "${PYTHON:-python3}" -m venv "$root/.venv"
        # The build's tools are wanted here after an edit, so they are installed only once.
        local pip=("$root/.venv/bin/python" -m pip install --quiet)
        "${pip[@]}" editables --requirement <(build_requirements) >&2
        "${pip[@]}" --no-build-isolation --editable "$root[$1]" >&2
        for extras in "$1" ${1//,/ }; do
            cp "$root/pyproject.toml" "$root/.venv/installed-$extras"
        done
    fi
    export PATH="$root/.venv/bin:$PATH"
    python -m compileall -q "$root/parallel_arm" || true
}
