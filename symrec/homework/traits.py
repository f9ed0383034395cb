"""The properties of an answer type that text normalisation, questions and sheets depend on."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class AnswerTraits:
    """The properties that an answer type declares. The defaults suit a value that is written on one line."""

    is_verbatim: bool = False
    """Whether the type parses the text as typed, without splitting into steps or removal of prose."""
    is_scalar: bool = False
    """Whether the answer is one number or formula, so that a comma separates two statements."""
    is_formula: bool = False
    """Whether the answer is a formula in symbols, which may be piecewise."""
    is_point_set: bool = False
    """Whether the answer describes a set of points: a list of them, an equation or a condition."""
    is_equation: bool = False
    """Whether the value is a formula whose zeros are the answer."""
    is_condition: bool = False
    """Whether the value is a ``Region``."""
    has_rows: bool = False
    """Whether spaces may separate entries, and line breaks rows."""
    lists_members: bool = False
    """Whether the answer is an unordered list."""
    has_named_members: bool = False
    """Whether the value is nested tuples of names, so that any word may be a member."""
    selects_class: bool = False
    """Whether the answer holds, or is positive, for one class, which its prose may name."""
    may_be_empty: bool = False
    """Whether a phrase such as "none" denotes the empty set."""
    may_state_count: bool = False
    """Whether the answer may start with a count, as in "2 clusters: ..."."""
    may_state_point: bool = False
    """Whether the answer may repeat the point of the question, as in "0.3 at x = 2"."""
    may_have_units: bool = True
    """Whether a trailing unit or noun is removed, as in "2.5 cm"."""

    @property
    def is_number(self) -> bool:
        """Whether the answer is one number."""
        return self.is_scalar and not self.is_formula

    @property
    def is_decision_function(self) -> bool:
        """Whether the answer is a formula whose sign selects a class."""
        return self.is_formula and self.selects_class

    @property
    def is_relation(self) -> bool:
        """Whether the answer is an equation or a condition in the features."""
        return self.is_equation or self.is_condition
