"""Print the table in docs/reference/monitor.md. Needs the `dev` and `heavy` extras."""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))

from training_runs import mlp, trees, trials

SETS = 100
LINE = (
    "{share:.0%} | {behind:.4f} | {best:.0f}; {from:.0f} to {to:.0f} | {regret:.4f} | "
    "{rise:.3f}; {alarm:.0%} | {wider:.2f} | {wrong:.0%} | {plain misses:.0%} |"
)

for table, run, rows in [
    ("HI", mlp, 8000),
    ("flights", mlp, 8000),
    ("HI", trees, 8000),
    ("flights", trees, 8000),
    ("HI", trees, 2000),
    ("HI", trees, 500),
]:
    means = trials(run(table), rows, SETS).mean()
    name = "MLP" if run is mlp else "LightGBM"
    print(f"| {table}, {name} | {rows:,} | {LINE.format_map(means)}", flush=True)
