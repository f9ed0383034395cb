"""Model files and tables."""

lazy from symrec.files.models.model_file import load, save
lazy from symrec.files.tables.reader import read_table

__all__ = ["load", "read_table", "save"]
