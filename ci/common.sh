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

# need COMMAND PACKAGE: installs the Debian package if the command is missing.
need() {
    command -v "$1" >/dev/null && return
    apt-get update -qq
    DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends "$2" >/dev/null
}

# conda PACKAGE: installs the package from conda-forge in $tools/PACKAGE.
conda() {
    [ -d "$tools/$1/bin" ] || micromamba create --quiet --yes -p "$tools/$1" -c conda-forge "$1"
}
