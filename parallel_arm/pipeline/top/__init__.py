"""`--top K`: the threshold that K itemsets reach, and the sets that win."""
