"""Tables as people save them: CSV, TSV, Parquet and xlsx."""
