"""From the tree to results: `delivery` sends `itemsets` and `rules`, in `rounds`, to sinks."""
