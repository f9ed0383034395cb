import json
from pathlib import Path

import mpmath
import pytest
from scipy.stats import norm

import symrec as sr

FISH = ["salmon=Normal(5, 9)", "bass=Normal(18, 6)"]
NORMALS = ["Normal(0, 1)", "Normal(2, variance=1)"]


@pytest.fixture
def run_derive(run):
    def run_derive(*arguments):
        status, out, err = run("derive", *arguments, "--format", "json")
        assert (status, err) == (0, "")
        return json.loads(out)

    return run_derive


def test_boundaries_and_error_match_reference(run_derive):
    result = run_derive(*FISH, "--digits", "30")
    assert result["decisions"] == ["salmon", "bass"] and "risk" not in result
    assert [round(float(boundary), 3) for boundary in result["boundaries"]] == [11.198, 45.602]
    with mpmath.workdps(40):
        for x in map(mpmath.mpf, result["boundaries"]):
            assert abs(mpmath.npdf(x, 5, 9) / mpmath.npdf(x, 18, 6) - 1) < 1e-27
    error = result["error"]
    assert error["value"].startswith("0.186991307567546") and float(error["bound"]) < 1e-30
    assert error["guarantee"] == "certified" and "erfc" in error["exact"]


def test_priors_in_order_and_by_name(run_derive):
    assert run_derive(*FISH, "--priors", "1/3", "2/3") == run_derive(
        "--priors", "bass=2/3", "salmon=1/3", "--digits=15", *FISH
    )


def test_losses_and_a_reject_option(run_derive):
    result = run_derive(*NORMALS, "--loss", "0 1 1/4; 1 0 1/4", "--decisions", "ask")
    low, high = map(float, result["boundaries"])
    assert result["decisions"] == ["H1", "H2", "ask"] and high - low == pytest.approx(float(mpmath.log(3)))
    assert float(result["error"]["value"]) == pytest.approx(norm.sf(high))
    assert float(result["risk"]["value"]) == pytest.approx(norm.sf(high) + (norm.cdf(high) - norm.cdf(low)) / 4)


@pytest.mark.slow
def test_criteria_roc_and_bounds_from_a_model_file(run_derive):
    sr.save(sr.Problem(NORMALS, [0.9, 0.1]), "model.toml")
    assert list(map(float, run_derive("model.toml", "--criterion", "minimax")["boundaries"])) == [1]
    (boundary,) = run_derive("model.toml", "--criterion", "neyman-pearson", "--level", "5%")["boundaries"]
    assert float(boundary) == pytest.approx(norm.isf(0.05))
    result = run_derive("model.toml", "--roc", "--bounds", "--method", "quadrature")
    assert float(result["roc"]["area"]["value"]) == pytest.approx(norm.cdf(2**0.5))
    assert "quadrature" in result["error"]["method"] and result["bounds"]


def test_saved_rule_gives_same_report(run_derive):
    original_report = run_derive(*FISH, "--level", "0.1", "-o", "rule.toml")
    assert run_derive("rule.toml") == original_report


def test_symbols_and_rules_without_densities(run_derive):
    assert run_derive("Normal(0, 1)", "Normal(m, 1)")["boundaries"] == ["m/2"]
    sr.save(sr.prototype_rule([0, 3]), "rule.toml")
    result = run_derive("rule.toml")
    assert float(result["boundaries"][0]) == 1.5 and "error" not in result


@pytest.mark.parametrize(
    ("suffix", "expected_prefix"), [("html", "<!DOCTYPE"), ("tex", "\\documentclass"), ("md", "## 1.")]
)
def test_output_suffix_selects_format(suffix, expected_prefix, run):
    assert run("derive", *FISH, "-o", f"fish.{suffix}") == (0, "", "")
    assert Path(f"fish.{suffix}").read_text(encoding="utf-8").startswith(expected_prefix)


@pytest.mark.parametrize("options", [[], ["--plot-kind", "risk"]])
def test_plot_is_saved_and_derivation_is_printed(options, run):
    assert "Answer" in run("derive", *NORMALS, "--plot", "plot.svg", *options).out
    assert "<svg" in Path("plot.svg").read_text(encoding="utf-8")


def test_class_names_with_special_characters(run_derive):
    names = ["=1+1", "<script>", "bass (large)", "-a"]
    assert run_derive(*(f"{name}=Normal({mean}, sd=1)" for mean, name in enumerate(names)))["decisions"] == names


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["missing.toml"], "Cannot read missing.toml"),
        (["Normal(0, 1)"], "at least two classes"),
        (["a=Normal(0, 1)", "a=Normal(1, 1)"], "given to 2 classes"),
        (["N(0, 4)", "N(1, 4)"], "ambiguous"),
        ([*FISH, "--priors", "0.5", "0.6"], "not 1"),
        ([*FISH, "--criterion", "neyman-pearson"], "--level"),
        ([*FISH, "--loss", "0, 1"], "loss"),
        ([*FISH, "--digits", "0"], "at least 1"),
    ],
)
def test_invalid_input_preserves_existing_output(arguments, message, run):
    Path("out.txt").write_text("old")
    status, _, err = run("derive", *arguments, "-o", "out.txt")
    assert (status, Path("out.txt").read_text()) == (2, "old") and message in err


@pytest.mark.parametrize("priors", ["1/4,3/4", "1/4, 3/4", "[0.25,0.75]", "0,25 0,75", "0,25", "H2=3/4,H1=1/4"])
def test_priors_accept_separator_and_decimal_commas(priors, run):
    out = run("derive", "Normal(0, 1)", "Normal(2, 1)", "--format", "json", "--priors", *priors.split()).out
    assert json.loads(out)["exact_boundaries"] == ["1 - log(3)/2"]


@pytest.mark.parametrize("options", [["-o", "a.pdf"], ["-o", "a.pdf", "--plot", "a.pdf"]])
def test_unsupported_output_suffix_writes_no_file(options, run, tmp_path):
    assert run("derive", "Normal(0, 1)", "Normal(2, 1)", *options).status == 2
    assert not (tmp_path / "a.pdf").exists()
