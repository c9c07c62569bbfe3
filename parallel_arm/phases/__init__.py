"""The steps of a run, which `pipeline` takes in order. Every rank takes each of them.

`first_pass` and `search` find the tree. `itemsets` and `rules` turn it into results, which `sinks`
receive, and `delivery` holds the files and the record.
"""
