"""The majority attack, at a size that the user names."""

from spurious.lab.majority.analyst import majority as majority_scenario
from spurious.lab.majority.bounds import expected_gap
from spurious.lab.referee.setup import Entry, Request, Setup, last_gap, require_room


def majority(request: Request, *, control: bool = False) -> Setup:
    """T coin queries, then a vote. In the control the vote ignores the answers."""
    rows, coins = request.rows, request.rounds
    require_room(rows * coins, "rows × rounds")
    expected = 0.0 if control else expected_gap(rows, coins)
    remark = f"Against the sample mean, the signed gap's expectation is exactly {expected:.3g}."
    return Setup(
        lambda seed: majority_scenario(
            coins, adaptive=not control, failure_prob=request.failure_prob
        ),
        rows,
        queries=coins + 1,
        tolerance=request.tolerance or 0.1,
        notes=lambda games: last_gap(games, coins + 1, remark),
        bites_from=coins + 1,
    )


ATTACKS = {"majority": Entry(majority, rows=1001, rounds=101)}
