# shellcheck shell=bash
# Sourced by every script here: moves to the checkout and puts uv on the path.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."
root=$PWD
tools=$root/build/tools
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

unset PYTHONPATH VIRTUAL_ENV PYTHONDONTWRITEBYTECODE
export PATH=$tools/uv/bin:$PATH
if ! command -v uv >/dev/null; then
    python3 -m venv "$tools/uv"
    "$tools/uv/bin/pip" install --quiet uv
fi

# The same sources are built in several folders, and need compiling only once.
if command -v ccache >/dev/null; then
    export CC=${CC:-ccache gcc} CCACHE_NOHASHDIR=1
fi

apt_install() {
    apt-get update -qq
    DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends "$@" >/dev/null
}

# need COMMAND PACKAGE: installs the Debian package if the command is missing.
need() { command -v "$1" >/dev/null || apt_install "$2"; }

# conda_env NAME PACKAGE...: installs the packages from conda-forge in $tools/NAME.
conda_env() {
    [ -d "$tools/$1/bin" ] || micromamba create --quiet --yes -p "$tools/$1" -c conda-forge "${@:2}"
}

# wheel_tool COMMAND...: runs a command from the `wheels` dependency group.
wheel_tool() { uv run --quiet --project "$root" --only-group wheels "$@"; }

# zig_path: prints where zig is. `zig cc` is Clang with the C libraries of other platforms.
zig_path() { wheel_tool python -c "import ziglang; print(ziglang.__path__[0] + '/zig')"; }
