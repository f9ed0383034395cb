"""The imperative syntax tree between a ``Program`` and source text: tables, functions, loops and expressions.

Indices are zero-based here. A one-based language stores every index, and therefore every decision, incremented by 1.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import ClassVar, Literal

import numpy as np

type Kind = Literal["real", "index", "flag"]
type Operand = Expression | float

_BOOLEAN_FUNCTIONS = {
    "less",
    "less_equal",
    "greater",
    "greater_equal",
    "equal",
    "not_equal",
    "and",
    "or",
    "not",
    "is_number",
}


class Expression:
    """An expression node. Python's operators build compound expressions; ``&`` and ``|`` combine conditions."""

    @property
    def children(self) -> tuple[Expression, ...]:
        """The direct subexpressions."""
        return ()

    def __add__(self, other: Operand) -> Expression:
        return apply_function("add", self, other)

    def __sub__(self, other: Operand) -> Expression:
        return apply_function("subtract", self, other)

    def __mul__(self, other: Operand) -> Expression:
        return apply_function("multiply", self, other)

    def __rmul__(self, other: float) -> Expression:
        return self if other == 1 else apply_function("multiply", other, self)

    def __truediv__(self, other: Operand) -> Expression:
        return apply_function("divide", self, other)

    def __neg__(self) -> Expression:
        return apply_function("negate", self)

    def __lt__(self, other: Operand) -> Expression:
        return apply_function("less", self, other)

    def __gt__(self, other: Operand) -> Expression:
        return apply_function("greater", self, other)

    def __and__(self, other: Expression) -> Expression:
        return apply_function("and", self, other)

    def __or__(self, other: Expression) -> Expression:
        return apply_function("or", self, other)


@dataclass(frozen=True, eq=False)
class Number(Expression):
    """A real constant."""

    value: float


@dataclass(frozen=True, eq=False)
class Index(Expression):
    """A constant index or decision."""

    value: int


@dataclass(frozen=True, eq=False)
class IntegerConstant(Expression):
    """An integer constant that does not depend on the language's index base."""

    value: int


@dataclass(frozen=True, eq=False)
class Slice(Expression):
    """The indices from ``start`` up to but not including ``stop``, in an array language."""

    start: Expression
    stop: Expression

    @property
    def children(self) -> tuple[Expression, ...]:
        return self.start, self.stop

    def is_full_axis(self, size: int | None) -> bool:
        """Return whether the slice covers an entire axis of length ``size``."""
        return [bound.value for bound in self.children if isinstance(bound, Index | IntegerConstant)] == [0, size]


@dataclass(frozen=True, eq=False)
class Variable(Expression):
    """A local scalar, or a vector of ``size`` elements. In an array language it has one such value per point of the
    batch.
    """

    name: str
    kind: Kind = "real"
    size: int | None = None

    def __getitem__(self, index: Expression | int) -> Element:
        return Element(self, (to_index(index),))


@dataclass(frozen=True, eq=False)
class Table(Expression):
    """A constant array of reals, or of indices if its values are integers."""

    name: str
    values: np.ndarray
    description: str

    @property
    def kind(self) -> Kind:
        """The kind of the elements."""
        return "index" if self.values.dtype.kind == "i" else "real"

    def __getitem__(self, indices: Expression | int | tuple[Expression | int, ...]) -> Element:
        return Element(self, tuple(map(to_index, indices if isinstance(indices, tuple) else (indices,))))


@dataclass(frozen=True, eq=False)
class Element(Expression):
    """An element of a vector or table. Tables are stored in row-major order."""

    array: Variable | Table
    indices: tuple[Expression, ...]

    @property
    def children(self) -> tuple[Expression, ...]:
        return self.array, *self.indices

    def format_indices(self, indices: Sequence[str], full_axis_text: str) -> list[str]:
        """Return the formatted ``indices``, with ``full_axis_text`` for each slice that covers its entire axis."""
        shape = self.array.values.shape if isinstance(self.array, Table) else (self.array.size,)
        axes = zip(self.indices, shape, indices, strict=True)
        return [
            full_axis_text if isinstance(index, Slice) and index.is_full_axis(size) else text
            for index, size, text in axes
        ]

    @property
    def is_full_array(self) -> bool:
        """Whether the indices select the entire array."""
        return not any(self.format_indices(["part"] * len(self.indices), ""))

    @property
    def is_slice(self) -> bool:
        """Whether the indices may select more than one element."""
        return any(
            isinstance(index, Slice) or (isinstance(index, Element) and index.is_slice) for index in self.indices
        )


@dataclass(frozen=True, eq=False)
class Apply(Expression):
    """An application of an operator or built-in function of the language."""

    function: str
    arguments: tuple[Expression, ...]

    @property
    def children(self) -> tuple[Expression, ...]:
        return self.arguments


@dataclass(frozen=True, eq=False)
class Call(Expression):
    """A call of a generated function."""

    function: Function
    arguments: tuple[Expression, ...]

    @property
    def children(self) -> tuple[Expression, ...]:
        return self.arguments


@dataclass(frozen=True)
class Declare:
    """A variable declaration. A vector without a value is filled by later statements."""

    variable: Variable
    value: Expression | None


@dataclass(frozen=True)
class Assign:
    """An assignment to a variable or an element."""

    target: Variable | Element
    value: Expression


@dataclass(frozen=True)
class For:
    """A loop from ``start`` up to but not including ``stop``."""

    keyword: ClassVar = "for"
    counter: Variable
    start: Expression
    stop: Expression
    step: int
    body: list[Statement] = field(default_factory=list)


@dataclass(frozen=True)
class Block:
    """An ``if`` or a ``while``."""

    keyword: Literal["if", "while"]
    condition: Expression
    body: list[Statement] = field(default_factory=list)


@dataclass(frozen=True)
class Return:
    """A return statement. Only a function with a scalar result may return early."""

    value: Expression


type Statement = Declare | Assign | For | Block | Return


@dataclass(eq=False)
class Function:
    """A pure function, with the tables that it is the first to read. It ends with a ``Return``."""

    name: str
    description: str
    parameters: tuple[Variable, ...]
    is_public: bool = False
    is_compute_intensive: bool = False
    """Whether its loops benefit from wide vector instructions."""
    tables: list[Table] = field(default_factory=list)
    body: list[Statement] = field(default_factory=list)

    @property
    def result(self) -> Variable:
        """The returned vector, or a placeholder variable with the kind of the returned scalar."""
        last = self.body[-1]
        assert isinstance(last, Return)
        is_vector = isinstance(last.value, Variable) and last.value.size is not None
        return last.value if is_vector else Variable("y", infer_kind(last.value))  # type: ignore[return-value]


def apply_function(function: str, *operands: Operand) -> Expression:
    """Return the application of the operator or built-in ``function`` to ``operands``."""
    return Apply(function, tuple(map(to_expression, operands)))


def select_value(condition: Expression, if_true: Operand, if_false: Operand) -> Expression:
    """Return a conditional expression. The unselected value has no effect, even if it is NaN."""
    return apply_function("where", condition, if_true, if_false)


def to_expression(operand: Operand) -> Expression:
    """Convert a number to a ``Number``; an expression is returned unchanged."""
    return operand if isinstance(operand, Expression) else Number(float(operand))


def to_index(index: Expression | int) -> Expression:
    """Convert an integer to an ``Index``; an expression is returned unchanged."""
    return index if isinstance(index, Expression) else Index(int(index))


def shift_index(index: Expression, offset: int) -> Expression:
    """Return the index or slice ``index`` shifted by ``offset``."""
    match index:
        case Index(value):
            return Index(value + offset)
        case Slice(start, stop):
            return Slice(shift_index(start, offset), shift_index(stop, offset))
        case Apply("add" | "subtract" as function, (base, IntegerConstant(previous_offset))):
            index, offset = base, offset + (previous_offset if function == "add" else -previous_offset)
    return apply_function("add" if offset > 0 else "subtract", index, IntegerConstant(abs(offset))) if offset else index


def infer_kind(value: Expression) -> Kind:
    """Return whether ``value`` is a real number, an index or a Boolean flag."""
    match value:
        case Index() | IntegerConstant() | Slice() | Apply("first_largest" | "interval"):
            return "index"
        case Apply("count_votes"):
            return "real"
        case Variable(kind=kind) | Table(kind=kind) | Element(Variable(kind=kind) | Table(kind=kind)):
            return kind
        case Call(function):
            return function.result.kind
        case Apply(function, arguments):
            return "flag" if function in _BOOLEAN_FUNCTIONS else infer_kind(arguments[-1])
    return "real"


def walk_statements(body: list[Statement]) -> Iterator[Statement]:
    """Yield every statement of ``body``, recursively."""
    for statement in body:
        yield statement
        if isinstance(statement, For | Block):
            yield from walk_statements(statement.body)


def walk_expressions(body: list[Statement]) -> Iterator[Expression]:
    """Yield every expression of ``body``, recursively, except the counter declarations of loops."""
    fields = (field for statement in walk_statements(body) for field in vars(statement).items())
    stack = [value for name, value in fields if isinstance(value, Expression) and name != "counter"]
    while stack:
        yield (node := stack.pop())
        stack.extend(node.children)
