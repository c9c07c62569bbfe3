"""The layouts. Each adds blocks of records to a rank's transactions."""
