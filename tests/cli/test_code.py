import pytest

import symrec as sr


@pytest.fixture
def fish_problem(run):
    sr.save(problem := sr.Problem({"salmon": "Normal(5, 9)", "bass": "Normal(18, 6)"}), "fish.toml")
    return problem


def test_default_name_is_model_file_stem(run, fish_problem):
    assert run("code", "fish.toml", "--language", "c") == (0, sr.generate(fish_problem, "c", "fish"), "")


def test_output_suffix_selects_language_and_header(run, fish_problem, tmp_path):
    for path in "out.R", "out.h":
        assert run("code", "fish.toml", "--name", "f", "--self-test", "-o", path) == (0, "", "")
    assert (tmp_path / "out.R").read_text() == sr.generate(fish_problem, "r", "f", self_test=True)
    assert (tmp_path / "out.h").read_text() == sr.generate(fish_problem, "c", "f", self_test=True, header=True)


def test_float32_reports_disagreement_count(run, fish_problem):
    outcome = run("code", "fish.toml", "-l", "rust", "--float32", "--no-posteriors")
    assert "differs from the exact rule's at 0 of 20,000" in outcome.err
    assert "f32" in outcome.out
    assert "posteriors" not in outcome.out


def test_free_symbols_require_set_option(run):
    sr.save(sr.Problem(["Normal(0, 1)", "Normal(mu, 1)"]), "m.toml")
    assert "depends on mu" in run("code", "m.toml", "-l", "c").err
    assert "x[0] <= 0.25" in run("code", "m.toml", "-l", "c", "--set", "mu=1/2").out


def test_formula_generates_function(run):
    exec(run("code", "--formula", "a x^2 + ln(b)", "-l", "python", "--name", "f").out, code := {})
    assert code["f"](a=2, b=1, x=3) == 18


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["fish.toml"], "--language"),
        (["-l", "c"], "either a model file or --formula"),
        (["fish.toml", "-l", "c", "--set", "mu"], "such as mu=5"),
        (["fish.toml", "-l", "c", "-o", "fish.toml"], "would replace the model"),
        (["fish.toml", "-l", "cobol", "-o", "out.c"], "Unknown language"),
    ],
)
def test_invalid_input_exits_with_status_2_and_writes_nothing(run, fish_problem, tmp_path, arguments, message):
    outcome = run("code", *arguments)
    assert (outcome.status, outcome.out) == (2, "")
    assert message in outcome.err
    assert [path.name for path in tmp_path.iterdir()] == ["fish.toml"]
    assert sr.load("fish.toml") == fish_problem
