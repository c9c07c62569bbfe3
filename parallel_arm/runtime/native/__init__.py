"""The kernels' machine code: the CPU levels that it is made for, its loader and its builder."""
