"""What a run stands on: ranks, kernels, memory, files, signals and meters."""
