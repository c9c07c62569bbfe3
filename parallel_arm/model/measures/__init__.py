"""The measures of interest. All that the package knows of one is its entry in `MEASURES`.

The options need their names before NumPy may be imported, so formulas import what they use.
"""

from collections.abc import Callable
from typing import Any, NamedTuple


class Counts(NamedTuple):
    """For each rule, the transactions that hold it, its antecedent and its consequent, out of `n`.

    The first three are arrays of int64.
    """

    both: Any
    a: Any
    c: Any
    n: int

    def take(self, which: Any) -> "Counts":
        return Counts(self.both[which], self.a[which], self.c[which], self.n)

    @property
    def excess(self) -> Any:
        """`n` times the amount by which `both` exceeds what independence would give."""
        return self.both * self.n - self.a * self.c


class Measure(NamedTuple):
    formula: Callable[[Counts], Any]
    """Gives an array of reals, in which none is NaN if the counts that it `needs` are above 0."""
    needs: tuple[str, ...] = ("a", "c")
    """In other data, a rule's side may never occur. Without these, the measure is undefined."""
    is_unbounded: bool = False
    """Whether it may be infinite."""
    reversed: Callable[[Counts], Any] | None = None
    """If less of the measure is better: a form of it in which more is."""
    least_count: Callable[[Counts], Any] | None = None
    """Gives the least count with which a rule could rank as high as each of some, if there is one.

    The best rules by the measure can then be found with no support.
    """
    spellings: tuple[str, ...] = ()
    """Other names that options take for it."""
    cell_format: str = "0.00"
    """How a workbook shows it."""

    def merit(self, counts: Counts) -> Any:
        """Return numbers that are higher for the better rules."""
        return (self.reversed or self.formula)(counts)

    def or_nan(self, counts: Counts) -> Any:
        """Return the measure, with NaN where it is undefined."""
        import numpy as np

        is_defined, values = np.ones(counts.a.size, bool), np.full(counts.a.size, np.nan)
        for name in self.needs:
            is_defined &= getattr(counts, name) > 0
        values[is_defined] = self.formula(counts.take(is_defined))
        return values


def _ratio(top: Any, bottom: Any, undefined: Any) -> Any:
    import numpy as np

    return np.divide(top, bottom, out=np.full(top.size, undefined), where=bottom != 0)


def _count_for_leverage(k: Counts) -> Any:
    """A rule with count b has a leverage of at most b(n - b) / n²."""
    import numpy as np

    n, excess = k.n, np.maximum(k.excess, 1)
    root = (n - np.sqrt(np.maximum(n * n - 4 * excess, 0))) / 2
    least = np.maximum(root.astype(np.int64) - 1, 1)
    for _ in range(3):
        least += least * (n - least) < excess
    return np.minimum(least, k.both)


def _conviction(k: Counts) -> Any:
    return _ratio(k.a * (k.n - k.c), k.n * (k.a - k.both), float("inf"))


def _zhang(k: Counts) -> Any:
    return _ratio(k.excess, (k.both * (k.n - k.a)).clip(min=k.a * (k.c - k.both)), 0.0)


def _cosine(k: Counts) -> Any:
    import numpy as np

    return k.both / np.sqrt(k.a * k.c)


def _odds_ratio(k: Counts) -> Any:
    import numpy as np

    agree, differ = k.both * (k.n - k.a - k.c + k.both), (k.a - k.both) * (k.c - k.both)
    return _ratio(agree, differ, np.where(agree, np.inf, 1.0))


def _chi_squared(k: Counts) -> Any:
    margins = (k.a * (k.n - k.a)).astype(float) * (k.c * (k.n - k.c))
    return _ratio(k.n * k.excess.astype(float) ** 2, margins, 0.0)


def _fisher_p(k: Counts) -> Any:
    from parallel_arm.model.measures.fisher import fisher_p

    return fisher_p(*k)


def _fisher_merit(k: Counts) -> Any:
    from parallel_arm.model.measures.fisher import log_fisher_p

    return -log_fisher_p(*k)


P_VALUE_FORMAT = "[<0.001]0.0E+00;0.000"

MEASURES = {
    "support": Measure(
        lambda k: k.both / k.n, needs=(), least_count=lambda k: k.both, cell_format="0.00%"
    ),
    "confidence": Measure(lambda k: k.both / k.a, needs=("a",), cell_format="0.00%"),
    "lift": Measure(lambda k: k.both * k.n / (k.a * k.c)),
    "leverage": Measure(
        lambda k: k.excess / k.n**2, needs=(), least_count=_count_for_leverage, cell_format="0.0000"
    ),
    "conviction": Measure(_conviction, is_unbounded=True),
    "zhang": Measure(_zhang, spellings=("zhangs_metric",)),
    "jaccard": Measure(lambda k: k.both / (k.a + k.c - k.both)),
    "cosine": Measure(_cosine),
    "kulczynski": Measure(lambda k: (k.both / k.a + k.both / k.c) / 2),
    "certainty": Measure(lambda k: _ratio(k.excess, k.a * (k.n - k.c), 0.0)),
    "imbalance": Measure(
        lambda k: abs(k.a - k.c) / (k.a + k.c - k.both), spellings=("imbalance_ratio",)
    ),
    "odds_ratio": Measure(_odds_ratio, is_unbounded=True),
    "chi_squared": Measure(_chi_squared, spellings=("chi2",)),
    "fisher_p": Measure(
        _fisher_p, reversed=_fisher_merit, spellings=("fisher",), cell_format=P_VALUE_FORMAT
    ),
}
"""In the order of their columns."""
STANDARD_MEASURES = ("support", "confidence", "lift")
"""Every result has these."""
RANKINGS = {**MEASURES, "count": Measure(lambda k: k.both, needs=(), least_count=lambda k: k.both)}
"""What rules can be sorted by."""
