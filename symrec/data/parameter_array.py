"""Parameter vectors and matrices, which stay float arrays until their exact form is requested."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import sympy as sp
from flint import arb, arb_mat

from symrec.core.errors import LimitError, ModelError, UnsupportedError
from symrec.core.immutable import Immutable
from symrec.core.order_validation import reject_unordered
from symrec.core.threads import lazy, precision_lock
from symrec.data.frames import convert_to_array, is_array_like
from symrec.notation import scalar
from symrec.symbolic.balls.evaluation import approximate_as_float, enclose_number
from symrec.symbolic.exact_numbers import to_exact, unify_symbols_by_name

_MAX_EXACT_INTEGER = 2**53
_ARRAY_LIKE_TYPES = np.ndarray, list, tuple, str, sp.MatrixBase


class ParameterArray(Immutable):
    """A vector or matrix of float64 values, each denoting its shortest decimal, or of SymPy expressions."""

    values: np.ndarray
    is_float: bool
    free_symbols: frozenset[sp.Symbol]

    def __init__(self, values: np.ndarray) -> None:
        is_float = values.dtype != object
        symbols = frozenset() if is_float else frozenset(s for entry in values.flat for s in entry.free_symbols)
        if symbols and (replacements := unify_symbols_by_name(symbols)):
            values = np.frompyfunc(lambda entry: entry.xreplace(replacements), 1, 1)(values)
            symbols = symbols.difference(replacements)
        values.flags.writeable = False
        self.__dict__.update(values=values, is_float=is_float, free_symbols=symbols)

    @lazy
    def exact(self) -> sp.ImmutableMatrix:
        """A SymPy matrix; a vector is a column."""
        return sp.ImmutableMatrix(self.rows)

    @lazy
    def rows(self) -> tuple[tuple[sp.Expr, ...], ...]:
        """The exact entries; a vector has one in each row."""
        rows = self.values.reshape(len(self.values), -1).tolist()
        return tuple(tuple(map(to_exact, row) if self.is_float else row) for row in rows)

    @property
    def array(self) -> np.ndarray:
        """The entries rounded to float64."""
        return self.values if self.is_float else self._float_array

    @lazy
    def _float_array(self) -> np.ndarray:
        if self.free_symbols:
            names = ", ".join(sorted(map(str, self.free_symbols)))
            raise UnsupportedError(f"This needs numbers, but there are the symbols {names}. Use substitute().")
        array = np.array([approximate_as_float(entry) for entry in self.values.flat]).reshape(self.values.shape)
        if not np.isfinite(array).all():
            raise LimitError("This works in doubles, so numbers must lie below 1e308. Change the units.")
        array.flags.writeable = False
        return array

    def to_arb_matrix(self) -> arb_mat:
        """Return the entries as an Arb matrix at the current precision; a vector is a column."""
        flat = self.values.ravel().tolist()
        enclosed = {entry: arb(repr(entry)) if self.is_float else enclose_number(entry) for entry in set(flat)}
        return arb_mat(len(self.values), len(flat) // len(self.values), [enclosed[entry] for entry in flat])

    @property
    def argument_value(self) -> Any:
        """The entries in the form used by ``Value.arguments``."""
        if self.is_float:
            return self.values
        return tuple(self.values) if self.values.ndim == 1 else tuple(map(tuple, self.values))

    def __eq__(self, other: object) -> bool:
        if self is other:
            return True
        if not isinstance(other, ParameterArray) or self.values.shape != other.values.shape:
            return False
        if not (self.free_symbols or other.free_symbols or _are_equal(self.array, other.array)):
            return False
        return (self.is_float and other.is_float) or self.exact == other.exact

    def __hash__(self) -> int:
        return self._hash

    @lazy
    def _hash(self) -> int:
        return hash(self.exact if self.free_symbols else (self.array + 0.0).tobytes())


def _are_equal(first: np.ndarray, second: np.ndarray) -> bool:
    return first.item(0) == second.item(0) and not np.count_nonzero(first != second)


def parse_parameter_array(value: Any, description: str) -> ParameterArray:
    """Parse nested lists, an array, a data frame or a SymPy matrix of finite numbers, text or expressions."""
    if isinstance(value, ParameterArray):
        return value
    if not isinstance(value, _ARRAY_LIKE_TYPES) and isinstance(value, Iterable):
        if isinstance(value, Mapping):
            raise ModelError(f"{description} must be a list, in the order of the features, and not a dict.")
        value = convert_to_array(value) if is_array_like(value) else list(reject_unordered(value, description))
    if isinstance(value, np.ndarray) and value.dtype.kind in "iu" and value.size and abs(value).max() < 2**53:
        value = value.astype(np.float64)
    elif not (isinstance(value, np.ndarray) and value.dtype.kind == "f"):
        value = np.array(value.tolist() if isinstance(value, sp.MatrixBase) else value, dtype=object)
        if not all(map(_is_float64_representable, value.flat)):
            return ParameterArray(_parse_exact_entries(value, description))
    elif value.dtype.itemsize < 8:
        value = value.astype(str)  # Widening float32 to float64 would change its shortest decimal.
    float_values = np.array(value, dtype=np.float64, order="C")
    if np.count_nonzero(np.isfinite(float_values)) < float_values.size:
        raise ModelError(
            f"{description} must hold finite numbers, but has {float_values[~np.isfinite(float_values)][0]}."
        )
    return ParameterArray(float_values)


def parse_parameter_vector(value: Any, description: str) -> ParameterArray:
    """Parse a list of parameters, or a matrix with one row or column."""
    entries = parse_parameter_array(value, description)
    values = entries.values
    if values.size == 0 or values.size != max(values.shape, default=1):
        raise ModelError(f"{description} must be a list of numbers, one for each feature, such as [0, 1].")
    return entries if values.ndim == 1 else ParameterArray(values.ravel())


def _is_float64_representable(entry: object) -> bool:
    return isinstance(entry, float) or (type(entry) is int and abs(entry) <= _MAX_EXACT_INTEGER)


@precision_lock
def _parse_exact_entries(raw_entries: np.ndarray, description: str) -> np.ndarray:
    entries = np.empty(raw_entries.shape, dtype=object)
    for index, entry in np.ndenumerate(raw_entries):
        if isinstance(entry, list | tuple | np.ndarray):
            raise ModelError(f"{description} has rows of different lengths. Give every row one entry for each feature.")
        number = entry if isinstance(entry, sp.Rational) else scalar(entry, f"An entry of {description.lower()}")
        if not number.is_Rational and number.is_infinite:
            raise ModelError(f"{description} must hold finite numbers, but has {number}.")
        entries[index] = number
    return entries
