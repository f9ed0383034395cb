import json

import pytest


def test_laguerre_squared_norms(run):
    result = run("polynomials", "laguerre", "--degree", "3", "--format", "json")
    assert result.status == 0
    assert [str(norm) for norm in json.loads(result.out)["squared_norms"]] == ["1", "1", "4", "36"]


@pytest.mark.parametrize("format", ["text", "latex", "markdown", "html"])
@pytest.mark.parametrize(
    "arguments",
    [
        ("chebyshev", "--interval", "-2", "2"),
        ("jacobi(1, 2)",),
        ("Beta(2, 3)",),
        ("weight(x^2, 0, 1)",),
        ("legendre", "--expand", "|x|"),
    ],
    ids=" ".join,
)
def test_each_system_renders_in_each_format(run, arguments, format):
    result = run("polynomials", *arguments, "--degree", "2", "--format", format)
    assert (result.status, result.err) == (0, "")
    assert "Squared norm" in result.out


@pytest.mark.parametrize("arguments", [(), ("--expand", "|x|")], ids=["system", "expansion"])
def test_plot_is_saved_as_svg(run, tmp_path, arguments):
    assert run("polynomials", "legendre", *arguments, "--plot", "plot.svg").status == 0
    assert "<svg" in (tmp_path / "plot.svg").read_text()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [(("Cauchy(0, 1)",), "no moment"), (("hermit",), "Did you mean"), (("legendre", "--interval", "1"), "two ends")],
)
def test_invalid_input_exits_with_status_2(run, arguments, message):
    result = run("polynomials", *arguments)
    assert result.status == 2
    assert message in result.err
