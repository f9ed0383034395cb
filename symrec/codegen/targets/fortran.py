"""Fortran 2008, in free form, as one module."""

import itertools
import re
from collections.abc import Iterable, Iterator, Sequence
from textwrap import indent
from typing import ClassVar

import numpy as np

from symrec.codegen import syntax
from symrec.codegen.line_wrapping import MAX_LINE_WIDTH, wrap_items, wrap_rows
from symrec.codegen.operator_templates import (
    AND,
    COMPARISON,
    OPERATORS,
    POWER,
    CodeFragment,
    make_call_templates,
    make_logical_templates,
    make_power_templates,
)
from symrec.codegen.syntax import Element, Expression, Function, Table, Variable
from symrec.codegen.targets.base import Language

_MAX_STATEMENT_LINES = 200
"""The standard allows 256 lines in one statement."""
_MAX_NONRECURSIVE_VECTOR_SIZE = 4000
_NONFINITE_CONSTANTS = {
    "infinity": "real(dp), parameter :: infinity = transfer(9218868437227405312_int64, 1.0_dp)",
    "minus_infinity": "real(dp), parameter :: minus_infinity = transfer(-4503599627370496_int64, 1.0_dp)",
    "not_a_number": "real(dp), parameter :: not_a_number = transfer(9221120237041090560_int64, 1.0_dp)",
}


class Fortran(Language):
    title = "Fortran"
    suffix = ".f90"
    first_index = 1
    real_types: ClassVar = {"float64": "real(dp)"}
    reserved = """
        dp int64 real64 minus_infinity y unused transfer all any count size sum product real int kind len index mod sign
        scale range dim max min gamma acos asin acosh atanh hypot log10 floor fraction exponent epsilon huge tiny rank
        shape time second rand ran loc spread precision norm2 merge matmul dot_product maxval minval ceiling modulo
    """
    spellings: ClassVar = {
        **OPERATORS,
        # There is no expm1 or log1p, and floor gives an integer.
        **make_call_templates("@({0})", "abs exp log sqrt sin cos tan atan sinh cosh tanh asinh erf erfc"),
        **make_power_templates(CodeFragment("{0:8}**{1:8}", POWER)),
        "truncate": "aint({0})",
        "loggamma": "log_gamma({0})",
        "is_number": CodeFragment("{0:4} <= infinity", COMPARISON),
        "atan2": "atan2({0}, {1})",
        # Compilers warn of == between reals.
        "equal": "$_equal({0}, {1})",
        "not_equal": CodeFragment(".not. $_equal({0}, {1})", AND),
        **make_logical_templates(".and.", ".or."),
        "not": CodeFragment(".not. {0:8}", AND),
        "where": "merge({1}, {2}, {0})",
    }
    constants = "infinity", "not_a_number"
    indent = "  "
    comment_prefix = "!"
    continuation = " &"
    assignment_template = "{} = {}"
    compound_assignment_template = None
    block_templates: ClassVar = {"if": "if ({}) then", "while": "do while ({})"}
    loops = "do {i} = {first}, {last}", "do {i} = {first}, {last}, {step}"
    block_terminators: ClassVar = {"if": "end if", "while": "end do", "for": "end do"}
    unused_parameter_template = "associate (unused => {}); end associate"

    helpers: ClassVar = {
        "equal": """
            elemental logical function $_equal(a, b)
              real(dp), intent(in) :: a, b
              $_equal = a <= b .and. a >= b
            end function $_equal
        """
    }
    interface: ClassVar = {
        "classify": """
            ! The name of a decision, in UTF-8; empty if there is no such decision.
            pure function ${name}_names(decision) result(text)
              integer, intent(in) :: decision
              character(:), allocatable :: text
              text = ""
            $names
            end function ${name}_names

            ! The decision for one point.
            pure function ${name}_classify(x) result(decision)
              real(dp), intent(in) :: x($features)
              integer :: decision
              decision = $undecided
              if (all(abs(x) <= huge(x))) decision = $_decide(x)
            end function ${name}_classify

            ! The decision for each column of points($features, :). Any other shape is undecided.
            pure function ${name}_classify_batch(points) result(decisions)
              real(dp), intent(in) :: points(:, :)
              integer :: decisions(size(points, 2))
              integer :: i
              decisions = $undecided
              if (size(points, 1) /= $features) return
              do i = 1, size(points, 2)
                decisions(i) = ${name}_classify(points(:, i))
              end do
            end function ${name}_classify_batch
        """,
        "posteriors": """
            ! The probability of each class, given one point.
            pure function ${name}_posteriors(x) result(posteriors)
              real(dp), intent(in) :: x($features)
              real(dp) :: posteriors($classes)
              posteriors = not_a_number
              if (all(abs(x) <= huge(x))) posteriors = $_probabilities(x)
            end function ${name}_posteriors
        """,
        "self_test": """
            ! The number of test points that get the wrong decision. It should be 0.
            pure function ${name}_self_test() result(failures)
              integer :: failures
              integer :: decisions($tests)
              decisions = ${name}_classify_batch($test_points)
              failures = count(decisions /= $test_decisions)
            end function ${name}_self_test
        """,
    }

    def format_literal(self, digits: str) -> str:
        return f"{digits}_dp"

    def format_number(self, value: float) -> str:
        # A data statement accepts a named constant, but not a signed one.
        return "minus_infinity" if value == -np.inf else super().format_number(value)

    def string(self, text: str) -> str:
        segments = re.findall(rb"[ !#-%'-\[\]-~]{1,60}|(?s:.)", text.encode(errors="backslashreplace")) or [b""]
        is_literal_safe = re.compile(rb"[ !#-%'-\[\]-~]*").fullmatch
        return " // &\n    ".join(
            f'"{segment.decode()}"' if is_literal_safe(segment) else f"char({segment[0]})" for segment in segments
        )

    def format_names(self, decisions: Sequence[str]) -> str:
        numbered_names = enumerate(map(self.string, decisions), 1)
        return "\n".join(f"  if (decision == {number}) text = {text}" for number, text in numbered_names)

    def render_expression(self, value: Expression) -> CodeFragment:
        if (
            isinstance(value, syntax.Apply)
            and value.function == "equal"
            and syntax.infer_kind(value.children[0]) != "real"
        ):
            return CodeFragment("{} == {}".format(*map(self.format_expression, value.children)), COMPARISON)
        return super().render_expression(value)

    def format_element(self, element: Element, indices: Sequence[str]) -> str:
        return f"{element.array.name}({', '.join(reversed(indices))})"

    def _format_declaration(self, variable: Variable, attribute: str = "") -> str:
        type_name = {"real": "real(dp)", "index": "integer", "flag": "logical"}[variable.kind]
        return f"{type_name}{attribute} :: {variable.name}" + (f"({variable.size})" if variable.size else "")

    def format_return(self, value: Expression, is_last: bool) -> Iterable[str]:
        result = self.current_function.result
        return [f"{result.name} = {self.format_expression(value)}"] * (value is not result) + ["return"] * (not is_last)

    def table(self, table: Table, entries: np.ndarray) -> Iterable[str]:
        type_name, shape = "real(dp)" if table.kind == "real" else "integer", ", ".join(map(str, entries.shape[::-1]))
        lines = wrap_rows(entries, MAX_LINE_WIDTH - 6)
        if len(lines) > _MAX_STATEMENT_LINES:
            return [f"{type_name}, save :: {table.name}({shape})", *self._format_data_statements(table.name, entries)]
        opening, closing = ("[", "]") if entries.ndim == 1 else ("reshape([", f"], [{shape}])")
        declaration = f"{type_name}, parameter :: {table.name}({shape}) = {opening}"
        is_short = len(lines) == 1 and len(declaration + lines[0]) < MAX_LINE_WIDTH - 10
        if is_short:
            return [declaration + lines[0] + closing]
        return [f"{declaration} &", *(f"  {line} &" for line in lines), closing]

    def _format_data_statements(self, name: str, entries: np.ndarray) -> Iterator[str]:
        chunk_size = 3 * _MAX_STATEMENT_LINES
        for row, start in itertools.product(np.ndindex(entries.shape[:-1]), range(0, entries.shape[-1], chunk_size)):
            chunk = entries[row][start : start + chunk_size]
            section = ", ".join([f"{start + 1}:{start + len(chunk)}", *(str(index + 1) for index in reversed(row))])
            yield " &\n  ".join([f"data {name}({section}) /", *wrap_items(chunk, MAX_LINE_WIDTH - 6)]) + " /"

    def define(self, function: Function, body: list[str]) -> Iterable[str]:
        variables = [
            node.counter if isinstance(node, syntax.For) else node.variable
            for node in syntax.walk_statements(function.body)
            if isinstance(node, syntax.For | syntax.Declare)
        ]
        local_declarations = dict.fromkeys(map(self._format_declaration, [function.result, *variables]))
        sorted_declarations = sorted(local_declarations, key=lambda line: line.split()[0], reverse=True)
        declarations = [
            *(self._format_declaration(x, ", intent(in)") for x in function.parameters),
            *sorted_declarations,
        ]
        merged = [
            f"{type_name} :: {line.rstrip(',')}"
            for type_name, group in itertools.groupby(
                (line.split(" :: ") for line in declarations), lambda pair: pair[0]
            )
            for line in wrap_items((name for _, name in group), MAX_LINE_WIDTH - 30)
        ]
        # Without "recursive", a compiler may allocate a large vector in static storage, which threads would share.
        is_large = any(
            isinstance(node, syntax.Declare) and (node.variable.size or 0) > _MAX_NONRECURSIVE_VECTOR_SIZE
            for node in syntax.walk_statements(function.body)
        )
        prefix = "elemental" if function.is_public else "pure recursive" if is_large else "pure"
        parameter_list = ", ".join(x.name for x in function.parameters)
        signature = self.wrap_line(
            f"{prefix} function {function.name}({parameter_list}) result({function.result.name})", 0
        )
        return [
            self.format_comment(function.description),
            *signature,
            *(f"  {line}" for line in merged),
            *body,
            f"end function {function.name}",
        ]

    def assemble_sections(self, header: str, private: list[str], public: list[str]) -> list[str]:
        procedure_pattern = re.compile(r"(?m)^end function (\w+)$")
        tables = [section for section in [*private, *public] if not procedure_pattern.search(section)]
        procedures = [section for section in [*public, *private] if procedure_pattern.search(section)]
        text = re.sub(r'!.*|".*"', "", "\n".join([*private, *public]))
        constant_declarations = [line for name, line in _NONFINITE_CONSTANTS.items() if re.search(rf"\b{name}\b", text)]
        preamble = [
            f"use, intrinsic :: iso_fortran_env, only: dp => real64{', int64' * bool(constant_declarations)}",
            "implicit none",
            "private",
            *(f"public :: {name}" for name in procedure_pattern.findall("\n".join(public))),
        ]
        declarations = ["\n".join(preamble), *filter(None, ["\n".join(constant_declarations)]), *tables]
        return [
            self.format_comment(header),
            f"module {self.name}_module\n" + indent("\n\n".join(declarations), "  "),
            "contains",
            *(indent(section, "  ") for section in procedures),
            f"end module {self.name}_module",
        ]
