"""Conversion of a syntax tree to an unevaluated SymPy formula or condition.

SymPy's evaluation has no bound on time or memory. Unevaluated formulas can be enclosed in ball arithmetic and printed
as they were typed; ``bounded_evaluation`` converts them to canonical form.
"""

import re
from collections.abc import Sequence
from itertools import count

import sympy as sp

from symrec.core.errors import NotationError, format_suggestion
from symrec.notation.bounded_evaluation import evaluate_formula
from symrec.notation.function_registry import FUNCTIONS, INVERSES
from symrec.notation.lexer import Node
from symrec.notation.literals import DecimalLiteral, parse_rational
from symrec.notation.normalization import GREEK, normalize_name
from symrec.notation.syntax_tree import get_group_items, strip_parentheses
from symrec.notation.unevaluated import (
    build_function_call,
    build_negation,
    build_power,
    build_product,
    build_reciprocal,
    validate_magnitude,
)
from symrec.symbolic.exact_numbers import T, make_symbol
lazy from symrec.calculus.roots.implicit_numbers import Root

RELATIONS = {"<": sp.Lt, "<=": sp.Le, ">": sp.Gt, ">=": sp.Ge, "=": sp.Eq, "≈": sp.Eq, "!=": sp.Ne}
CALLED_RELATIONS = {"Lt": "<", "Le": "<=", "Gt": ">", "Ge": ">=", "Eq": "=", "Ne": "!="}
SHORT_NAME = re.compile(rf"(?:[A-Za-z]|{'|'.join(GREEK.values())})_?\d*")
_NON_FORMULA_DESCRIPTIONS = {
    **dict.fromkeys(("row", "rows", "group"), "a list"),
    **dict.fromkeys(("relation", "either", "both", "opposite"), "an equation or a condition"),
    "string": "text in quotes",
}


class FormulaBuilder:
    """Builds the formulas of one text, with one ``_visit_<kind>`` method for each kind of node.

    ``allowed_symbols`` lists the only symbols that may appear, or is None. With ``keep_decimals`` a decimal literal
    retains its digits. With ``bind_implicit_products``, implicit products bind tighter than division: ``1/2x`` is
    1/(2x).
    """

    def __init__(
        self,
        allowed_symbols: Sequence[str] | None = None,
        keep_decimals: bool = False,
        bind_implicit_products: bool = False,
    ) -> None:
        self.allowed_symbols, self.keep_decimals, self.bind_implicit_products = (
            allowed_symbols,
            keep_decimals,
            bind_implicit_products,
        )
        self.upper_sign: bool | None = None
        """Whether ``±`` denotes its upper sign; None where ``±`` is not allowed."""
        self._decimal_indices = count()
        self._symbols_by_key: dict[str, sp.Symbol] = {}

    def build_formula(self, node: Node) -> sp.Expr:
        """Return ``node`` as an unevaluated number or formula."""
        if node.kind == "group" and node.value in ("()", "[]", "{}") and len(get_group_items(node)) == 1:
            return self.build_formula(node.parts[0])
        if node.kind == "group" and node.value not in ("()", "[]", "{}", "⟦⟧") and len(get_group_items(node)) == 1:
            raise NotationError(f"The bracket {node.value[0]!r} is closed by {node.value[1]!r}.")
        if node.kind in _NON_FORMULA_DESCRIPTIONS:
            raise NotationError(f"Expected one number or formula, but found {_NON_FORMULA_DESCRIPTIONS[node.kind]}.")
        return getattr(self, f"_visit_{node.kind}")(node)

    def build_condition(self, node: Node) -> sp.Basic:
        """Return ``node`` as comparisons joined by and, or and not."""
        node = strip_parentheses(node)
        if node.kind == "constant" and node.value in (sp.true, sp.false):
            return node.value
        kind, parts = node.kind, node.parts
        if kind == "call" and node.value in CALLED_RELATIONS:
            return self.build_condition(
                Node("relation", (CALLED_RELATIONS[node.value],), self.get_call_arguments(node, 2))
            )
        if kind == "call" and node.value in ("And", "Or", "Not"):
            kind, parts = {"And": "both", "Or": "either", "Not": "opposite"}[node.value], get_group_items(parts[0])
        if kind in ("either", "both") or (kind == "opposite" and len(parts) == 1):
            connective = {"either": sp.Or, "both": sp.And, "opposite": sp.Not}[kind]
            return connective(*map(self.build_condition, parts), evaluate=False)
        if kind != "relation" or not RELATIONS.keys() >= set(node.value):
            raise NotationError("Expected a condition, such as x < 1.")
        operands = [self.build_formula(part) for part in parts]
        relations = [RELATIONS[sign](*operands[i : i + 2], evaluate=False) for i, sign in enumerate(node.value)]
        return relations[0] if len(relations) == 1 else sp.And(*relations, evaluate=False)

    def _visit_number(self, node: Node) -> sp.Expr:
        if not self.keep_decimals or node.value.lstrip("-").isdigit():
            return parse_rational(node.value)
        decimal = DecimalLiteral(node.value.lstrip("-"), next(self._decimal_indices))
        return build_negation(decimal) if node.value[0] == "-" else decimal

    def _visit_symbol(self, node: Node) -> sp.Expr:
        return node.value

    def _visit_constant(self, node: Node) -> sp.Expr:
        if not isinstance(node.value, sp.Expr):
            raise NotationError(f"Expected a number or formula, but found {node.value}.")
        return node.value

    def _visit_quoted(self, node: Node) -> sp.Expr:
        if self.allowed_symbols is not None:
            hint = (
                format_suggestion(node.value, self.allowed_symbols)
                if self.allowed_symbols
                else "A number is expected here."
            )
            raise NotationError(f"Unknown name {node.value[:40]!r}. {hint}")
        return make_symbol(node.value)

    def _visit_unknown(self, node: Node) -> sp.Expr:
        if node.value.lower() == "nan":
            raise NotationError("NaN is not a number.")
        if (key := normalize_name(node.value)) not in self._symbols_by_key:
            self._symbols_by_key[key] = self._visit_quoted(node)
        return self._symbols_by_key[key]

    def _visit_signed(self, node: Node) -> sp.Expr:
        return self._apply_sign(node.value, self.build_formula(node.parts[0]))

    def _apply_sign(self, sign: str, term: sp.Expr) -> sp.Expr:
        if sign == "\\" or (sign in "±∓" and self.upper_sign is None):
            raise NotationError(f"Expected one value, but found the sign {sign}.")
        return term if sign == "+" or sign == ("±" if self.upper_sign else "∓") else build_negation(term)

    def _visit_sum(self, node: Node) -> sp.Expr:
        signs = ("+", *node.value)
        terms = [self._apply_sign(sign, self.build_formula(part)) for sign, part in zip(signs, node.parts, strict=True)]
        return sp.Add(*terms, evaluate=False)

    def _visit_product(self, node: Node) -> sp.Expr:
        factors: list[sp.Expr] = []
        for operator, part in self._regroup_factors(node):
            factor = self.build_formula(part)
            if operator == "/" and factor.is_Integer and factor and len(factors) == 1 and factors[0].is_Integer:
                factors[0] = sp.Rational(factors[0].p, factor.p)
            else:
                factors.append(validate_magnitude(build_reciprocal(factor)) if operator == "/" else factor)
        return build_product(*factors)

    def _regroup_factors(self, node: Node) -> list[tuple[str, Node]]:
        """Return the operators and factors of ``node``, after merging those that belong to an exponent, argument or
        denominator.
        """
        grouped = [("*", node.parts[0])]
        for operator, part in zip(node.value, node.parts[1:], strict=True):
            last_operator, last = grouped[-1]
            if operator in ("", " "):
                self._validate_implicit_product(last, part)
            if operator == "" and (joined := self._absorb_factor(last, part)):
                grouped[-1] = (last_operator, joined)
            elif self.bind_implicit_products and last_operator == "/" and operator in ("", " "):
                grouped[-1] = ("/", Node("product", ("*",), (last, part)))
            else:
                grouped.append((operator, part))
        return grouped

    def _absorb_factor(self, last: Node, part: Node) -> Node | None:
        """Return ``last`` with ``part`` merged into its exponent or argument, or None if ``part`` is a separate factor.

        By default only ``e^-2x`` (exp(-2x)) and ``ln 2π`` (ln(2π)) merge. ``bind_implicit_products`` inverts the
        choice.
        """
        if last.kind == "signed":
            inner = self._absorb_factor(last.parts[0], part)
            return inner and last._replace(parts=(inner,))
        if last.kind not in ("power", "bare") or last.parts[-1].kind == "group":
            return None
        is_exponential = last.parts[0].value is sp.E if last.kind == "power" else last.value == "exp"
        base = part.parts[0] if part.kind == "power" else part
        if base.kind not in ("symbol", "unknown", "constant") or base.value is sp.E:
            return None
        if self.bind_implicit_products == (is_exponential or (last.value == "log" and part.value is sp.pi)):
            return None
        return last._replace(parts=(*last.parts[:-1], Node("product", ("*",), (last.parts[-1], part))))

    def _validate_implicit_product(self, left: Node, right: Node) -> None:
        while left.kind in ("signed", "bare") or (left.kind == "power" and left.parts[1].kind != "group"):
            left = left.parts[-1]
        while right.kind in ("power", "postfix"):
            right = right.parts[0]
        if left.kind == "number" and right.kind == "number":
            raise NotationError(f"There is no operator between {left.value[:20]} and {right.value[:20]}.")
        if left.kind in ("symbol", "unknown") and right.kind == "number":
            raise NotationError(f"There is no operator between {left.value} and {right.value[:20]}.")
        if left.kind == "unknown" and right.kind == "group" and right.value == "()":
            is_sum = bool(right.parts) and right.parts[0].kind == "sum"
            if not (is_sum and SHORT_NAME.fullmatch(left.value)):
                hint = format_suggestion(left.value, [*FUNCTIONS, "ln", "sqrt"])
                hint = f" {hint}" if hint.startswith("Did") else ""
                raise NotationError(f"Unknown function {left.value[:40]!r}.{hint} For a product, write the *.")
        if left.kind == right.kind == "unknown" and not all(SHORT_NAME.fullmatch(n.value) for n in (left, right)):
            raise NotationError(f"There is no operator between {left.value[:40]!r} and {right.value[:40]!r}.")

    def _visit_power(self, node: Node) -> sp.Expr:
        return build_power(*map(self.build_formula, node.parts))

    def _visit_postfix(self, node: Node) -> sp.Expr:
        operand = self.build_formula(node.parts[0])
        if node.value == "'" or node.parts[0].kind == "postfix":
            raise NotationError(f"Unexpected {node.value!r} after a number.")
        if node.value == "!":
            return self._apply_function("factorial", [operand])
        if self.keep_decimals and operand.is_Integer and 0 < operand < 100:
            # 16% is a rounded 0.16.
            operand = DecimalLiteral(str(operand), next(self._decimal_indices))
        return build_product(operand, sp.Rational(1, 100))

    def _apply_function(self, name: str, arguments: list[sp.Expr]) -> sp.Expr:
        return build_function_call(name, arguments, is_answer=self.keep_decimals)

    def _visit_absolute(self, node: Node) -> sp.Expr:
        return self._apply_function("Abs", [self.build_formula(node.parts[0])])

    def _visit_paired(self, node: Node) -> sp.Expr:
        if node.value == "frac":
            return self._visit_product(Node("product", ("/",), node.parts))
        first, second = map(self.build_formula, node.parts)
        return (
            build_power(second, build_reciprocal(first))
            if node.value == "root"
            else self._apply_function("binomial", [first, second])
        )

    def _visit_bare(self, node: Node) -> sp.Expr:
        return self._apply_function(node.value, [self.build_formula(node.parts[0])])

    def _visit_call(self, node: Node) -> sp.Expr:
        if node.value == "Piecewise":
            return self._build_piecewise(node.parts[0])
        if node.value == "Root":
            return self._build_root(*self.get_call_arguments(node, 4))
        if node.parts[0].value not in ("()", "[]", "{}"):
            raise NotationError(f"The brackets after {node.value} do not match.")
        return self._apply_function(node.value, [self.build_formula(part) for part in get_group_items(node.parts[0])])

    def _build_root(self, formula: Node, variable: Node, low: Node, high: Node) -> sp.Expr:
        """Build ``Root(cos(z) - z, z, 0, 1)``: the unique sign change of ``formula`` between ``low`` and ``high``."""
        if self.keep_decimals:
            raise NotationError("Solve the equation, and give its root as a formula or a decimal.")
        if variable.kind not in ("symbol", "unknown"):
            raise NotationError("Root takes a formula, its variable and two ends, as in Root(cos(z) - z, z, 0, 1).")
        inner_builder = FormulaBuilder(self.allowed_symbols)
        inner_builder._symbols_by_key[normalize_name(str(variable.value))] = T
        bound_variable = inner_builder.build_formula(variable)
        endpoints = (evaluate_formula(self.build_formula(endpoint)) for endpoint in (low, high))
        root = Root(evaluate_formula(inner_builder.build_formula(formula)).xreplace({bound_variable: T}), *endpoints)
        if root.is_unresolvable:
            raise NotationError("The formula in Root does not provably change sign just once between the two ends.")
        return root

    def _visit_raised(self, node: Node) -> sp.Expr:
        exponent, argument = self.build_formula(node.parts[0]), node.parts[1]
        is_inverse = exponent == -1 and node.value in INVERSES
        name = INVERSES[node.value] if is_inverse else node.value
        if name == "exp":
            raise NotationError("Write exp(x) or e^x, not exp^x.")
        result = self.build_formula(Node("call" if argument.kind == "group" else "bare", name, (argument,)))
        return result if is_inverse else build_power(result, exponent)

    def _build_piecewise(self, group: Node) -> sp.Expr:
        if group.value == "⟦⟧" and group.parts:
            body = group.parts[0]
            pairs = [row.parts for row in (body.parts if body.kind == "rows" else [body])]
        else:
            pairs = [get_group_items(pair) if pair.kind == "group" else () for pair in get_group_items(group)]
        if not pairs or any(len(pair) != 2 for pair in pairs):
            raise NotationError("Piecewise takes pairs, as in Piecewise((x, x < 1), (2 - x, True)).")
        return sp.Piecewise(*((self.build_formula(a), self.build_condition(b)) for a, b in pairs), evaluate=False)

    def get_call_arguments(self, node: Node, expected_count: int) -> tuple[Node, ...]:
        """Return the arguments of the call ``node``, or raise ``NotationError`` unless there are ``expected_count``."""
        if len(arguments := get_group_items(node.parts[0])) != expected_count:
            raise NotationError(f"{node.value} takes {expected_count} arguments, not {len(arguments)}.")
        return arguments
