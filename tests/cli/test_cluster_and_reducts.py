import json
from pathlib import Path

import pytest

POINTS_CSV = "name,x,y\na,0,0\nb,0.1,0\nc,5,5\nd,5.5,5\n"
WALK_CSV = (
    "who,Age,LEMS,Walk\nA,young,50,Yes\nB,young,0,No\nC,middle,10,No\nD,middle,10,Yes\nE,old,30,No\nF,young,30,Yes\n"
)


def run_json(run, *arguments):
    outcome = run(*arguments, "--format", "json")
    assert outcome.status == 0, outcome.err
    return json.loads(outcome.out)


@pytest.mark.parametrize(
    "options",
    [
        ["-k", 2],
        ["-k", 2, "--doubles"],
        ["--start", "0 0; 9 9", "--update", "move"],
        ["--partition", "{a, b, c}, {4}"],
        ["--threshold", "1/2"],
        ["--method", "maximin"],
        ["--method", "centroid", "-k", 2],
    ],
)
def test_every_method_finds_two_separated_clusters(run, options):
    Path("points.csv").write_text(POINTS_CSV)
    summary = run_json(run, "cluster", "points", "points.csv", *options, "--labels", "out.csv")
    assert sorted(summary["clusters"]) == [["a", "b"], ["c", "d"]]
    first_cluster = summary["clusters"].index(["a", "b"]) + 1
    assert Path("out.csv").read_text().splitlines()[:3] == [
        "name,x,y,cluster",
        f"a,0,0,{first_cluster}",
        f"b,0.1,0,{first_cluster}",
    ]


def test_densities_from_text_and_from_groups(run):
    tree = run_json(run, "cluster", "densities", "Uniform(0, 4)", "Uniform(5, 6)", "Uniform(1, 5)")
    assert (tree["heights"][0]["exact"], tree["linkage"][0]) == ("1/4", [0, 2, 0.25, 2])
    Path("marks.csv").write_text(
        "group,mark\n" + "".join(f"{g},{m + i}\n" for g, m in zip("ABC", (0, 20, 1), strict=True) for i in range(5))
    )
    for options in (["-k", 2], ["--width", 0.5], ["--method", "hierarchical", "-k", 2], ["--partition", "A; B C"]):
        assert sorted(run_json(run, "cluster", "densities", "marks.csv", *options)["clusters"]) == [["A", "C"], ["B"]]


def test_reducts_exclude_name_column(run):
    Path("walk.csv").write_text(WALK_CSV)
    summary = run_json(run, "reducts", "walk.csv", "--approximate", "Yes")
    assert (summary["reducts"], summary["dependency"]) == ([["Age", "LEMS"]], "2/3")
    assert summary["approximations"]["Yes"]["boundary"] == ["C", "D"]
    assert summary["rules"][0] == {"if": {"Age": "young", "LEMS": 50}, "then": "Yes", "support": 1, "matches": 1}
    assert run_json(run, "reducts", "walk.csv", "--plain")["reducts"] == [["LEMS", "Walk"]]


def test_numeric_columns_are_discretised(run):
    Path("sizes.csv").write_text("size,kind\n" + "".join(f"{n},{'abc'[n // 10]}\n" for n in range(30)))
    assert run_json(run, "reducts", "sizes.csv")["cuts"] == {"size": [9.5, 19.5]}
    assert "cuts" not in run_json(run, "reducts", "sizes.csv", "--discretise", "none")


@pytest.mark.parametrize(
    ("text", "arguments", "message"),
    [
        (POINTS_CSV, ["cluster", "points", "-k", 5], "5 clusters cannot be made from 4"),
        (POINTS_CSV, ["cluster", "points", "-k", 2, "--threshold", 1], "no use for --threshold"),
        (POINTS_CSV, ["cluster", "points", "--method", "k-means"], "with -k"),
        (POINTS_CSV, ["cluster", "points", "--partition", "1 2; 3 5"], "no item 5"),
        (POINTS_CSV, ["cluster", "points", "-k", 2, "--labels", "table.csv"], "also the input"),
        (POINTS_CSV.replace("5.5", ""), ["cluster", "points"], "row 5, column 'x': the value is missing"),
        (POINTS_CSV + "Total,10.6,10\n", ["cluster", "points"], "'Total' marks a summary"),
        ("Class,cap,smell\ne,a,b\np,a,c\n", ["reducts"], "could be 'Class' or the last"),
        ("a,d,who\n0,n,A\n0,y,B\n1,y,C\n1,y,D\n", ["reducts"], "'who', differs in every row"),
        (POINTS_CSV.replace("5.5", "#DIV/0!"), ["reducts"], "'#DIV/0!' is not a number"),
        (WALK_CSV.replace("old", "?"), ["reducts"], "row 6, column 'Age': the value is missing"),
        (WALK_CSV.replace("A,young", "A,Young"), ["reducts"], "only in case"),
        (WALK_CSV, ["reducts", "--approximate", "Maybe", "--"], "Unknown decision"),
    ],
)
def test_invalid_input_exits_with_status_2(run, text, arguments, message):
    Path("table.csv").write_text(text)
    outcome = run(*arguments, "table.csv")
    assert (outcome.status, outcome.out) == (2, "")
    assert message in outcome.err


@pytest.mark.parametrize(
    "options",
    [
        ["--start", "(0, 0); (9, 9)"],
        ["--start", "[[0, 0], [9, 9]]"],
        ["--start", "0 9", "--features", "x"],
        ["--partition", "New York, b, c; d"],
    ],
)
def test_start_syntaxes_are_parsed_and_class_column_is_excluded(run, options):
    Path("points.csv").write_text("name,x,y,class\nNew York,0,0,1\nb,0.1,0,900\nc,5,5,1\nd,5.5,5,900\n")
    assert run_json(run, "cluster", "points", "points.csv", *options)["clusters"] == [["New York", "b"], ["c", "d"]]


@pytest.mark.parametrize("start", ["0,5 0; 9 9", "a b; c d", ""])
def test_invalid_start_error_names_option(run, start):
    Path("points.csv").write_text(POINTS_CSV)
    outcome = run("cluster", "points", "points.csv", "--start", start)
    assert (outcome.status, "of --start must have 2 numbers" in outcome.err) == (2, True)


def test_plot_labels_columns_and_rejects_single_item_tree(run):
    Path("points.csv").write_text(POINTS_CSV.replace("x,y", "height,girth"))
    assert run("cluster", "points", "points.csv", "-k", 2, "--plot", "points.svg").status == 0
    assert "girth" in Path("points.svg").read_text()
    assert "no merge to draw" in run("cluster", "densities", "Normal(0, 1)", "--plot", "tree.svg").err


def test_unique_names_and_dates_are_not_attributes(run):
    rows = [f"{n},p{n},2024-01-{n:02},{n % 2},{n % 3},{n % 2}\n" for n in range(1, 21)]
    Path("visits.csv").write_text("id,who,when,odd,third,ill\n" + "".join(rows))
    assert run_json(run, "reducts", "visits.csv")["reducts"] == [["odd"]]


def test_centres_of_many_points_are_printed_as_decimals(run):
    Path("points.csv").write_text("x\n" + "1\n" * 46 + "2\n")
    assert "1.02128" in run("cluster", "points", "points.csv", "-k", 1).out


def test_row_numbers_in_short_tables_are_excluded(run):
    Path("table.csv").write_text("U,a,b,d\n1,0,1,0\n2,0,0,1\n3,1,1,1\n4,1,0,0\n")
    assert run_json(run, "reducts", "table.csv")["reducts"] == [["a", "b"]]
    Path("points.csv").write_text("Point,x,y\n1,0,1\n2,1,1\n3,5,4\n4,6,4\n")
    assert "Using the columns x, y." in run("cluster", "points", "points.csv", "-k", 2).err
