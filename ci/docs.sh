#!/usr/bin/env bash
# The documentation site. A broken link fails it.
. "$(dirname "$0")/common.sh"

uv run --only-group docs mkdocs build --strict --site-dir "$scratch/site"
