#!/usr/bin/env bash
# The Flink example on a local cluster. PyFlink holds NumPy back, so it has its own environment.
. "$(dirname "$0")/common.sh"

need java default-jre-headless
need ip iproute2
uv venv --quiet "$scratch/venv"
uv pip install --quiet --python "$scratch/venv" . "apache-flink~=2.3.0" hypothesis pytest
"$scratch/venv/bin/python" -m pytest -m engine tests/test_flink.py
