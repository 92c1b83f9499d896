#!/usr/bin/env bash
# The README's commands.
. "$(dirname "$0")/common.sh"

uv run --extra cli isoforest detect examples/orders.csv --top 5
uv run --group test pytest -n auto --durations 10
