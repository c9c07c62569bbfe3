"""Apply saved rules to other transactions: `scoring` counts them, `recommending` uses them."""
