"""Julia, depending only on Base."""

from collections.abc import Iterable, Sequence
from typing import ClassVar

import numpy as np

from symrec.codegen.identifiers import escape_string
from symrec.codegen.line_wrapping import format_flat_table
from symrec.codegen.operator_templates import (
    ELEMENTARY_FUNCTIONS,
    OPERATORS,
    POWER,
    UNARY,
    CodeFragment,
    make_call_templates,
)
from symrec.codegen.syntax import Call, Element, Expression, Function, Table, Variable
from symrec.codegen.targets.base import Language

_MAX_LITERAL_SIZE = 1200
"""Julia rejects very large expressions, and parses a long table faster from a string."""


class Julia(Language):
    title = "Julia"
    suffix = ".jl"
    first_index = 1
    real_types: ClassVar = {"float64": "Float64"}
    reserved = """
        baremodule begin break catch const continue do else elseif end export false finally for function global if
        import in isa let local macro module quote return struct true try using where while ccall eval include reshape
        isinteger float64 real
    """
    spellings: ClassVar = {
        **OPERATORS,
        **make_call_templates("@({0})", ELEMENTARY_FUNCTIONS),
        "nonnegative": "$_nonnegative({0})",
        "power": "$_power({0}, {1})",
        "fractional_power": CodeFragment("{0:8}^{1:8}", POWER),
        "log1p": "$_log1p({0})",
        "is_number": CodeFragment("!isnan({0})", UNARY),
        "atan2": "atan({0}, {1})",
        "maximum": "max({0}, {1})",
        "minimum": "min({0}, {1})",
        "halve": "div({0}, 2)",
    }
    constants = "Inf", "NaN"
    comment_prefix = "#"
    assignment_template = "{} = {}"
    compound_assignment_template = "{} {}= {}"
    block_templates: ClassVar = {"if": "if {}", "while": "while {}"}
    loops = "for {i} in {first:8}:{last:8}", "for {i} in {first:8}:{step}:{last:8}"
    block_terminators: ClassVar = dict.fromkeys(["if", "while", "for"], "end")
    return_template = "return {}"

    helpers: ClassVar = {
        "nonnegative": """
            # So that log and sqrt give NaN, not an exception.
            $_nonnegative(x) = x < 0 ? NaN : x
        """,
        "power": "$_power(x, y) = x < 0 && !isinteger(y) ? NaN : x^y",
        "log1p": "$_log1p(x) = x < -1 ? NaN : log1p(x)",
        "point": """
            function $_point(x)
                length(x) == $features || throw(DimensionMismatch("a point must have length $features"))
                return x isa Vector{Float64} ? x : vec(collect(Float64, x))
            end
        """,
    }
    interface: ClassVar = {
        "classify": """
            "The name of each decision."
            const ${name}_names = [
            $names,
            ]

            "The decision for one point."
            function ${name}_classify(point)
                x = $_point(point)
                return all(isfinite, x) ? $_decide(x) : $undecided
            end

            "The decision for each row of a matrix, or for each entry of a vector of points."
            ${name}_classify_batch(points::AbstractMatrix) = Int[${name}_classify(x) for x in eachrow(points)]
            ${name}_classify_batch(points::AbstractVector) = Int[${name}_classify(x) for x in points]
        """,
        "posteriors": """
            "The probability of each class, given one point."
            function ${name}_posteriors(point)
                x = $_point(point)
                return all(isfinite, x) ? $_probabilities(x) : fill(NaN, $classes)
            end
        """,
        "self_test": """
            "The number of test points that get the wrong decision. It should be 0."
            ${name}_self_test() = count(${name}_classify_batch($test_points') .!= $test_decisions)
        """,
    }

    def make_table_name(self, base_name: str) -> str:
        return self.make_private_name(base_name).upper()

    def string(self, text: str) -> str:
        return '"' + escape_string(text, lambda character: f"\\U{ord(character):08x}", "$") + '"'

    def format_element(self, element: Element, indices: Sequence[str]) -> str:
        return f"{element.array.name}[{', '.join(reversed(indices))}]"

    def declare(self, variable: Variable, value: Expression | None) -> Iterable[str]:
        if value is None:
            return [f"{variable.name} = Vector{{Float64}}(undef, {variable.size})"]
        text = self.format_expression(value)
        is_filled = variable.size and not isinstance(value, Call)
        return [f"{variable.name} = fill({text}, {variable.size})" if is_filled else f"{variable.name} = {text}"]

    def table(self, table: Table, entries: np.ndarray) -> Iterable[str]:
        shape = ", ".join(map(str, entries.shape[::-1]))
        opening, closing = "[", "]"
        if entries.size > _MAX_LITERAL_SIZE:
            opening, closing = f'parse.({"Float64" if table.kind == "real" else "Int"}, split("', "\", ','))"
        if entries.ndim > 1:
            opening, closing = f"reshape({opening}", f"{closing}, {shape})"
        return format_flat_table(entries, self.indent, f"const {table.name} = {opening}", closing)

    def define(self, function: Function, body: list[str]) -> Iterable[str]:
        names = [x.name for x in function.parameters]
        parameter_list = ", ".join(f"{name}::Real" if function.is_public else name for name in names)
        conversions = [f"{self.indent}{name} = Float64({name})" for name in names if function.is_public]
        signature = self.wrap_line(f"function {function.name}({parameter_list})", 0)
        return [self.format_comment(function.description), *signature, *conversions, *body, "end"]
