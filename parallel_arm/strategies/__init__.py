"""The parallel algorithms, one a module, made of `steps`.

Each one's `mine(job, rows)` grows the same tree.
"""
