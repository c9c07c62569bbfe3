"""The T-tree: how it is stored, counted, grown and read. All of it is serial code.

Items are numbered by descending count, and the tree is reversed: a branch holds the itemsets
whose rarest item is the branch's own, and a node's children are its earlier siblings.
"""
