#!/usr/bin/env bash
# The report in a real browser.
. "$(dirname "$0")/common.sh"

need chromium chromium
uv run --group browser pytest -m browser
