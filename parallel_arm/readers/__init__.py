"""Turn each rank's share of the input into transactions.

A container (text, Parquet, JSONL, memory) yields blocks of `Records`. A layout (baskets, long,
one-hot, table) says which of their cells are items.
"""
