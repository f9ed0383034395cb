"""``python -m symrec``."""

import sys

from symrec.cli import run_process

if __name__ == "__main__":
    sys.exit(run_process())
