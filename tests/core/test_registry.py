import pytest

from symrec.core.errors import UnsupportedError
from symrec.core.registry import Inapplicable, Registry, apply_first_method


def test_entries_are_imported_only_when_read():
    registry = Registry({"root": "math:sqrt", "missing": "absent_module:name"})
    assert list(registry) == ["root", "missing"] and "missing" in registry
    assert registry["root"](9) == 3
    with pytest.raises(ModuleNotFoundError):
        registry["missing"]


def test_register_appends_inserts_and_replaces():
    registry = Registry({"a": 1, "c": 3})
    registry.register("d", 4)
    registry.register("b", 2, before="c")
    registry.register("a", 0)
    assert list(registry.items()) == [("a", 0), ("b", 2), ("c", 3), ("d", 4)]


def test_first_applicable_method_is_used_and_reasons_are_reported():
    methods = {
        "halving": lambda n: Inapplicable("needs an even number") if n % 2 else n // 2,
        "negation": lambda n: -n if n < 0 else Inapplicable("needs a negative number"),
    }
    assert [apply_first_method(methods, "No method applies.", n) for n in (-4, -3, 0)] == [-2, 3, 0]
    with pytest.raises(UnsupportedError, match="halving needs an even number\n- negation needs a negative number"):
        apply_first_method(methods, "No method applies.", 3)
