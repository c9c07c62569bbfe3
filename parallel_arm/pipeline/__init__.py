"""The runs: `mining`, `preview` and `rules_again`.

Each takes its steps in order, on every rank. All begin and end with a `run.Run`.
"""
