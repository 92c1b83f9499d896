#!/usr/bin/env bash
# The tests, Spark's too, on the lowest version of each dependency and extra that is allowed.
# Arguments go to pytest.
. "$(dirname "$0")/common.sh"

need java default-jre-headless
uv venv --quiet "$scratch/venv"
export VIRTUAL_ENV=$scratch/venv
uv pip compile --quiet --no-header --no-annotate --no-deps --all-extras --resolution lowest-direct \
    pyproject.toml | tee "$scratch/lowest.txt"
uv pip install --quiet -r "$scratch/lowest.txt" --group test --editable .

"$VIRTUAL_ENV/bin/pytest" -n auto "$@"
"$VIRTUAL_ENV/bin/pytest" -m engine --ignore tests/test_flink.py "$@"
