import pkgutil
from typing import get_args

import pytest

from symrec.report.formats import FORMATS, FormatName
from symrec.report.plots.dispatch import PLOTS


@pytest.mark.parametrize("type_name", [name for name in PLOTS if name.startswith(("symrec.", "builtins:"))])
def test_plot_key_names_the_module_that_defines_the_class(type_name):
    result_type = pkgutil.resolve_name(type_name)
    assert f"{result_type.__module__}:{result_type.__qualname__}" == type_name
    assert callable(PLOTS[type_name])


def test_format_name_lists_the_built_in_formats():
    built_in_names = [name for name in FORMATS if str(FORMATS[name].writer).startswith("symrec.")]
    assert built_in_names == list(get_args(FormatName.__value__))
