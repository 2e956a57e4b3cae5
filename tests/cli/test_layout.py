"""A table gives the same data however it is laid out, or else a message naming the cause."""

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from statespace_gp.cli import reader

DATES = pd.date_range("2024-01-05", periods=12)
VALUES = [10.5, 12.25, -3.75, 14.0, 11.5, 13.0, 12.5, 15.25, 9.5, 10.75, 16.5, 12.0]
ROWS = [f"{date:%Y-%m-%d},{value}" for date, value in zip(DATES, VALUES, strict=True)]
BODY = "\n".join(ROWS) + "\n"
CLEAN = "date,sales\n" + BODY
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")


def each(form, text=CLEAN):
    return "".join(form.format(*line.split(",")) + "\n" for line in text.splitlines())


def inserted(line):
    return CLEAN.replace(ROWS[5], f"{line}\n{ROWS[5]}")


LAYOUTS = {
    "clean": CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "mixed line ends": CLEAN.replace("\n", "\r\n", 4),
    "byte-order mark": "\ufeff" + BODY,
    "no last line end": CLEAN.strip(),
    "no header": BODY,
    "tabs": each("{}\t{}"),
    "bars": each("{}|{}"),
    "markdown": each("| {} | {} |").replace("\n", "\n|---|---:|\n", 1),
    "semicolons": each("{};{}"),
    "decimal commas": EUROPEAN,
    "decimal commas under a title": "Umsatz, netto, in Euro\n\n" + EUROPEAN,
    "decimal commas and no header": EUROPEAN.partition("\n")[2],
    "decimal commas between tabs": EUROPEAN.partition("\n")[2].replace(";", "\t"),
    "quoted decimal commas": each('{},"{}"').replace(".", ","),
    "spaces": each("{} {}"),
    "aligned": each("  {:>12}   {:>8}"),
    "aligned under prose": "# Sales, net, by day; see notes\n#\n" + each("{:12} {:>8}", BODY),
    "aligned under a title": "Daily sales of 12 shops in 2024\n" + each("{:12} {:>8}"),
    "aligned and ruled": each("{:12} {:>8}").replace("\n", "\n---------- -----\n", 1),
    "aligned with a row commented out": each("{} {}").replace("\n", "\n#1 99\n", 3),
    "quotes": each('"{}","{}"'),
    "padding": each("{} , {} "),
    "separator at the end": each("{},{},"),
    "reversed columns": each("{1},{0}"),
    "a column of remarks": each("{},{},ok"),
    "one remark": CLEAN.replace(ROWS[3], ROWS[3] + ",estimated"),
    "row numbers": pd.DataFrame({"date": DATES, "sales": VALUES}).to_csv(),
    "pandas' unnamed series": pd.Series(VALUES, DATES).to_csv(),
    "a year for a name": "date,2024\n" + BODY,
    "title": "Sales report\n\n" + CLEAN,
    "title without a header": "Sales report\n" + BODY,
    "export details": "Exported,2024-02-01\nRows,12\n\n" + CLEAN,
    "wide title": "Sales, all shops, net, 2024\n" + CLEAN,
    "excel's hint": "sep=;\n" + each("{};{}"),
    "code fence": f"```csv\n{CLEAN}```\n",
    "comments": "# one, two\n% three\n" + inserted("# four, 5"),
    "a row commented out": inserted("# 2024-03-01,99\n#2024-03-02,99"),
    "units": "date,sales\n,(EUR)\n" + BODY,
    "dashes for units": "date,sales\n-,-\n" + BODY,
    "two header rows": "Details,Values\n" + CLEAN,
    "blank rows": inserted("\n   \n,") + "\n,\n\n",
    "footnote": CLEAN + "\nSource: the tills\n",
}


@pytest.mark.parametrize("name", LAYOUTS)
def test_a_layout_gives_the_clean_data(read, name):
    frame = read(LAYOUTS[name])
    assert list(frame) == ["ds", "y"]
    assert list(frame["ds"]) == list(DATES)
    assert list(frame["y"]) == VALUES


@pytest.mark.parametrize(
    "name", ["units", "two header rows", "aligned and ruled", "aligned under a title", "markdown"]
)
def test_names_are_found_among_other_header_rows(read, name):
    assert list(read(LAYOUTS[name], "--value", "SALES", "--time", "date")["y"]) == VALUES


@pytest.mark.parametrize("header", ["# t flux err\n", "#t flux err\n", "# made by\n# t flux err\n"])
def test_a_comment_can_be_the_header(read, header):
    frame = read(header + "1 5.5 0.1\n2 6.5 0.2\n4 4.5 0.3\n")
    assert frame.to_numpy().tolist() == [[1, 5.5, 0.1], [2, 6.5, 0.2], [4, 4.5, 0.3]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "the file is empty"),
        ("# nothing\n", "no rows of data"),
        ("date,sales\n", "no rows of data"),
        ("name,town\nAda,Leeds\nBo,York\n", "no column holds numbers"),
        (CLEAN + "Total,134\n", "line 14: 'Total' in column 'date' marks a total row"),
        (CLEAN + ",134\n", "line 14: an empty cell in column 'date' gives no time"),
        (CLEAN + "Mean,11.2\n", "line 14: 'Mean' in column 'date' is not a date"),
        ("y\n3\n4\n5\n4\n6\n22\n", "line 7: '22' in column 'y' is the total"),
        ("t,y\n1,3\n2,4\n3,5\n4,4\n5,6\n6,x\n", "line 7: 'x' in column 'y' is not a number"),
        ("t,y\n1,x\n2,4\n3,5\n4,4\n5,6\n6,2\n", "line 2: 'x' in column 'y' is not a number"),
        ("1,x\n2,4\n3,5\n4,4\n5,6\n6,2\n", "line 1: 'x' in column 2 is not a number"),
        ("y\nabout 3\n4\n5\n4\n6\n2\n", "line 2: 'about 3' in column 'y' is not a number"),
        ("y\n3\n4\n5\n4\n6\n2\noops\n", "line 8: 'oops' in column 'y' is not a number"),
        ("y\n3\n\n5\nx\n6\n2\n7\n", "line 5: 'x'"),
        (CLEAN + CLEAN, "line 14: 'date' in column 'date' is not a date"),
        ("Title\n\n# note\n" + inserted("\n\n2024-03-01,oops"), "line 12: 'oops'"),
        ('t,y,note\n1,3,"a\n\nb"\n2,x,"c\nd"\n3,4,e\n4,4,f\n', "line 5: 'x'"),
        (inserted("2024-03-01,1,234.5"), "line 7: '234.5' in column 3 is one cell too many"),
        ("t,y\n" + "1,2\n" * 30_000 + "1,2,3\n", "line 30002 has more cells"),
        (inserted('"2024-03-01,5'), "unclosed quote"),
        ("1 5.5 0.1\n2 0.2\n3 4.5 0.1\n4 4.5 0.1\n", "line 2: .* which value is missing"),
        ("y\n1,5\n2,5\n3\n4,25\n", "line 2: .* give --sep"),
        (CLEAN.replace("sales", "café").encode("cp1252"), "line 1 is not utf-8 .* --encoding"),
        (CLEAN.encode("utf-16"), "--encoding"),
        (b"PK\x03\x04\x14\x00\x08\x08\xd2\xff", "workbook"),
    ],
    ids=lambda value: str(value)[-30:],
)
def test_a_bad_table_is_refused_with_its_line_or_option(read, text, message):
    with pytest.raises(ValueError, match=message):
        read(text)


@pytest.mark.parametrize(
    ("text", "options"),
    [
        (CLEAN.replace("sales", "café").encode("cp1252"), ["--encoding", "cp1252"]),
        (each("{}\t{}").encode("utf-16"), ["--encoding", "utf-16"]),
        (EUROPEAN.replace(";", "  "), ["--sep", "space"]),
        (each('"{}" {}'), ["--sep", "space"]),
        (each("{}~{}"), ["--sep", "~"]),
    ],
    ids=range(5),
)
def test_the_option_that_a_message_names_cures_it(read, text, options):
    assert_frame_equal(read(text, *options), read(CLEAN))


@pytest.mark.parametrize("title", ["", "Run 4, cold\n\n"])
def test_a_decimal_comma_in_every_column_is_no_separator(read, title):
    clean = "t,y\n0.5,1.25\n1.5,-2.25\n2.5,3\n3.5,1.75\n"
    assert_frame_equal(read(title + clean.replace(",", ";").replace(".", ",")), read(clean))


def test_a_no_break_space_in_a_lone_column_marks_thousands(read):
    assert list(read("y\n1\xa0231\n1\u202f232\n2\xa0233\n")["y"]) == [1231, 1232, 2233]


def test_a_lone_column_keeps_the_places_of_its_missing_values(read):
    frame = read('y\nNA\n1.5\n""\n2.5\n\n3.5\n4.5\nNA\n')
    np.testing.assert_array_equal(frame["y"], [np.nan, 1.5, np.nan, 2.5, 3.5, 4.5, np.nan])


@pytest.mark.parametrize(
    "name", ["a[1].csv", "*.csv", "ü x.CSV", "t.csv.gz", "x=1", "it's.parquet"]
)
def test_a_name_is_only_a_name(save, name):
    save("1\n2\n", "a1.csv")
    assert reader.read_sheet(str(save(CLEAN, name)), None, "utf-8").cells.shape == (13, 2)


def test_size_is_limited(save, read, monkeypatch):
    with save("").open("wb") as file:
        file.truncate(reader.MOST_BYTES + 1)
    with pytest.raises(ValueError, match="limit of 200 MB"):
        reader.read_sheet(file.name, None, "utf-8")
    for separator in ", ":
        with pytest.raises(ValueError, match="the limit is 1,000 columns"):
            read((separator.join(["1"] * 1001) + "\n") * 3)
    monkeypatch.setattr(reader, "MOST_CELLS", 20)
    with pytest.raises(ValueError, match="13 rows of 2 cells"):
        read(CLEAN)


@pytest.mark.parametrize(
    "forms",
    [["{} {}\t{}"], ["{}\t  {}   {}"], ["{}\t{} {}", "{} {} {}"], ["{}\xa0{}\xa0{}"]],
    ids=["blank then tab", "padded", "row by row", "no-break spaces"],
)
def test_blanks_and_tabs_may_be_mixed(read, forms):
    rows = [("t", "y", "err"), *((k, 1200 + value, 0.5) for k, value in enumerate(VALUES))]
    text = "".join(forms[k % len(forms)].format(*row) + "\n" for k, row in enumerate(rows))
    assert_frame_equal(read(text), read("".join("{},{},{}\n".format(*row) for row in rows)))
