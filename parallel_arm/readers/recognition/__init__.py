"""Tell from a table's first rows what its header and its layout are, or ask the user."""
