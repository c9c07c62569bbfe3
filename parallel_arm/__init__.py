"""Exact, MPI-parallel association rule mining."""

__version__ = "0.1.0"
