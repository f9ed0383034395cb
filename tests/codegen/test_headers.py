import os
import random
import subprocess
from pathlib import Path

import pytest

import symrec as sr

SEEDS = range(int(os.environ.get("SYMREC_SEEDS", "1")))
MAIN_TEMPLATE = '#include "m%s"\nint main(void) { %s x = 1000; return m_classify(&x) != 1; }\n'


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize(
    ("compiler", "suffix", "header_suffix", "flags"),
    [
        ("gcc", ".c", ".h", "-std=c99 -O0"),
        ("gcc", ".c", ".h", "-std=c99 -O2 -flto -ffunction-sections -fdata-sections -Wl,--gc-sections"),
        ("g++", ".cpp", ".hpp", "-std=c++11 -O1"),
    ],
)
@pytest.mark.slow
def test_header_links_only_with_matching_source(compiler, suffix, header_suffix, flags, seed, run, require):
    mean = random.Random(seed).randint(1, 99)
    for name, shift in ("m", 0), ("other", 1):
        sr.save(sr.Problem(["Normal(0, 1)", f"Normal({mean + shift}, 1)"]), f"{name}.toml")

    def build_program(real_type):
        Path(f"main{suffix}").write_text(MAIN_TEMPLATE % (header_suffix, real_type))
        options = f"{flags} -Wall -Wextra -pedantic main{suffix} m{suffix} -lm -o main"
        return subprocess.run([require(compiler), *options.split()], capture_output=True, text=True)

    assert run("code", "m.toml", "--float32", "-o", f"m{suffix}").status == 0
    assert build_program("float").stderr == "" and subprocess.run("./main").returncode == 0
    for arguments, real_type in (["m.toml"], "double"), (["other.toml", "--float32", "--name", "m"], "float"):
        assert run("code", *arguments, "-o", f"m{header_suffix}").status == 0
        result = build_program(real_type)
        assert result.returncode != 0 and "m_float" in result.stderr


def test_implicit_header_overwrites_only_generated_file(run):
    for formula in "x", "x + y":
        assert run("code", "--formula", formula, "-o", "m.c") == (0, "", "")
    assert "double model(double x, double y);" in Path("m.h").read_text()
    Path("m.h").write_text("// Written by hand.\n")
    assert "m.h was not generated" in run("code", "--formula", "x", "-o", "m.c").err
    assert Path("m.h").read_text() == "// Written by hand.\n"


@pytest.mark.parametrize(
    "arguments", [["-l", "c", "-o", "m.py"], ["--header", "-o", "m.c"], ["-l", "c", "-o", "m.hpp"]]
)
def test_mismatched_output_suffix_is_rejected(arguments, run):
    assert "wrong suffix" in run("code", "--formula", "x", *arguments).err
    assert os.listdir() == []


@pytest.mark.parametrize("edition", ["2018", "2021", "2024"])
@pytest.mark.slow
def test_the_rust_self_test_compiles_in_every_edition(edition, tmp_path, require):
    problem = sr.Problem(["Normal(0, 1)", "Normal(2, 3)"])
    (tmp_path / "m.rs").write_text(sr.generate(problem, "rust", "m", self_test=True))
    options = f"--edition {edition} --crate-type lib --emit metadata -D warnings m.rs"
    result = subprocess.run([require("rustc"), *options.split()], cwd=tmp_path, capture_output=True, text=True)
    assert (result.returncode, result.stderr) == (0, "")
