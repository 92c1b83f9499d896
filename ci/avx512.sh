#!/usr/bin/env bash
# Tests the AVX-512 kernels on a processor that lacks them, with their instructions as plain C.
. "$(dirname "$0")/common.sh"

uv sync --quiet --inexact --group test
if .venv/bin/python -c 'from isoforest._native._cpu import AVAILABLE as A; exit("avx512" not in A)'
then
    echo "This processor has AVX-512, so the other steps test it."
    exit
fi
[ -d /usr/include/simde ] || apt_install libsimde-dev

mkdir "$scratch/source"
git ls-files -z | xargs -0 cp --parents -t "$scratch/source"
include=$scratch/source/src/isoforest/include
cp ci/emulated/immintrin.h "$include"
sed -i -e 's/^\(#define ISF_TARGET_AVX[0-9]*\) .*/\1/' \
    -e 's/^static inline isf_level isf_cpu_level(void) {/& return ISF_AVX512;/' \
    "$include/isoforest/cpu.h"
sed -i 's/"-O3", "-g0"/"-O1", "-g0", "-Wno-psabi"/' "$scratch/source/setup.py"
uv pip install --quiet --no-deps --target "$scratch/site" "$scratch/source"

uv run python ci/same_scores.py record "$scratch"
export PYTHONPATH=$scratch/site
.venv/bin/python ci/same_scores.py compare "$scratch" avx512
.venv/bin/python -m pytest -n auto -m native -k "avx512 or test_kernels" "$@"
