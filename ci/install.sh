#!/usr/bin/env bash
# Installs from the sdist, a wheel and a git URL, and runs each outside the checkout.
. "$(dirname "$0")/common.sh"

need qemu-x86_64-static qemu-user-static
need valgrind valgrind
uv build --quiet --sdist --out-dir "$scratch"
cd "$scratch"

echo "--- pip builds the sdist into a portable abi3 wheel"
uv venv --quiet --seed oldest
oldest/bin/pip wheel --quiet --no-deps --wheel-dir built ./*.tar.gz
wheel_tool auditwheel repair --plat manylinux_2_17_x86_64 built/*.whl
wheel_tool abi3audit --strict --summary wheelhouse/*.whl

echo "--- The wheel, with the oldest core dependencies allowed"
uv pip install --python oldest --resolution lowest-direct -r "$root/pyproject.toml" wheelhouse/*.whl
oldest/bin/python "$root/ci/check_install.py"
oldest/bin/isoforest --help 2>log || true
grep -F 'pip install ".[cli]"' log

echo "--- A git URL, with the command line"
uv venv --quiet from-git
uv pip install --quiet --python from-git "isoforest[cli] @ git+file://$root"
from-git/bin/isoforest detect "$root/examples/orders.csv" --top 3 --report report.html

# The reference BLAS runs on any processor, which the emulated ones below need.
echo "--- The same wheel on a later Python"
conda_env python3.14 python=3.14 narwhals pandas scikit-learn "libblas=*=*netlib"
later=$tools/python3.14/bin/python
uv pip install --quiet --python "$later" --no-deps --target later wheelhouse/*.whl
uv pip install --quiet --python "$later" --no-deps --target tables pyarrow duckdb
export PYTHONPATH=$scratch/later
PYTHONPATH=$PYTHONPATH:$scratch/tables "$later" "$root/ci/check_install.py"

echo "--- The same scores on processors without AVX-512, and without AVX"
"$later" "$root/ci/same_scores.py" record .
# Valgrind's processor stops at AVX2. qemu 7.2 gets some AVX2 code wrong, NumPy's argsort included.
valgrind --quiet --tool=none "$later" "$root/ci/same_scores.py" compare . avx2
qemu-x86_64-static -cpu Nehalem "$later" "$root/ci/same_scores.py" compare . portable
