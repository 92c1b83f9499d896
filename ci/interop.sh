#!/usr/bin/env bash
# The tests that skip themselves when another library is missing. Here none may.
. "$(dirname "$0")/common.sh"

mapfile -t files < <(grep -rl --include 'test_*.py' importorskip tests)
uv run --group test --group interop pytest -n auto "${files[@]}" | tee "$scratch/log"
if grep "could not import" "$scratch/log"; then
    echo "Add these libraries to the interop group in pyproject.toml." >&2
    exit 1
fi
