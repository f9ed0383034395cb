"""Templates for operators and functions, with precedence-based parenthesisation."""

from typing import NamedTuple

CONDITIONAL, OR, AND, COMPARISON, SUM, PRODUCT, UNARY, POWER, ATOM = range(9)


class CodeFragment(NamedTuple):
    """Source text, or a template for it, with its operator precedence.

    In a template, ``{0:5}`` is the first operand, parenthesised if its precedence is below 5; ``{0:+5}`` also
    parenthesises an operand that begins with a minus sign.
    """

    text: str
    precedence: int = ATOM

    def __format__(self, specification: str) -> str:
        needs_parentheses = self.precedence < int(specification or 0) or (
            specification[:1] == "+" and self.text[0] == "-"
        )
        return f"({self.text})" if needs_parentheses else self.text


def make_infix_template(operator: str, precedence: int) -> CodeFragment:
    """Return the template of a left-associative binary ``operator``."""
    return CodeFragment(f"{{0:{precedence}}} {operator} {{1:{'+' * (precedence >= SUM)}{precedence + 1}}}", precedence)


def make_call_templates(template: str, names: str) -> dict[str, str]:
    """Return a template for each function in the space-separated ``names``, substituting the name for ``@`` in
    ``template``.
    """
    return {name: template.replace("@", name) for name in names.split()}


def make_logical_templates(and_operator: str, or_operator: str) -> dict[str, CodeFragment]:
    """Return the templates for "and" and "or". An "and" within an "or" is parenthesised, to avoid compiler warnings."""
    return {
        "and": make_infix_template(and_operator, AND),
        "or": CodeFragment(f"{{0:{COMPARISON}}} {or_operator} {{1:{COMPARISON}}}", OR),
    }


def make_power_templates(template: str | CodeFragment) -> dict[str, str | CodeFragment]:
    """Return ``template`` for both the general power and the power with a nonnegative base."""
    return {"power": template, "fractional_power": template}


ELEMENTARY_FUNCTIONS = "abs exp expm1 floor log log1p sqrt sin cos tan atan sinh cosh tanh asinh"
OPERATORS: dict[str, str | CodeFragment] = {
    "add": make_infix_template("+", SUM),
    "subtract": make_infix_template("-", SUM),
    "multiply": make_infix_template("*", PRODUCT),
    "divide": make_infix_template("/", PRODUCT),
    "negate": CodeFragment(f"-{{0:{POWER}}}", UNARY),
    "less": make_infix_template("<", COMPARISON),
    "less_equal": make_infix_template("<=", COMPARISON),
    "greater": make_infix_template(">", COMPARISON),
    "greater_equal": make_infix_template(">=", COMPARISON),
    "equal": make_infix_template("==", COMPARISON),
    "not_equal": make_infix_template("!=", COMPARISON),
    **make_logical_templates("&&", "||"),
    "not": CodeFragment(f"!{{0:{ATOM}}}", UNARY),
    "where": CodeFragment(f"{{0:{OR}}} ? {{1:{OR}}} : {{2:{OR}}}", CONDITIONAL),
    "halve": CodeFragment(f"{{0:{PRODUCT}}} / 2", PRODUCT),
    "nonnegative": "{0}",
}
"""Templates in C syntax. ``nonnegative`` must turn a negative number into NaN where ``log`` and ``sqrt`` would not."""
