"""Regroup what the ranks hold, in bounded memory: by hash or in sorted order.

Whatever is shuffled travels as `tuples`. Each rank keeps its own in runs, which may spill, and cuts
every run into the same `buckets`. In each round, a rank is sent one bucket. `by_hash` and
`sample_sort` are the two ways to choose the buckets.
"""
