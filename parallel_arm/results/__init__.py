"""Read result files back, in any format, and select among saved results."""
