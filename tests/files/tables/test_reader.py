from fractions import Fraction

import numpy as np
import openpyxl
import pytest

from symrec import SymrecError
from symrec.files.tables import sources
from symrec.files.tables.csv_output import format_csv_rows
from symrec.files.tables.reader import read_table

CANONICAL_CSV = "size,mass,kind\n1.5,1200,café\n-2.25,3,b\n3,0.5,b\n"
EXPECTED_NUMBERS = [[1.5, 1200], [-2.25, 3], [3, 0.5]]
CSV_VARIANTS = {
    "clean": CANONICAL_CSV,
    "Windows": CANONICAL_CSV.replace("\n", "\r\n").encode("utf-8-sig"),
    "Unicode text": CANONICAL_CSV.replace(",", "\t").encode("utf-16"),
    "old Mac": CANONICAL_CSV.replace("\n", "\r"),
    "German": "sep=;\nsize;mass;kind\n1,5;1.200,0;café\n-2,25;3;b\n3;0,5;b",
    "quoted commas": 'size,mass,kind\n"1,5",1200,café\n"-2,25",3,b\n3,"0,5",b\n',
    "thousands": 'size,mass,kind\n1.5,"1,200",café\n−2.25,3,b\n6/2,50%,b\n',
    "title": "Fish, measured in May\n\n" + CANONICAL_CSV,
    "padded title": "Fish,,\nDate:,2024,\n,,\n" + CANONICAL_CSV + ",,\n",
    "comment": "# size, mass and, kind\n" + CANONICAL_CSV,
    "fenced": f"```csv\n{CANONICAL_CSV}```\n",
    "full width": CANONICAL_CSV.replace("1.5", "１．５"),
    "savetxt": "# " + CANONICAL_CSV,
    "empty rows": "\n" + CANONICAL_CSV.replace("\n", "\n \n"),
    "typed": 'Size, MASS , kind\n1.5, 1200, "café"\n-2.25, 3, "b"\n3, .5, "b"\n',
    "aligned": " size  mass kind\n  1.5  1200 café\n-2.25     3 b\n    3   0.5 b\n",
    "trailing separators": "size|mass|kind\n1.5|1200|café|\n-2.25|3|b|\n3|0.5|b|\n",
    "from R": '"","size","mass","kind"\n"1",1.5,1.2e3,"café"\n"2",-2.25,3,"b"\n"3",3,0.5,"b"\n',
    "R's write.table": '"size" "mass" "kind"\n"1" 1.5 1200 "café"\n"2" -2.25 3 "b"\n"3" 3 0.5 "b"\n',
    "spaces and decimal commas": "size mass kind\n1,5 1200 café\n-2,25 3 b\n3 0,5 b\n",
    "comments between": CANONICAL_CSV.replace("café\n", "café\n# second day\n") + "# end\n",
    "long note": CANONICAL_CSV.replace("kind", "kind,note").replace("café", "café," + "1" * 300_000),
    "notes": 'size,mass,kind,note\n1.5,1200,café,5" fin\n-2.25,3,b\n3,0.5,b,"two\nlines"\n',
}


@pytest.fixture
def create_table(tmp_path):
    def create_table(content):
        path = tmp_path / "table.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_table(path)

    return create_table


def assert_expected_content(table, names=("size", "mass", "kind")):
    *features, label = map(table.resolve_column, names)
    rows = table.read()
    assert rows.numbers(features).tolist() == rows.fractions(features) == EXPECTED_NUMBERS
    assert rows.text(label) == ["café", "b", "b"]
    return rows


@pytest.mark.parametrize("variant", CSV_VARIANTS)
def test_every_csv_variant_gives_same_table(variant, create_table):
    assert_expected_content(create_table(CSV_VARIANTS[variant]))


@pytest.mark.parametrize(
    ("encoding", "name"),
    [
        ("cp1252", "café"),
        ("cp1250", "łosoś"),
        ("cp1251", "лосось"),
        ("cp1258", "Đông"),
        ("sjis", "鮭"),
        ("gbk", "鲈鱼"),
    ],
)
def test_a_code_page_is_never_guessed(encoding, name, create_table, tmp_path):
    with pytest.raises(SymrecError, match=r"not text in the encoding UTF-8.*table.csv#windows-1252"):
        create_table(CANONICAL_CSV.replace("café", name).encode(encoding))
    assert read_table(tmp_path / f"table.csv#{encoding}").read().text("kind") == [name, "b", "b"]


def test_headerless_file_keeps_all_rows(create_table):
    assert_expected_content(create_table(CANONICAL_CSV.partition("\n")[2]), ("x1", "x2", "3"))


def test_numeric_headers_are_detected(create_table):
    assert create_table("0,1\n1.5,2\n3,4\n").columns == ("0", "1")
    assert create_table("400,410,kind\n" + "1.5,2,a\n3,4,b\n" * 5).columns == ("400", "410", "kind")


def test_one_column_with_decimal_commas(create_table):
    assert create_table("size\n1,5\n2\n3,25\n").read().fractions(["size"]) == [[Fraction(3, 2)], [2], [Fraction(13, 4)]]


def test_workbook_sheet_selection_and_row_numbers(tmp_path):
    workbook = openpyxl.Workbook()
    workbook.active["A1"] = "See the next sheet"
    sheet = workbook.create_sheet()
    sheet["B2"] = "Fish"
    for row in [[], ["size", "mass", "kind"], [1.5, 1200, "café"], [], ["-2.25", 3, "b"], [3, 0.5, "b"]]:
        sheet.append([None, *row])
    workbook.save(tmp_path / "fish.xlsx")
    assert assert_expected_content(read_table(tmp_path / "fish.xlsx")).row_numbers.tolist() == [5, 7, 8]
    workbook.copy_worksheet(sheet).title = "June"
    workbook.save(tmp_path / "fish.xlsx")
    assert_expected_content(read_table(tmp_path / "fish.xlsx#June"))
    with pytest.raises(SymrecError, match="several sheets"):
        read_table(tmp_path / "fish.xlsx")


def test_blocks_concatenate_losslessly_and_floats_are_exact(create_table, monkeypatch):
    monkeypatch.setattr(sources, "BLOCK_BYTES", 5000)
    values = np.random.default_rng(0).lognormal(0, 30, 2000).tolist()
    rows = create_table("x,note\n" + "".join(f'{value!r},"a,\n""b"""\n' for value in values)).read()
    assert rows.numbers(["x"])[:, 0].tolist() == values
    assert set(rows.text("note")) == {'a,\n"b"'}
    assert rows.row_numbers.tolist() == list(range(2, 2002))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("a,b\n", "no rows"),
        ("a,a\n1,2\n", "2 columns named 'a'"),
        ("Title\n\na,b\n1,2\n\n3,NA\n4,5\n", "row 6, column 'b': the value is missing"),
        ("a,b\n1,2\n3\n4,5\n", "row 3, column 'b': the value is missing"),
        ("a,b\n1,2\n3,four\n4,5\n", "row 3, column 'b': 'four' is not a number"),
        ("a,b\ncm,kg\n1,2\n3,4\n", "row 2.*holds units"),
        ("a,b\n1,2\n3,inf\n", "not a number"),
        ("a,b\n1,2\n3,1e999\n", "too large"),
        ("a;b\n1.234;2\n", "decimals or thousands"),
        ('a,b\n"1,234",2\n', "decimals or thousands"),
        ("a;b\n1,5;2\n1.5;2\n", "Use one mark"),
        ("a,b\n1,2\n1,5,2\n3,4\n", "row 3, has more cells"),
        ("a,b\n1,5,2,5\n3,5,4,5\n", "row 2, has more cells"),
        ('a,b\n1,"2\n3,4\n', "never closed"),
        (b"\x89PNG\r\n\x1a\n" + bytes(range(256)), "not text"),
        ("a,b\n1,2\n".encode("utf-16-le"), "not plain text"),
    ],
)
def test_error_message_names_cause(content, message, create_table):
    with pytest.raises(SymrecError, match=message):
        create_table(content).read().numbers(["a", "b"])


def test_csv_output_escapes_spreadsheet_formulas():
    assert format_csv_rows([["=1+1", "-1+1", "@a", "-3.5", "a,b", None]]) == "'=1+1,'-1+1,'@a,-3.5,\"a,b\",\n"


@pytest.mark.parametrize(
    ("first_row", "is_header"),
    [("550,450,kind", True), ("1,2,class", True), ("1.5,NA,a", False), ("1.5,1O,a", False), ("3.5,4.5,rare", False)],
)
def test_numeric_first_row_is_classified_as_header_or_data(first_row, is_header, create_table):
    table = create_table(f"{first_row}\n" + "1.5,2.5,a\n2.5,1.5,b\n" * 2)
    assert (table.has_header, len(table.read())) == (is_header, 5 - is_header)


def test_first_row_with_missing_values_is_not_a_title(create_table):
    assert create_table("NaN\n0.5\n3\n").read().text("x1") == ["NaN", "0.5", "3"]
    assert create_table("A,1,10,,,,\n" + "B,9,22,w,x,y,z\n" * 2).read().text("x1") == ["A", "B", "B"]


def test_ambiguous_table_raises(create_table):
    with pytest.raises(SymrecError, match="data or a header"):
        create_table("0,1\n1,1\n2,0\n")
    with pytest.raises(SymrecError, match="decimals or thousands"):
        create_table("mass\tkind\n1.200\ta\n950\tb\n").read().numbers(["mass"])


def test_text_column_does_not_affect_decimal_mark(create_table):
    assert create_table('seen,size\n"1,2",5.100\nnever,4.900\n').read().numbers(["size"]).tolist() == [[5.1], [4.9]]


def test_workbook_numeric_cells_have_no_thousands_separator(tmp_path):
    workbook = openpyxl.Workbook()
    for row in (["typed", "own", "mixed"], ["1,5", 1.234, "1,5"], ["2,5", 2.345, 1.234]):
        workbook.active.append(row)
    workbook.save(tmp_path / "fish.xlsx")
    rows = read_table(tmp_path / "fish.xlsx").read()
    assert rows.numbers(["typed", "own"]).tolist() == [[1.5, 1.234], [2.5, 2.345]]
    with pytest.raises(SymrecError, match=r"row 3.*decimals or thousands"):
        rows.numbers(["mixed"])
