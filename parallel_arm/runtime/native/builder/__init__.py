"""Build the kernels into shared libraries, with numba, LLVM and Zig's linker.

A wheel leaves this package out. `hatch_build.py` runs it at installation, and `checkout` does
after an edit.
"""
