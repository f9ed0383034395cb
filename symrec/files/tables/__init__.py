"""Tables on disk: text files, workbooks and Parquet."""
