"""Python, depending only on NumPy."""

import re
from collections.abc import Iterable, Sequence
from keyword import kwlist
from typing import ClassVar

import numpy as np

from symrec.codegen.line_wrapping import MAX_LINE_WIDTH, format_nested_table, wrap_text
from symrec.codegen.operator_templates import (
    AND,
    OPERATORS,
    OR,
    PRODUCT,
    UNARY,
    CodeFragment,
    make_call_templates,
    make_power_templates,
)
from symrec.codegen.syntax import Element, Expression, Function, Slice, Table, Variable
from symrec.codegen.target import TargetOptions
from symrec.codegen.targets.base import Language


class Python(Language):
    title = "Python"
    suffix = ".py"
    on_arrays = True
    real_types: ClassVar = {"float64": "np.float64"}
    reserved = f"{' '.join(kwlist)} range"
    spellings: ClassVar = {
        **OPERATORS,
        **make_call_templates("np.@({0})", "abs exp expm1 floor log log1p sqrt sin cos tan sinh cosh tanh"),
        **make_call_templates("np.@({0}, {1})", "maximum minimum"),
        **make_power_templates("np.power({0}, {1})"),
        "atan": "np.arctan({0})",
        "is_number": CodeFragment("~np.isnan({0})", UNARY),
        "atan2": "np.arctan2({0}, {1})",
        "asinh": "np.arcsinh({0})",
        # These operators have higher precedence than comparisons.
        "and": CodeFragment("{0:6} & {1:6}", AND),
        "or": CodeFragment("{0:6} | {1:6}", OR),
        "not": CodeFragment("~{0:8}", UNARY),
        "where": "np.where({0}, {1}, {2})",
        "row": "{0}",
        "column": "{0:8}[:, None]",
        "filled": "np.full((len({0}), {1}), {2}, dtype=$real)",
        "sum_of_rows": "np.sum({0}, axis=1)",
        "max_of_rows": "np.fmax.reduce({0}, axis=1, initial=-np.inf)",
        "transform": CodeFragment("{0:6} @ {1:8}.T", PRODUCT),
        "first_largest": "np.argmax({0}, axis=1)",
        "interval": '{2}[np.searchsorted({1}, {0}, side="right")]',
        "count_votes": "$_count_votes({0}, {1}, {2}, {3})",
    }
    constants = "np.inf", "np.nan"
    comment_prefix = "#"
    section_separator = "\n\n\n"
    assignment_template = "{} = {}"
    compound_assignment_template = None
    loops = ("for {i} in range({stop}):",)
    block_terminators: ClassVar = {"for": ""}
    return_template = "return {}"
    conditional_fields: ClassVar = {
        "flat": (lambda entry_points: entry_points.is_univariate, "-1, 1", "1, -1"),
        "by_position": (
            lambda entry_points: entry_points.has_default_feature_names,
            "len(missing) == len(features)",
            "not any(isinstance(name, str) for name in names)",
        ),
    }

    helpers: ClassVar = {
        "count_votes": '''
            def $_count_votes(distances, labels, count, size):
                """For each row, the votes by label. Samples tied at the last distance share the remaining votes."""
                last = np.partition(distances, count - 1, axis=1)[:, count - 1]
                rows, samples = np.nonzero(distances <= np.fmin(last, np.finfo(last.dtype).max)[:, None])
                is_tied = distances[rows, samples] == last[rows]
                cells = (is_tied * len(last) + rows) * size + labels[samples]
                closer, tied = np.bincount(cells, minlength=2 * len(last) * size).reshape(2, -1, size)
                tied_count = np.maximum(tied.sum(axis=1, keepdims=True), 1)
                return (closer * tied_count + tied * (count - closer.sum(axis=1, keepdims=True))) / tied_count
        ''',
        "by_name": '''
            def $_by_name(points):
                """A table's columns or a mapping's values in the order of the features, if it has their names."""
                features = [
            $feature_names,
                ]
                names = getattr(points, "column_names", getattr(points, "columns", ()))
                names = points.keys() if hasattr(points, "keys") else names
                missing = [feature for feature in features if feature not in names]
                if $by_position:
                    return points
                if missing:
                    raise ValueError(f"There is no column for the feature {missing[0]!r}.")
                return np.transpose([points[feature] for feature in features])
        ''',
        "by_blocks": '''
            def $_by_blocks(function, points, unknown):
                """Apply a function to the finite rows, a block at a time to bound the memory."""
                x = np.asarray(points, dtype=$real)
                if x.ndim < 2:
                    x = x.reshape($flat)
                if x.ndim != 2 or x.shape[1] != $features:
                    raise ValueError(f"Points must have the shape (n, $features), not {x.shape}.")
                result = np.full((len(x), *np.shape(unknown)), unknown)
                finite = np.flatnonzero(np.isfinite(x).all(axis=1))
                with np.errstate(all="ignore"):
                    for first in range(0, len(finite), $block):
                        block = finite[first : first + $block]
                        result[block] = function(x[block])
                return result
        ''',
    }
    interface: ClassVar = {
        "classify": '''
            # The name of each decision.
            ${name}_names = (
            $names,
            )


            def ${name}_classify(x):
                """The decision for one point."""
                return ${name}_classify_batch(np.reshape($_by_name(x), (1, $features))).item()


            def ${name}_classify_batch(points):
                """The decision for each row of an array of shape (n, $features)."""
                return $_by_blocks($_decide, $_by_name(points), $undecided)
        ''',
        "posteriors": '''
            def ${name}_posteriors(points):
                """The probability of each class: shape ($classes,) for one point, and (n, $classes) for n."""
                points = $_by_name(points)
                result = $_by_blocks($_probabilities, points, [np.nan] * $classes)
                return result[0] if np.shape(points) in ((), ($features,)) else result
        ''',
        "self_test": '''
            def ${name}_self_test():
                """The number of test points that get the wrong decision. It should be 0."""
                return int(np.sum(${name}_classify_batch($test_points) != $test_decisions))
        ''',
    }

    def __init__(self, options: TargetOptions) -> None:
        super().__init__(options)
        self.template_fields["real"] = f"np.{options.dtype}"

    def make_private_name(self, base_name: str) -> str:
        return f"_{base_name}"

    def make_table_name(self, base_name: str) -> str:
        return f"_{base_name.upper()}"

    def string(self, text: str) -> str:
        return '"' + text.encode("unicode_escape").decode().replace('"', r"\"") + '"'

    def render_expression(self, value: Expression) -> CodeFragment:
        if isinstance(value, Slice):
            return CodeFragment(" : ".join(map(self.format_expression, value.children)))
        return super().render_expression(value)

    def format_element(self, element: Element, indices: Sequence[str]) -> str:
        if element.is_full_array:
            return element.array.name
        subscripts = [":", *indices] if isinstance(element.array, Variable) else element.format_indices(indices, ":")
        return f"{element.array.name}[{re.sub('(, :)+$', '', ', '.join(subscripts))}]"

    def format_return(self, value: Expression, is_last: bool) -> Iterable[str]:
        # Indexing with () turns a zero-dimensional array into a scalar.
        if self.current_function.is_public:
            return [f"return np.asarray({self.format_expression(value)})[()]"]
        return super().format_return(value, is_last)

    def wrap_line(self, line: str, depth: int) -> list[str]:
        lines = super().wrap_line(line, depth)
        is_bracketed = all(
            "".join(lines[:end]).count("(") > "".join(lines[:end]).count(")") for end in range(1, len(lines))
        )
        if is_bracketed or not (match := re.match(r"(.*? = |return )(.*)", line)):
            return lines
        indentation, inner_lines = self.indent * depth, super().wrap_line(match[2], depth + 1)
        return [
            f"{indentation}{match[1]}(",
            *(indentation + self.indent + segment.lstrip() for segment in inner_lines),
            f"{indentation})",
        ]

    def table(self, table: Table, entries: np.ndarray) -> Iterable[str]:
        closing = (
            f", dtype={self.template_fields['real']})" if table.kind == "real" and self.dtype != np.float64 else ")"
        )
        return format_nested_table(entries, "[]", self.indent, f"{table.name} = np.array(", closing)

    def render_tables(self, tables: Iterable[Table]) -> list[str]:
        return list(filter(None, ["\n\n".join(super().render_tables(tables))]))

    def define(self, function: Function, body: list[str]) -> Iterable[str]:
        names = [x.name for x in function.parameters]
        if function.is_public:
            yield '@np.errstate(all="ignore")'
        yield from self.wrap_line(f"def {function.name}({', '.join(names)}):", 0)
        yield from (self.indent + line for line in wrap_text(f'"""{function.description}"""', MAX_LINE_WIDTH - 4))
        if function.is_public:
            yield from (f"{self.indent}{name} = np.asarray({name}, dtype=np.float64)" for name in names)
        yield from body

    def assemble_sections(self, header: str, private: list[str], public: list[str]) -> list[str]:
        text = "\n".join(wrap_text(header, MAX_LINE_WIDTH - 4))
        return [f'{"r" * (chr(92) in text)}"""{text}\n"""\n\nimport numpy as np', *private, *public]
