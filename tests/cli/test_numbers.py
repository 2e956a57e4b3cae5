import numpy as np
import pytest
from numpy.testing import assert_array_equal

NAN = np.nan
LEVELS = (340 + 20 * np.random.default_rng(0).random(60)).round(2).tolist()
COUNTS = np.random.default_rng(0).integers(0, 5000, 60).tolist()
SWINGS = np.random.default_rng(0).normal(0, 200, 60).round(2).tolist()


def table(cells):
    return "t,y\n" + "".join(f'{t},"{cell}"\n' for t, cell in enumerate(cells))


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1e3", "+2.5E-1", ".5", "5.", "1.5D+01"], [1000, 0.25, 0.5, 5, 15]),
        (["1,234.5", "12", "1,000,000"], [1234.5, 12, 1e6]),
        (["1.234,5", "12", "1.000.000"], [1234.5, 12, 1e6]),
        (["1\xa0234,5", "1\u202f000", "2 000,25"], [1234.5, 1000, 2000.25]),
        (["1'234.5", "12,34,567.5"], [1234.5, 1234567.5]),
        (["1,234", "987", "1,100"], [1234, 987, 1100]),
        (["1,234", "0,987", "1,1"], [1.234, 0.987, 1.1]),
        (["1.234", "2.345", "3"], [1.234, 2.345, 3]),
        (["\u22121.5", "(2.5)", "3.5-", "\uff14.\uff15"], [-1.5, -2.5, -3.5, 4.5]),
        (["$1,200.50", "-$3", "($4.00)", "5 €"], [1200.5, -3, -4, 5]),
        (["1.5%", "2%"], [1.5, 2]),
        (["1", "NA", "", "n/a", "#N/A", "NaN", "null", "-", "2"], [1, *[NAN] * 7, 2]),
    ],
)
def test_numbers_are_read_as_they_are_written(read, cells, expected):
    assert_array_equal(read(table(cells))["y"], expected)


@pytest.mark.parametrize("form", ["{}", "-{}", "{}-", "({})"])
@pytest.mark.parametrize("number", ["0.7546", "12.2024", "2024.5", "1999.12", "0,7546", "2024,1"])
def test_a_number_with_four_digits_on_one_side_is_no_date(read, form, number):
    expected = float(number.replace(",", ".")) * (1 if form == "{}" else -1)
    assert list(read(table([form.format(number)] * 3))["y"]) == [expected] * 3


@pytest.mark.parametrize(
    "cell", ["oops", "#DIV/0!", "<5", "1.2.3", "1,5", "1_0", "12 5", "inf", "1e999", "$", "0x10"]
)
def test_a_stray_cell_is_named_and_can_be_called_missing(read, cell):
    text = table([1.5, 2.5, cell, 3.5, 2.5])
    with pytest.raises(ValueError, match=r"line 4: .* --missing"):
        read(text)
    assert_array_equal(read(text, "--missing", cell)["y"], [1.5, 2.5, NAN, 3.5, 2.5])


def test_a_comma_before_three_digits_needs_other_evidence(read):
    text = table(["1,234", "2,345", "3,456"])
    with pytest.raises(ValueError, match=r"line 2: .* --decimal"):
        read(text)
    assert list(read(text, "--decimal", ".")["y"]) == [1234, 2345, 3456]
    assert list(read(text, "--decimal", ",")["y"]) == [1.234, 2.345, 3.456]
    text = "date;y;price\n2024-01-01;{};0,5\n2024-01-02;{};1,25\n"
    assert list(read(text.format("1,234", "2,345"))["y"]) == [1.234, 2.345]
    assert list(read(text.format("1.234", "2.345"))["y"]) == [1234, 2345]


def test_a_point_before_three_digits_beside_whole_hundreds_is_ambiguous(read):
    text = table(["1.234", "987", "1.100"])
    with pytest.raises(ValueError, match=r"line 2: .* --decimal"):
        read(text)
    assert list(read(text, "--decimal", ",")["y"]) == [1234, 987, 1100]


@pytest.mark.parametrize(
    ("values", "marker", "places"),
    [
        *((LEVELS, marker, [7]) for marker in ["-99.99", "-999", "9999", "999.9", "99.99", "-1"]),
        *((LEVELS, marker, [7]) for marker in ["-1e30", "9.96921e36", "-32768", "-9999.0"]),
        (LEVELS, "-999", range(7, 60)),
        ([5] * 60, "-999", [7]),
        (COUNTS, "-99", [7]),
        (COUNTS, "-999", [7]),
        (COUNTS, "9999", [7]),
        (COUNTS, "999", range(7, 60, 5)),
        (SWINGS, "-999", [7]),
        (SWINGS, "-99.99", [7]),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_marker_is_never_fitted_silently(read, values, marker, places):
    text = table(marker if k in places else value for k, value in enumerate(values))
    with pytest.raises(ValueError, match=f"line 9: .* give --missing {marker},"):
        read(text)
    assert list(np.flatnonzero(read(text, "--missing", marker)["y"].isna())) == list(places)
    assert read(text, "--missing", "none")["y"][7] == float(marker)


def test_naming_one_marker_does_not_hide_another(read):
    with pytest.raises(ValueError, match="--missing 9999"):
        read(table([*LEVELS, -999, 9999]), "--missing", "-999")


def test_a_marker_may_have_a_decimal_comma(read):
    text = table(["1,5", "-99,9", "2,5"])
    assert_array_equal(read(text, "--missing", "-99,9")["y"], [1.5, NAN, 2.5])


def test_a_marker_is_judged_within_its_own_series(read):
    rows = [("small", t, y) for t, y in enumerate([*LEVELS, 9999])]
    rows += [("large", t, 10 * y) for t, y in enumerate(COUNTS)]
    with pytest.raises(ValueError, match="--missing 9999"):
        read("id,t,y\n" + "".join("{},{},{}\n".format(*row) for row in rows))


@pytest.mark.parametrize(
    "values",
    [
        range(100),
        range(900, 1100),
        range(-1, 30),
        [*COUNTS, 999],
        [-1, 1, 1, -1, 1, -1, -1, 1],
        [-1, 0, 1, 0, -1, 1],
        [9.99, 9.99, 10.49, 9.99, 10.49, 9.99],
        [99.9, 100, 100, 99.99, 100, 99.9, 99.8],
        [99, 99, 99, 99, 99, 99, 99, 99, 100, 98],
    ],
    ids=lambda values: str(values)[:20],
)
def test_ordinary_values_are_not_taken_for_markers(read, values):
    assert list(read(table(values))["y"]) == list(values)
