"""`parallel-arm recommend RULES`: suggest items for one basket, or for files of them."""

import argparse
from typing import TYPE_CHECKING

from parallel_arm.cli.arguments import (
    Parser,
    add_inputs,
    add_options,
    add_reading_and_running,
    options_of,
)
from parallel_arm.cli.runner import Action, imports_done
from parallel_arm.errors import InputError, suggest
from parallel_arm.model.options import RECOMMEND_OPTIONS, Options, flag
from parallel_arm.model.options.file_names import RESULT_EXTENSIONS, check_table_name
from parallel_arm.model.options.parsing import label_of

if TYPE_CHECKING:
    from parallel_arm.runtime.comm import Comm


def parser() -> Parser:
    parser = Parser("recommend", "Suggest items that a basket lacks, each with its best rule.")
    parser.add_argument("file", metavar="RULES", help="a file that --rules wrote")
    parser.add_argument("basket", nargs="*", metavar="ITEM", help="the items in one basket")
    texts = {"top": "at most N items", "sort_by": "what ranks the items (default confidence)"}
    add_options(parser, texts, **texts)
    group = parser.add_argument_group("many baskets")
    add_inputs(group, "--baskets", action="extend")
    group.add_argument(
        "--out", metavar="FILE", help=f"a file that ends in {RESULT_EXTENSIONS}; or -"
    )
    add_options(group, ["stats"])
    add_reading_and_running(parser, RECOMMEND_OPTIONS)
    return parser


def prepare(parsed: argparse.Namespace) -> Action:
    options = options_of(parsed)
    if bool(parsed.basket) == bool(parsed.baskets):
        raise InputError("give either the items of one basket, or --baskets INPUT and --out FILE.")
    if parsed.basket:
        for name in [
            *(n for n in ("out", "ranks") if vars(parsed)[n] is not None),
            *options.keywords(),
        ]:
            if name not in ("top", "sort_by"):
                raise InputError(f"{flag(name)} belongs to --baskets.")
        return lambda comm: _for_one(comm, parsed, options) if comm.is_root else None
    if not parsed.out:
        raise InputError("--baskets needs --out FILE. For standard output, write --out -.")
    check_table_name("--out", parsed.out)
    return lambda comm: _for_many(comm, parsed, options)


def _for_one(comm: "Comm", parsed: argparse.Namespace, options: Options) -> None:
    import pyarrow as pa

    from parallel_arm import log
    from parallel_arm.apply.rule_bins import may_have_bin
    from parallel_arm.apply.rule_parts import RuleParts, labels_in
    from parallel_arm.apply.suggester import Suggester
    from parallel_arm.cli.summary import rule_table
    from parallel_arm.cli.terminal import Terminal
    from parallel_arm.results.selection import lie_within
    from parallel_arm.runtime.comm import Comm
    from parallel_arm.writers.about import history

    terminal, rules, query = Terminal(comm), RuleParts(Comm(), parsed.file), options.query
    basket, applying, transactions = rules.labels_of(parsed.basket), [], None
    for part in rules:  # to index all would take far longer
        held = [x for x in labels_in(part.table, ["antecedent"]) if label_of(x) in basket]
        applying.append(part.table.filter(lie_within(part.table["antecedent"], held)))
        transactions = transactions or part.transactions
    # With the first rule, a measure that the file lacks is always refused.
    table = pa.concat_tables([rules.head.table, *applying])
    suggester = Suggester(table, transactions, query.ranking)
    known = set(suggester.rules.labels)
    known = known if known.issuperset(basket) else rules.labels
    # A real basket holds items that are in no rule, so only a likely slip is an error.
    for item in (item for item in basket if item not in known):
        is_slip = not (item.isdigit() or may_have_bin(item)) and suggest(
            item, sorted(known), cutoff=0.75
        )
        if known and (is_slip or known.isdisjoint(basket)):
            raise InputError(
                f"no rule in {parsed.file} has the item {item!r}.{suggest(item, sorted(known))}"
            )
        log.warning(f"no rule has the item {item!r}")

    log.info(f"rules from {history(rules.origin)}")
    if found := suggester.for_basket(basket, query.top):
        terminal.say_all(rule_table(found, [query.ranking, "confidence", "count", "lift"]))
    else:
        log.warning("no rule suggests anything new for this basket")


def _for_many(comm: "Comm", parsed: argparse.Namespace, options: Options) -> None:
    from parallel_arm.apply.application import Request
    from parallel_arm.apply.recommending import recommend_all
    from parallel_arm.cli.summary import applied_overview
    from parallel_arm.cli.terminal import Terminal
    from parallel_arm.readers.inputs import Files

    terminal = Terminal(comm, [parsed.out, options.outputs.stats])
    imports_done()
    with terminal.progress:
        request = Request(
            Files(parsed.baskets), options, parsed.out, False, terminal.progress.update
        )
        stats = recommend_all(comm, parsed.file, request).stats
    unknown = "{unknown_items:,} item(s) in no rule, passed over {unknown_elements:,} time(s)"
    results = {
        "Rules:": f"{stats['rules']:,} from {parsed.file}",
        "Unknown:": unknown.format(**stats["input"]) * bool(stats["input"]["unknown_items"]),
        "Suggested:": "{recommendations:,} item(s), for {served:,} basket(s)".format(**stats),
    }
    terminal.say_all(applied_overview(stats, results))
