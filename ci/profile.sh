#!/usr/bin/env bash
# Profiles the compiled code by function and by line. Arguments go to Python.
. "$(dirname "$0")/common.sh"

need perf linux-perf
[ $# -gt 0 ] || set -- -c "
import numpy as np
from isoforest import IsolationForest

X = np.random.default_rng(0).normal(size=(1_000_000, 10))
forest = IsolationForest(random_state=0).fit(X)
for _ in range(30):
    forest.anomaly_score(X)
"

folder=$root/build/profile
uv sync --quiet --inexact --no-install-project --extra cli
ISOFOREST_BUILD=profile uv pip install --quiet --reinstall --no-deps --target "$folder/site" .
PYTHONPATH=$folder/site perf record -g -o "$folder/perf.data" .venv/bin/python "$@"

# The busiest rows, as shares of the time spent in this package's extensions.
extensions=$(cd "$folder/site/isoforest" && printf '%s,' *.so)
report() {
    perf report -i "$folder/perf.data" --stdio --quiet --no-children --call-graph none \
        --dsos "${extensions%,}" --percentage relative --sort "$1" | awk 'NF && ++n <= 12'
}
echo "By function:"
report symbol
echo "By line:"
report symbol,srcline | tee "$scratch/lines"
grep -qE '\.(c|h):[1-9]' "$scratch/lines" || { echo "The profile has no source lines." >&2; exit 1; }
