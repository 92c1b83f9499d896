#!/usr/bin/env bash
# The tests that need real PySpark, in local mode and through Spark Connect. None may skip.
. "$(dirname "$0")/common.sh"

need java default-jre-headless
uv run --extra spark --group test --with grpcio-status --with zstandard \
    pytest -m engine --ignore tests/test_flink.py | tee "$scratch/log"
if grep -i "^SKIPPED.*spark" "$scratch/log"; then
    echo "Install here what these need." >&2
    exit 1
fi
