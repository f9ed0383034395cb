"""R, using only the default packages."""

import math
import re
from collections.abc import Iterable, Sequence
from fractions import Fraction
from typing import ClassVar

import numpy as np

from symrec.codegen.identifiers import escape_string
from symrec.codegen.line_wrapping import format_flat_table
from symrec.codegen.operator_templates import (
    ELEMENTARY_FUNCTIONS,
    OPERATORS,
    POWER,
    PRODUCT,
    CodeFragment,
    make_call_templates,
    make_logical_templates,
    make_power_templates,
)
from symrec.codegen.syntax import Element, Function, Table, Variable
from symrec.codegen.targets.base import Language


class R(Language):
    title = "R"
    suffix = ".R"
    first_index = 1
    on_arrays = True
    real_types: ClassVar = {"float64": "double"}
    reserved = """
        break else false for function if in na na_character_ na_complex_ na_integer_ na_real_ next null repeat true
        while return c array length rep_len ifelse
    """
    spellings: ClassVar = {
        **OPERATORS,
        **make_call_templates("@({0})", ELEMENTARY_FUNCTIONS),
        **make_power_templates(CodeFragment("{0:8}^{1:8}", POWER)),
        **make_logical_templates("&", "|"),
        # In R a comparison with NaN is NA, where false is required.
        "not": "$_pick({0}, FALSE, TRUE)",
        "not_equal": "$_pick({0:4} == {1:4}, FALSE, TRUE)",
        "where": "$_pick({0}, {1}, {2})",
        "nonnegative": "$_nonnegative({0})",
        "log1p": "$_log1p({0})",
        "is_number": "(!is.na({0}))",
        "atan2": "atan2({0}, {1})",
        "maximum": "pmax({0}, {1})",
        "minimum": "pmin({0}, {1})",
        "loggamma": "lgamma({0})",
        "erfc": CodeFragment("2 * stats::pnorm(-sqrt(2) * {0:+6})", PRODUCT),
        "betainc": "stats::pbeta({2}, {0}, {1})",
        "lowergamma": "stats::pgamma({1}, {0})",
        "uppergamma": "stats::pgamma({1}, {0}, lower.tail = FALSE)",
        "row": "$_in_each_row({0}, {1})",
        "column": "{0}",
        "filled": "matrix({2}, nrow({0}), {1})",
        "sum_of_rows": "rowSums({0})",
        "max_of_rows": "$_row_maxima({0})",
        "transform": CodeFragment("{0:7} %*% {1:7}", PRODUCT),
        "first_largest": "$_first_largest({0})",
        "interval": "{2}[findInterval({0}, {1}) + 1]",
        "count_votes": "$_count_votes({0}, {1}, {2}, {3})",
    }
    constants = "Inf", "NaN"
    indent = "  "
    comment_prefix = "#"
    assignment_template = "{} <- {}"
    compound_assignment_template = None
    loops = ("for ({i} in {first:8}:{last:8}) {{",)
    return_template = "{}"
    conditional_fields: ClassVar = {
        "flat": (lambda entry_points: entry_points.is_univariate, "cbind", "rbind"),
        # V1 and X1 are R's default names for unnamed columns.
        "has_other_names": (
            lambda entry_points: entry_points.has_default_feature_names,
            "",
            ' || any(nzchar(sub("^[VX][0-9]+", "", colnames(x))))',
        ),
    }

    helpers: ClassVar = {
        "pick": """
            # Like ifelse, but the result has the shape of all three arguments, and NA counts as false.
            $_pick <- function(condition, chosen, other) {
              result <- condition + chosen + other
              result[] <- other
              holds <- which(rep_len(condition, length(result)) != 0)
              result[holds] <- rep_len(chosen, length(result))[holds]
              result
            }
        """,
        "nonnegative": """
            # So that log and sqrt give NaN without a warning.
            $_nonnegative <- function(x) replace(x, which(x < 0), NaN)
        """,
        "log1p": "$_log1p <- function(x) log1p(replace(x, which(x < -1), NaN))",
        "in_each_row": "$_in_each_row <- function(values, x) matrix(values, nrow(x), length(values), byrow = TRUE)",
        "first_largest": """
            $_first_largest <- function(x) max.col(replace(x, is.na(x), -Inf), ties.method = "first")
        """,
        "row_maxima": """
            $_row_maxima <- function(x) {
              pmax(x[cbind(seq_len(nrow(x)), $_first_largest(x))], -Inf, na.rm = TRUE)
            }
        """,
        "count_votes": """
            # For each row, the votes by label. Samples tied at the last distance share the remaining votes.
            $_count_votes <- function(distances, labels, count, size) {
              votes <- apply(replace(distances, is.na(distances), Inf), 1, function(row) {
                last <- sort(row, partial = count)[count]
                closer <- tabulate(labels[row < last], size)
                tied <- as.numeric(tabulate(labels[row == last & row < Inf], size))
                tied_count <- max(sum(tied), 1)
                (closer * tied_count + tied * (count - sum(closer))) / tied_count
              })
              matrix(votes, ncol = size, byrow = TRUE)
            }
        """,
        "by_name": """
            # A table's columns in the order of the features, if it has their names or read.csv's for them.
            $_by_name <- function(x) {
              features <- c(
            $feature_names
              )
              for (known in list(features, make.names(features, unique = TRUE))) {
                if (all(known %in% colnames(x))) return(x[, known, drop = FALSE])
              }
              found <- features %in% colnames(x) | known %in% colnames(x)
              if (any(found)$has_other_names) {
                stop("There is no column for the feature ", features[!found][1], ".")
              }
              x
            }
        """,
        "by_blocks": """
            # Applies f to the finite rows, a block at a time to bound the memory. The others get unknown.
            $_by_blocks <- function(f, x, unknown) {
              if (is.null(dim(x))) x <- $flat(unlist(x))
              x <- unname(as.matrix($_by_name(x)))
              if (ncol(x) != $features || !(is.numeric(x) || is.logical(x))) {
                stop("Give a numeric point of length $features, or a table with one in each row.")
              }
              storage.mode(x) <- "double"
              y <- matrix(unknown[1], nrow(x), length(unknown))
              finite <- which(rowSums(!is.finite(x)) == 0)
              for (block in split(finite, (seq_along(finite) - 1L) %/% ${block}L)) {
                y[block, ] <- f(x[block, , drop = FALSE])
              }
              y
            }
        """,
    }
    interface: ClassVar = {
        "classify": """
            # The name of each decision.
            ${name}_names <- c(
            $names
            )

            # The decision for each row of a matrix or data frame.
            ${name}_classify_batch <- function(points) {
              as.integer($_by_blocks($_decide, points, $undecided))
            }

            # The decision for one point.
            ${name}_classify <- function(x) ${name}_classify_batch(x)
        """,
        "posteriors": """
            # The probability of each class, in a row for each point.
            ${name}_posteriors <- function(points) {
              $_by_blocks($_probabilities, points, rep(NaN, $classes))
            }
        """,
        "self_test": """
            # The number of test points that get the wrong decision. It should be 0.
            ${name}_self_test <- function() {
              sum(${name}_classify_batch(t($test_points)) != $test_decisions)
            }
        """,
    }

    def make_private_name(self, base_name: str) -> str:
        return f".{self.name}_{base_name}"

    def format_literal(self, digits: str) -> str:
        # R's parser does not round correctly, so the decimal must lie well inside the rounding interval of its float64
        # value.
        value = float(digits)
        is_safe = value == 0 or 1e-25 < abs(value) < 1e25
        for candidate in (digits, f"{value:.17g}") if is_safe else ():
            if abs(Fraction(candidate) - Fraction(value)) <= 0.24 * math.ulp(value):
                return candidate
        return f"{value:.19g}" if is_safe else re.sub(r"\.?0*p", "p", value.hex())

    def string(self, text: str) -> str:
        # An R string cannot contain a NUL.
        return '"' + escape_string(text.replace("\0", r"\0"), lambda character: f"\\U{{{ord(character):x}}}") + '"'

    def format_element(self, element: Element, indices: Sequence[str]) -> str:
        name = element.array.name
        if element.is_full_array:
            return name
        if isinstance(element.array, Variable):
            return f"{name}[, {indices[0]}{', drop = FALSE' * element.is_slice}]"
        return f"{name}[{', '.join(reversed(element.format_indices(indices, '')))}]"

    def format_assignment_target(self, target: Variable | Element) -> str:
        is_full_array = isinstance(target, Element) and target.is_full_array
        return self.format_expression(target).replace(", drop = FALSE", "") + "[]" * is_full_array

    def table(self, table: Table, entries: np.ndarray) -> Iterable[str]:
        shape = ", ".join(map(str, entries.shape[::-1]))
        opening, closing = ("c(", ")") if entries.ndim == 1 else ("array(c(", f"), dim = c({shape}))")
        return format_flat_table(entries, self.indent, f"{table.name} <- {opening}", closing)

    def define(self, function: Function, body: list[str]) -> Iterable[str]:
        names = [x.name for x in function.parameters]
        signature = self.wrap_line(f"{function.name} <- function({', '.join(names)}) {{", 0)
        conversions = [f'{self.indent}storage.mode({name}) <- "double"' for name in names if function.is_public]
        return [self.format_comment(function.description), *signature, *conversions, *body, "}"]
