"""The layouts, one a module. Each adds blocks of records to a rank's transactions."""
