"""Tables in files, as typed tables of DuckDB."""
