"""What can be done with finished results: load them, rank them, recommend, and report."""
