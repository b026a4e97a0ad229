import math

import numpy as np
import pandas as pd
import pytest
from saved_tables import SAVINGS

from toposieve.errors import InputError
from toposieve.formats.tables import read_table, write_table

ROWS = [
    ["parameterId", "offValue", "requires", "formula"],
    ["k1", 0.5, "a;b", "pow(x, 2)"],
    ["µ_max", -1.25e-7, "", "x"],
    ["K1", 1234.5, "b", "y"],
]


def table_of(tmp_path, text, **options):
    (tmp_path / "t.csv").write_text(text, encoding="utf-8")
    return read_table(tmp_path / "t.csv", **options)


@pytest.mark.parametrize("saving", SAVINGS)
def test_every_way_of_saving_gives_the_same_table(tmp_path, saving):
    table = read_table(SAVINGS[saving](tmp_path / "t", ROWS), expected=ROWS[0])
    found = [
        [row.text("parameterId"), row.number("offValue"), row.text("requires"), row.text("formula")]
        for row in table.rows
    ]
    assert [table.columns, *found] == ROWS
    assert table.numbers(["offValue"]).ravel().tolist() == [0.5, -1.25e-7, 1234.5]


@pytest.mark.parametrize("saving", sorted(set(SAVINGS) - {"upper case"}))
@pytest.mark.parametrize("width", [1, 2, 3])
def test_the_header_is_found_without_expected_names(tmp_path, saving, width):
    values = np.random.default_rng(width).normal(size=(4, width)).round(5)
    names = ["k1", "K1", "c"][:width]
    path = SAVINGS[saving](tmp_path / "t", [names, *values.tolist()])
    table = read_table(path, expected=names if width == 1 else ())
    assert table.columns == names
    assert np.array_equal(table.numbers(names), values)


def test_names_that_differ_by_case_stay_apart(tmp_path):
    table = table_of(tmp_path, "K1,k1,KM\n1,2,3\n", expected=["k1", "K1", "Km"])
    assert table.numbers(["k1", "K1", "Km"]).tolist() == [[2, 1, 3]]
    assert table_of(tmp_path, "K1,k1\n1,2\n", expected=["k1"]).columns == ["K1", "k1"]


def test_list_cells_do_not_become_columns(tmp_path):
    table = table_of(tmp_path, "id\tnoise\na\t0.5;2\nb\t0.5;2\n")
    assert [row.text("noise") for row in table.rows] == ["0.5;2", "0.5;2"]


def test_faults_name_the_files_own_rows(tmp_path):
    table = table_of(tmp_path, "Title\n\nx\ty\n1\t2\n\n3\tfour\n5\t\n")
    with pytest.raises(InputError, match=r"row 6: in y, 'four'.*\n.*row 7: y needs a number"):
        table.numbers(["x", "y"])


@pytest.mark.parametrize(
    ("cell", "other", "value"),
    [
        ("1,234", "0,5", 1.234),
        ("0,234", "7", 0.234),
        ("1.234", "7", 1.234),
        ("1.234,5", "7", 1234.5),
        ("1,234.5", "7", 1234.5),
        ("1 234", "7", 1234),
        ("\N{MINUS SIGN}1,5E-3", "7", -1.5e-3),
        ("Inf", "7", math.inf),
        ("1,234", "7", None),
        ("1,234", "0.5", None),
        ("1.234", "0,5", None),
        ("1.234", "0,5\n0.25;1", None),
    ],
)
def test_a_number_is_read_only_if_it_has_one_meaning(tmp_path, cell, other, value):
    table = table_of(tmp_path, f"a;b\n{cell};{other}\n")
    if value is not None:
        assert table.rows[0].number("a") == table.numbers(["a"]).item() == value
        return
    for read in (lambda: table.rows[0].number("a"), lambda: table.numbers(["a"])):
        with pytest.raises(InputError, match=r"row 2.*could mean 1234"):
            read()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a,b\n1,2\n1,5,2\n3,4\n", "row 3: '2' has no column heading"),
        ("a,b\n1,5,2,5\n2,5,3,5\n", "has no column heading"),
        ("a,a\n1,2\n", "two columns are headed 'a'"),
        ('a,b\n1,"2\n3,4\n', "quote"),
        ("", "no row of column headings"),
        ("a,b\n1_000,2\n", "is not a number"),
    ],
)
def test_broken_tables_are_refused(tmp_path, text, cause):
    with pytest.raises(InputError, match=cause):
        table_of(tmp_path, text).numbers(["a"])


def test_the_sheet_is_chosen_by_its_columns(tmp_path):
    with pd.ExcelWriter(tmp_path / "t.xlsx") as book:
        pd.DataFrame({"about": ["text"]}).to_excel(book, sheet_name="Notes", index=False)
        pd.DataFrame({"x": [0.1]}).to_excel(book, sheet_name="Data", index=False)
    assert read_table(tmp_path / "t.xlsx", expected=["x"]).rows[0].place.endswith("'Data', row 2")
    assert read_table(tmp_path / "t.xlsx", sheet="notes").columns == ["about"]
    with pytest.raises(InputError, match="'Notes', 'Data'"):
        read_table(tmp_path / "t.xlsx")


def test_written_numbers_are_exact_and_text_cannot_run(tmp_path):
    texts = ["=1+1", "-x", "@a", 'say "hi"\tnow', "", "-3"]
    numbers = [*np.random.default_rng(0).lognormal(0, 50, 4), -math.inf, math.nan]
    write_table(pd.DataFrame({"=name": texts, "x": numbers}), tmp_path / "t.tsv")
    raw = pd.read_csv(tmp_path / "t.tsv", sep="\t")
    assert [raw.columns[0], *raw.iloc[:3, 0]] == ["'=name", "'=1+1", "'-x", "'@a"]
    table = read_table(tmp_path / "t.tsv")
    assert [row.text("=name") for row in table.rows] == texts
    assert np.array_equal(table.numbers(["x"], math.nan).ravel(), numbers, equal_nan=True)
    assert [path.name for path in tmp_path.iterdir()] == ["t.tsv"]
