#!/usr/bin/env bash
# The tests that need real PySpark, in local mode.
. "$(dirname "$0")/common.sh"

need java default-jre-headless
uv run --extra spark --group test pytest -m engine --ignore tests/test_flink.py
