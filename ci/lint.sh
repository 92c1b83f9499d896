#!/usr/bin/env bash
# Style, types and the layers of imports.
. "$(dirname "$0")/common.sh"

run() { uv run --group lint --group test "$@"; }

run ruff check
run ruff format --check
git ls-files -z '*.pyx' '*.pxd' | xargs -0 uv run --group lint cython-lint
run mypy
run lint-imports
