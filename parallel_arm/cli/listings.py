"""What `--show` prints in full."""

import numpy as np

from parallel_arm.model.options import Query
from parallel_arm.model.transactions import Rows, Transactions
from parallel_arm.pipeline.output.outcome import Outcome
from parallel_arm.runtime.comm import Comm
from parallel_arm.runtime.kernels import U8
from parallel_arm.ttree.listing.itemsets import Part
from parallel_arm.ttree.listing.result_counter import ANY_LENGTH
from parallel_arm.writers.formats import text_label
from parallel_arm.writers.outline import write_outline
from parallel_arm.writers.text import ItemsetText, RuleText, Write


def write_data(comm: Comm, transactions: Transactions, write: Write) -> None:
    """Write the transactions on rank 0, a block at a time and rank by rank. This is collective."""
    import pyarrow as pa
    import pyarrow.compute as pc

    labels = pa.array(map(text_label, transactions.vocabulary.labels().decoded()), pa.string())

    def format_rows(rows: Rows) -> U8:
        lines = pc.binary_join(pa.ListArray.from_arrays(rows.offsets, labels.take(rows.items)), " ")
        text = pc.binary_join(pa.ListArray.from_arrays([0, len(lines)], lines), "\n")[0]
        return np.frombuffer(text.as_buffer().to_pybytes() + b"\n", np.uint8)

    for text in comm.relay(
        map(format_rows, transactions.rows), len(transactions.rows.blocks), np.uint8
    ):
        write(text)


def write_tree(outcome: Outcome, query: Query, write: Write) -> None:
    write_outline(outcome.tree, outcome.items, write)


def write_itemsets(outcome: Outcome, query: Query, write: Write) -> None:
    text = ItemsetText("text", outcome.items, ANY_LENGTH, write)
    for batch in outcome.itemsets:
        text.add(Part(batch.as_chunk(), 0, batch.size))


def write_rules(outcome: Outcome, query: Query, write: Write) -> None:
    if outcome.rule_summary:
        RuleText("text", outcome.items, query, write).add(outcome.rule_summary.best)
