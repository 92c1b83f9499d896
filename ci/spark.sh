#!/usr/bin/env bash
# isoforest.spark on real PySpark, in local mode.
. "$(dirname "$0")/common.sh"

need java default-jre-headless
uv run --extra spark --group test pytest -m engine tests/test_spark.py
