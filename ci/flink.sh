#!/usr/bin/env bash
# The Flink example on a local cluster. PyFlink holds PyArrow back, so the job has an environment
# of its own, with none of this package's dependencies: scoring needs only NumPy.
. "$(dirname "$0")/common.sh"

need java default-jre-headless
uv venv --quiet "$scratch/venv"
uv pip install --quiet --python "$scratch/venv" "apache-flink~=2.3.0"
uv pip install --quiet --python "$scratch/venv" --no-deps .
FLINK_PYTHON=$scratch/venv/bin/python \
    uv run --group test --with psutil pytest -m engine tests/test_flink.py
