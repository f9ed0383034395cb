"""Look up a command by name and invoke it with its arguments."""

import ast
import importlib
from pathlib import Path
from typing import Any

import typer
from typer.core import TyperGroup

import symrec
from symrec.core.errors import SymrecError, validate_choice

HELP_OPTIONS = ("-h", "--help")


def dispatch_command(tokens: list[str]) -> int:
    """Run the command line ``tokens`` and return the exit status."""
    command_files = {path.stem: path for path in sorted(Path(__file__).with_name("commands").glob("[!_]*.py"))}
    if tokens[:1] == ["--version"]:
        print(f"symrec {symrec.__version__}")
        return 0
    if not tokens or tokens[0] in HELP_OPTIONS:
        print(_format_overview(command_files))
        return 0
    name, *tokens = tokens
    validate_choice(name, command_files, "command")
    command = _load_command(name)
    try:
        with command.make_context(
            f"symrec {name}", _normalize_arguments(tokens, command), help_option_names=HELP_OPTIONS
        ) as context:
            command.invoke(context)
    except typer.Exit as exit_request:
        return exit_request.exit_code
    except typer.TyperException as error:
        raise SymrecError(f"{error.format_message()} See 'symrec {name} --help'.") from None
    return 0


def _format_overview(command_files: dict[str, Path]) -> str:
    lines = ["Usage: symrec COMMAND [ARGUMENTS]", "", "Exact decision rules, their errors and their derivations.", ""]
    for name, path in command_files.items():
        summary = ast.get_docstring(ast.parse(path.read_bytes())) or ""
        lines.append(f"  {name:<13}{summary.splitlines()[0]}")
    return "\n".join([*lines, "", "'symrec COMMAND --help' describes one command."])


def _load_command(name: str) -> Any:
    module = importlib.import_module(f"symrec.cli.commands.{name}")
    app = typer.Typer(add_completion=False, rich_markup_mode=None)
    if hasattr(module, "app"):
        app.add_typer(module.app, name=name)
        return typer.main.get_group(app).commands[name]
    app.command()(module.command)
    return typer.main.get_command(app)


def _normalize_arguments(tokens: list[str], command: Any) -> list[str]:
    """Rewrite ``tokens`` for Typer, which supports neither ``--priors 1/3 2/3`` nor an argument such as ``-3x``."""
    if not tokens:
        return ["--help"] if isinstance(command, TyperGroup) else []
    if isinstance(command, TyperGroup):
        if tokens[0] in HELP_OPTIONS:
            return tokens
        validate_choice(tokens[0], command.commands, "subcommand")
        return [tokens[0], *_normalize_arguments(tokens[1:], command.commands[tokens[0]])]
    options_by_name = {name: option for option in command.params for name in option.opts if name.startswith("-")}
    options: list[str] = []
    arguments: list[str] = []
    remaining_tokens = iter(tokens)
    multi_value_option = None
    for token in remaining_tokens:
        if token == "--":
            arguments.extend(remaining_tokens)
        elif token in options_by_name or token in HELP_OPTIONS or token.startswith("--"):
            name, has_value = token.partition("=")[:2]
            option = options_by_name.get(name)
            multi_value_option = name if option and option.multiple and option.nargs == 1 else None
            options.append(token)
            for _ in range(option.nargs if option and not (option.is_flag or option.count or has_value) else 0):
                if (value := next(remaining_tokens, None)) is None or value in options_by_name:
                    raise SymrecError(f"The option {token} needs a value.")
                options.append(value)
        elif multi_value_option:
            options += [multi_value_option, token]
        else:
            arguments.append(token)
    return [*options, "--", *arguments]
