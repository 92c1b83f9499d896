#!/usr/bin/env bash
# The tests of compiled code under AddressSanitizer and UBSan. Arguments go to pytest.
. "$(dirname "$0")/common.sh"

uv sync --quiet --inexact --group test
ISOFOREST_BUILD=sanitize uv pip install --no-deps --target "$scratch" .

# Python itself is not instrumented, so the runtime is preloaded; it looks for libstdc++ at start.
# Python frees little at exit, so leaks are not reported.
sanitized() {
    LD_PRELOAD="$(gcc -print-file-name=libasan.so) $(gcc -print-file-name=libstdc++.so)" \
        ASAN_OPTIONS=detect_leaks=0:allocator_may_return_null=1 UBSAN_OPTIONS=print_stacktrace=1 \
        PYTHONMALLOC=malloc PYTHONPATH=$scratch .venv/bin/python "$@"
}

# An array that claims more rows than it has must be caught, or the run below proves nothing.
sanitized - 2>"$scratch/log" <<'END' || true
import numpy as np
from isoforest import IsolationForest

X = np.random.default_rng(0).normal(size=(300, 4))
IsolationForest().fit(X).anomaly_score(np.lib.stride_tricks.as_strided(X, (301, 4)))
END
grep "SUMMARY: AddressSanitizer: heap-buffer-overflow.*isoforest" "$scratch/log" ||
    { cat "$scratch/log"; echo "The sanitizer missed a deliberate overflow." >&2; exit 1; }

# The default capture would swallow a sanitizer's report.
sanitized -m pytest -m "native and not engine" -n auto --capture sys "$@"
