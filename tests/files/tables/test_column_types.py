import datetime
import os
import random
from fractions import Fraction

import pytest

from symrec import SymrecError
from symrec.files import read_table
from symrec.files.tables.categories import read_categories
from symrec.files.tables.column_roles import has_dates, has_measurements
from symrec.files.tables.sample_reader import SampleReader

SEEDS = range(int(os.environ.get("SYMREC_SEEDS", "12")))


@pytest.fixture
def create_table(tmp_path):
    def create_table(rows):
        (tmp_path / "table.csv").write_text("".join(",".join(map(str, row)) + "\n" for row in rows))
        return read_table(tmp_path / "table.csv")

    return create_table


@pytest.mark.parametrize(
    ("cells", "is_date"),
    [
        ("1/3 15/4", True),
        ("3/14 4/15 NA", True),
        ("1/2 2/4", True),
        ("1/3 2/3 3/3 4/3", True),
        ("3/2024 11/2024", True),
        ("1/3 15/4/2024", True),
        ("1/3 1/2 3/4", False),
        ("3/2 15/4 13/8", False),
        ("6/10 7/10 10/10", False),
        ("1/3 15/4 2", False),
        ("1/3 -15/4", False),
        ("15/4 4/15", False),
    ],
)
def test_dates_are_distinguished_from_fractions(cells, is_date, create_table):
    table = create_table([("a", "b"), *((cell, 1.5) for cell in cells.split())])
    assert (has_dates(table, "a"), has_measurements(table, "a")) == (is_date, not is_date)


@pytest.mark.parametrize("seed", SEEDS)
def test_random_dates_and_fractions_are_detected(seed, create_table):
    generator = random.Random(seed)
    row_count, template = generator.choice([30, 3000]), generator.choice(["{0.day}/{0.month}", "{0.month}/{0.day}"])
    days = [datetime.date(2024, 1, 1) + datetime.timedelta(generator.randrange(366)) for _ in range(row_count)]
    dates = list(map(template.format, sorted(days) if seed % 2 else days))
    fractions = [Fraction(generator.randint(1, 30), generator.randint(2, 12)) for _ in days]
    table = create_table([("a", "b"), *zip(dates, fractions, strict=True)])
    assert has_dates(table, "a") and has_measurements(table, "b")
    rows = table.read()
    assert read_categories(rows, "a").tolist() == dates
    assert rows.fractions(["b"]) == [[fraction] for fraction in fractions]


@pytest.mark.parametrize("seed", SEEDS)
def test_text_table_keeps_all_rows_with_or_without_header(seed, create_table):
    generator = random.Random(seed)
    values = [["sunny", "rain", "fog"], ["hot", "mild"], ["yes", "no"], ["flu", "healthy"]]
    rows = [list(map(generator.choice, values)) for _ in range(generator.randint(25, 60))]
    if seed % 2:
        rows = [[f"D{index}", *row] for index, row in enumerate(rows)]
    header = ["day", "outlook", "heat", "cough", "flu"][-len(rows[0]) :]
    for content in rows, [header, *rows]:
        table = create_table(content)
        parsed_rows = table.read()
        assert list(map(list, zip(*map(parsed_rows.text, table.columns), strict=True))) == rows


@pytest.mark.parametrize(
    "content", ["u,v p,q r,s p,s u,v r,q", "rare,hot,no sun,hot,no sun,mild,yes", "a,b,c a,a,c b,b,a"]
)
def test_ambiguous_text_first_row_raises(content, create_table):
    with pytest.raises(SymrecError, match="data or a header"):
        create_table(line.split(",") for line in content.split())


@pytest.mark.parametrize("seed", SEEDS)
def test_stray_character_does_not_create_class(seed, create_table):
    generator = random.Random(seed)
    labels = ["setosa", "sea bass"] * 4
    row_index, cells = generator.choice([0, 1, 5]), list(labels)
    offset = generator.randint(0, len(labels[row_index]))
    cells[row_index] = labels[row_index][:offset] + generator.choice("\t\t\u200b") + labels[row_index][offset:]
    content = [("x", "kind"), *((1.5, cell) for cell in cells)]
    reader = SampleReader(create_table(content), "kind", ["x"])
    samples = reader.concatenate_blocks(list(reader.iterate_blocks()))
    assert [samples.classes[label] for label in samples.labels] == labels
    assert read_categories(create_table(content).read(), "kind").tolist() == labels


def test_unmatched_label_with_tab_raises(create_table):
    table = create_table([("x", "kind"), (1, "bass"), (2, "bass\tmore"), (3, "bass")])
    with pytest.raises(SymrecError, match=r"row 3.*holds a tab"):
        list(SampleReader(table, "kind", ["x"]).iterate_blocks())
