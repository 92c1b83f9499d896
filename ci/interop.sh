#!/usr/bin/env bash
# The tests that skip themselves when another library or PostgreSQL is missing. Here none may.
. "$(dirname "$0")/common.sh"

# The tests start servers of their own, so Debian must not make one.
if ! compgen -G '/usr/lib/postgresql/*/bin/initdb' >/dev/null; then
    mkdir -p /etc/postgresql-common/createcluster.d
    echo "create_main_cluster = false" >/etc/postgresql-common/createcluster.d/none.conf
    apt_install postgresql
fi
PATH=$(printf '%s:' /usr/lib/postgresql/*/bin)$PATH

mapfile -t files < <(grep -rlE --include 'test_*.py' 'importorskip|initdb|postgres' tests)
uv run --group test --group interop pytest -n auto "${files[@]}" | tee "$scratch/log"
if grep -iE "^SKIPPED.*(could not import|postgres)" "$scratch/log"; then
    echo "Install what these need here, or in the interop group of pyproject.toml." >&2
    exit 1
fi

echo "--- The oldest onnxruntime that the export supports"
uv run --group test --with "onnxruntime==1.21.*" sh -ec '
    python -c "import onnxruntime as r; assert r.__version__.startswith(\"1.21.\")"
    python -m pytest tests/model/test_export_onnx.py'
