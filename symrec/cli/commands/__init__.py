"""One module per command, imported only when the command runs.

The first line of a module's docstring is the command's summary. The module defines a function ``command`` with Typer
annotations or, for a command with subcommands, a Typer ``app``.
"""
