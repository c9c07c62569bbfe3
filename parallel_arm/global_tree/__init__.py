"""The finished tree, in chunks that are spread over the ranks, and its index."""
