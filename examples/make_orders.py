"""Write orders.csv, the example table: 2,000 generated orders with seven planted errors."""

import runpy
from pathlib import Path

order_table = runpy.run_path(Path(__file__).parents[1] / "benchmarks" / "orders.py")["order_table"]

orders, planted = order_table(2000, n_errors=7)
orders.to_csv("orders.csv", index=False, lineterminator="\n")
for position, column in sorted(planted.items()):
    print(f"row {position + 1}: {column}")
