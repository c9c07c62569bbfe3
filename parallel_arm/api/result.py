"""What `mine()` returns."""

import html
import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import pyarrow as pa

from parallel_arm.api import frames
from parallel_arm.api.calls import Names, Path, Proportion, agreed, joining
from parallel_arm.errors import InputError, suggest
from parallel_arm.model.options import OPTIONS, RECOMMEND_OPTIONS, SCORE_OPTIONS, Options
from parallel_arm.model.options.file_names import check_table_name
from parallel_arm.model.options.parsing import choice, label_of
from parallel_arm.model.spelling import folded, one_line
from parallel_arm.pipeline.output.outcome import Outcome
from parallel_arm.results import loading, selection
from parallel_arm.results.rule_tables import best_first, rows_at
from parallel_arm.results.saved import Saved, load
from parallel_arm.runtime.comm import Comm
from parallel_arm.runtime.whole_file import Stamp
from parallel_arm.writers.about import data_name, what_was_mined
from parallel_arm.writers.labels import Labels
from parallel_arm.writers.schemas import ItemsetSchema, RuleSchema

Loader = Callable[[], pa.Table]

_SHOWN_RULES = 10
_NO_MATHEMATICS = 'class="tex2jax_ignore mathjax_ignore"'


class Result:
    """Frequent itemsets and rules. Each table is built when it is first read."""

    __module__ = "parallel_arm"  # which a pickle names, wherever the class may move

    def __init__(
        self,
        stats: dict[str, Any],
        itemsets: Loader,
        rules: Loader,
        labels: Callable[[], list[str]],
    ) -> None:
        self.stats = stats
        """The run's record, as `--stats` writes it."""
        self._itemsets, self._rules, self._labels = itemsets, rules, labels
        self._suggesters: dict[str, Any] = {}

    @classmethod
    def of(cls, outcome: Outcome, options: Options) -> "Result":
        labels = Labels(outcome.items.labels)
        itemsets = partial(ItemsetSchema(outcome.items, labels).table, outcome.itemsets)
        rules = partial(RuleSchema(outcome.items, options.query, labels).table, outcome.rules)
        return cls.of_parts(
            outcome.stats, itemsets, rules, outcome.labels.decoded, options, outcome.stamps
        )

    @classmethod
    def of_parts(
        cls,
        stats: dict[str, Any],
        itemsets: Loader,
        rules: Loader,
        labels: Callable[[], list[str]],
        options: Options,
        stamps: dict[str, Any],
    ) -> "Result":
        """Results that went to a file are read back from there."""

        def source(name: str, in_memory: Loader) -> Loader:
            if not (path := getattr(options.outputs, name)):
                return in_memory
            return _Written(os.path.abspath(path), stamps[name], in_memory)

        return cls(stats, source("itemsets", itemsets), source("rules", rules), labels)

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle holds the tables themselves, as far as they were kept anywhere."""

        def whole(name: str, source: Loader) -> Loader:
            if isinstance(source, _Written) and not source.stamp:
                return _Written(source.path, None, partial(pa.table, {}))
            return partial(pa.concat_tables, [getattr(self, name)])

        tables = whole("itemsets", self._itemsets), whole("rules", self._rules)
        return Result, (self.stats, *tables, partial(list, self._known))

    @cached_property
    def itemsets(self) -> pa.Table:
        """The columns `items`, `count` and `support`."""
        return self._itemsets()

    @cached_property
    def rules(self) -> pa.Table:
        """The columns `antecedent`, `consequent`, the three counts, and the measures."""
        return self._rules()

    @classmethod
    def load(cls, *paths: Path) -> "Result":
        """Read a file of rules, a file of itemsets, or one of each from the same run."""
        stats, tables = loading.load_run([os.fspath(path) for path in paths])
        return cls._holding(stats, *tables)

    @classmethod
    def _holding(
        cls, stats: dict[str, Any], itemsets: pa.Table, rules: pa.Table,
        labels: Callable[[], list[str]] = list,
    ) -> "Result":  # fmt: skip
        return cls(stats, lambda: itemsets, lambda: rules, labels)

    def filter(
        self,
        *,
        support: Proportion | None = None,
        min_count: int | None = None,
        confidence: Proportion | None = None,
        min_lift: Proportion | None = None,
        min_length: int | None = None,
        max_length: int | None = None,
        max_antecedent: int | None = None,
        max_consequent: int | None = None,
        containing: Names | None = None,
        antecedent_has: Names | None = None,
        consequent_has: Names | None = None,
    ) -> "Result":
        """Return the itemsets and rules that pass stricter options than they were mined with.

        `antecedent_has` and `consequent_has` name items that the side must all hold. A bound that
        is looser than the run's raises `InputError`, since results would be missing.
        """
        given = {k: v for k, v in locals().items() if k in OPTIONS and v is not None}
        query = Options.of(**given).query._replace(containing=self._items(containing))
        sides = {
            "antecedent": self._items(antecedent_has),
            "consequent": self._items(consequent_has),
        }
        selected = selection.narrowed(self.stats, self.itemsets, self.rules, query, given, sides)
        return self._holding(*selected, self._labels)

    def score(
        self, baskets: Any, *, comm: Any = None, progress: bool = False, **options: Any
    ) -> "Result":
        """Count the rules in other data, which is given and read as for `mine()`.

        Every rule comes out, in its order, with the usual fields from the new data and with
        `old_count`, `old_confidence`, `old_lift` and `change_p`. An undefined measure is null.
        """
        from parallel_arm.apply.application import Request
        from parallel_arm.apply.scoring import score

        with joining(comm, progress) as (everyone, show):
            source, checked = agreed(everyone, baskets, options, SCORE_OPTIONS, **self._identity())
            check_table_name("rules", (path := checked.outputs.rules) or "")
            done, empty = score(everyone, self._saved(), Request(source, checked, path, True, show))
        rules = (
            _Written(os.path.abspath(path), done.stamp, lambda: empty)
            if path
            else lambda: done.table
        )
        return Result(done.stats, loading.no_itemsets, rules, list)

    def recommend(
        self, basket: Iterable[Any], top: int | None = None, sort_by: str = "confidence"
    ) -> pa.Table:
        """Return the items that the rules suggest for a basket, the best first.

        Each `item` comes once, with its best rule, and none is in the basket already. Items that
        no rule has are passed over.
        """
        from parallel_arm.apply.suggester import Suggester

        if isinstance(basket, str):
            raise InputError(f"a basket is a list of items, such as [{basket!r}].")
        query, labels = Options.of(top=top, sort_by=sort_by).query, self._parts.labels_of(basket)
        if (measure := query.ranking) not in self._suggesters:
            self._suggesters[measure] = Suggester(self.rules, self.stats["transactions"], measure)
        return self._suggesters[measure].for_basket(labels, query.top)

    def recommend_all(
        self, baskets: Any, top: int | None = None, sort_by: str = "confidence", *,
        out: Path | None = None, comm: Any = None, progress: bool = False, **options: Any,
    ) -> pa.Table | None:  # fmt: skip
        """Do `recommend` for every basket of some data, which is given and read as for `mine()`.

        Each row also has the `basket`, as its key or its number from 1, and the item's `rank`.
        With `out`, the rows go to that file, and nothing is returned.
        """
        from parallel_arm.apply.application import Request
        from parallel_arm.apply.recommending import recommend_all, with_types

        path = None if out is None else os.fspath(out)
        options = {**options, "top": top, "sort_by": sort_by}
        with joining(comm, progress) as (everyone, show):
            source, checked = agreed(
                everyone, baskets, options, RECOMMEND_OPTIONS, out=path, **self._identity()
            )
            check_table_name("out", path or "")
            request = Request(source, checked, path, True, show)
            done = recommend_all(everyone, self._saved(), request)
        return None if path else with_types(done, request)

    def to_pandas(self, kind: str | None = None) -> Any:
        """Return the `rules` or the `itemsets` as a pandas frame, with tuples for sets of items.

        The default is the rules, unless none were to be made.
        """
        default = "itemsets" if self.stats["query"].get("no_rules") else "rules"
        return frames.to_pandas(
            getattr(self, choice(("rules", "itemsets"), kind or default, "kind"))
        )

    def to_mlxtend(self) -> tuple[Any, Any]:
        """Return pandas frames like those of mlxtend's `fpgrowth` and `association_rules`."""
        return frames.to_mlxtend(self.itemsets, self.rules, self.stats["transactions"])

    def report(self, path: str | os.PathLike[str], sort_by: str | None = None) -> None:
        """Write the rules and itemsets as one HTML page, as `parallel-arm report` does."""
        from parallel_arm.report import write_report

        tables = {} if self.stats["query"].get("no_rules") else {"rules": self.rules}
        # Itemsets that went to a file may be too many for memory.
        if not tables or (not isinstance(self._itemsets, _Written) and self.itemsets.num_rows):
            tables["itemsets"] = self.itemsets
        results = {kind: Saved(table, self.stats) for kind, table in tables.items()}
        write_report(os.fspath(path), results, sort_by)

    @cached_property
    def _parts(self) -> Any:
        from parallel_arm.apply.rule_parts import RuleParts

        return RuleParts(Comm(), self._saved())

    @cached_property
    def _known(self) -> dict[str, None]:
        """Every item of the data, or none if the result comes from a file."""
        return dict.fromkeys(self._labels())

    def _label(self, item: object) -> str:
        label, data = label_of(item), self.stats["input"]
        if not data.get("fold_case"):
            return label
        # Earlier releases recorded no options, and left folded letters apart.
        return folded(label) if "options" in data else label.casefold()

    def _items(self, names: Names | None) -> tuple[str, ...]:
        """Return the labels that a filter names. One that the data lacks is a slip."""
        labels = tuple(
            dict.fromkeys(map(self._label, Options.of(containing=names).query.containing))
        )
        for label in labels:
            if self._known and label not in self._known:
                raise InputError(f"the data has no item {label!r}.{suggest(label, self._known)}")
        return labels

    def _saved(self) -> Saved:
        if self.stats["query"].get("no_rules"):
            raise InputError("this result has only itemsets. Mine or load one with rules.")
        return Saved(self.rules, self.stats)

    def _identity(self) -> dict[str, Any]:
        """What tells this result from another, if ranks bring different ones."""
        return {"the rules": (self.rules.num_rows, self.stats["transactions"])}

    def __repr__(self) -> str:
        return f"<Result: {self._summary()}>"

    def _summary(self) -> str:
        stats = self.stats
        size = f"{stats['itemsets']:,} itemsets and {stats['rules']:,} rules"
        size = f"{stats['rules']:,} scored rules" if "scored" in stats else size
        size += f" from {stats['transactions']:,} transactions" if stats["transactions"] else ""
        size += f" of {name}" if (name := data_name(stats)) else ""
        size += f", at count {stats['min_count']:,}" if stats["min_count"] else ""
        remarks = [*filter(None, [stats.get("hint")]), *stats["input"].get("notes", [])]
        mined = [f"{heading}: {text}" for heading, text in what_was_mined(stats).items()]
        return one_line(". ".join([size, *mined, *(remark.rstrip(".") for remark in remarks)]))

    def _repr_html_(self) -> str:
        """Show the summary and the first few rules, or itemsets, in a notebook."""
        if self.stats["rules"]:
            measure = self.stats["query"].get("sort_by", "confidence")
            order = best_first(self.rules, self.stats["transactions"], measure, _SHOWN_RULES)
            table, title = rows_at(self.rules, order), f"The best rules, by {measure}"
        else:
            table, title = self.itemsets.slice(0, _SHOWN_RULES), "The first itemsets"

        def row(tag: str, cells: Iterable[Any]) -> str:
            return "".join(f"<{tag}>{html.escape(one_line(_cell(cell)))}</{tag}>" for cell in cells)

        rows = [row("th", table.column_names), *(row("td", r.values()) for r in table.to_pylist())]
        body = "</tr><tr>".join(rows)
        return (
            f"<p {_NO_MATHEMATICS}>{html.escape(self._summary())}. {html.escape(title)}:</p>"
            f"<table {_NO_MATHEMATICS}><tr>{body}</tr></table>"
        )


def _cell(value: Any) -> str:
    if isinstance(value, list):
        return ", ".join(map(str, value))
    if value is None:
        return ""
    return f"{value:.4g}" if isinstance(value, float) else str(value)


@dataclass
class _Written:
    """Results that went to a file."""

    path: str
    stamp: Sequence[int] | None
    empty: Loader

    def __call__(self) -> pa.Table:
        self._check()
        schema, table = self.empty().schema, load(self.path)
        self._check()
        if not table.num_rows:
            return schema.empty_table()
        return table.cast(pa.schema(schema.field(name) for name in table.column_names))

    def _check(self) -> None:
        if not self.stamp:
            raise InputError("these results went to a pipe or a device, and were not kept.")
        if not os.path.exists(self.path) or Stamp.of(self.path) != tuple(self.stamp):
            raise InputError(
                f"{self.path} was changed or removed after this result was written there. Give "
                "each run a file of its own, or read what is there now with parallel_arm.load."
            )
