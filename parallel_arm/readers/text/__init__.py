"""Text as a container: FIMI, SPMF, CSV and ARFF, and workbooks as if they were saved as CSV."""
