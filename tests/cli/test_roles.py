import calendar

import pytest

DAYS = ["2024-01-01", "2024-01-02", "2024-01-03", "2024-01-04"]
STEPS, NOISE, RISE, SMALL = [1, 2, 4, 7], [5.5, 3.5, 6.5, 4.5], [1.5, 2.5, 3.5, 4.5], [0.1, 0.2] * 2


def table(header, *columns):
    rows = [",".join(map(str, row)) for row in zip(*columns, strict=True)]
    return "\n".join([header] * bool(header) + rows)


@pytest.mark.parametrize(
    ("text", "options", "times", "errors"),
    [
        (table("", NOISE), [], [1, 2, 3, 4], None),
        (table("response time", NOISE), [], [1, 2, 3, 4], None),
        (table(",level", [0, 1, 2, 3], NOISE), [], [0, 1, 2, 3], None),
        (table("", STEPS, NOISE), [], STEPS, None),
        (table("", NOISE, STEPS), [], STEPS, None),
        (table("x,level", STEPS[::-1], NOISE), [], STEPS[::-1], None),
        (table("level,Time (s)", NOISE, [4, 1, 2, 7]), [], [4, 1, 2, 7], None),
        (table("t,y,other", STEPS, NOISE, RISE), [], STEPS, None),
        (table("t,flux,flux_err", STEPS, NOISE, SMALL), [], STEPS, SMALL),
        (table("HJD,Vmag,e_Vmag", STEPS, NOISE, SMALL), [], STEPS, SMALL),
        (table("time,mnvel,errvel", STEPS, NOISE, SMALL), [], STEPS, SMALL),
        (table("t,flux,err", STEPS, NOISE, SMALL), ["--error", "none"], STEPS, None),
        (table("t,hits,errors", STEPS, NOISE, SMALL), ["--value", "hits"], STEPS, None),
        (table("t,b,a_err", STEPS, NOISE, SMALL), ["--value", "b"], STEPS, None),
        (table("", STEPS, NOISE, SMALL), ["--error", "3"], STEPS, SMALL),
        (table("level,cost", NOISE, RISE), ["--value", "level"], [1, 2, 3, 4], None),
        (table("t,level", STEPS, NOISE), ["--time", "none", "--value", "2"], [1, 2, 3, 4], None),
    ],
)
def test_columns_are_given_their_roles(read, text, options, times, errors):
    frame = read(text, *options)
    assert list(frame["y"]) == NOISE
    assert list(frame["ds"]) == times
    assert (list(frame["yerr"]) if "yerr" in frame else None) == errors


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (table("day,a,b", DAYS, NOISE, RISE), [], "--value with one of 'a', 'b'"),
        (
            table("", STEPS, NOISE, SMALL),
            [],
            r"--value with one of 2 \(first value 5.5\), 3 \(first",
        ),
        (table("a,b", NOISE, SMALL), [], "--value .* --time"),
        (table("from,to,y", DAYS, DAYS, NOISE), [], "--time with one of 'from', 'to'"),
        (table("day,a,a", DAYS, NOISE, RISE), ["--value", "a"], "--value 2 or 3"),
        (table("day,a", DAYS, NOISE), ["--value", "b"], "the columns are 'day', 'a'"),
        (table("day,a", DAYS, NOISE), ["--value", "3"], "names no column"),
        (table("t,a", STEPS, NOISE), ["--value", "a", "--time", "2"], "--time and --value"),
        (table("day,a", DAYS, ["NA"] * 4), [], "'a' has no values"),
        (table("t,a", STEPS, ["NA"] * 4), [], "'a' has no values"),
        (table("day", DAYS), [], "no column is left"),
        (table("t,y,err", STEPS, NOISE, [1, -0.5, 1, 1]), [], "line 3: '-0.5' in column 'err'"),
        (table("t,y,err", STEPS, NOISE, [1, "", 1, 1]), [], "line 3: an empty cell"),
        (table("shop,day,y", [1] * 4 + [2] * 4, DAYS * 2, NOISE * 2), [], "--id .* 'shop'"),
        (table("a,b,day,y", "xxxxyyyy", "ppppqqqq", DAYS * 2, NOISE * 2), [], "--id .* 'a', 'b'"),
        (table("a,day,y", ["x", "", "x", "x"], DAYS, NOISE), ["--id", "a"], "line 3: .* no series"),
    ],
)
def test_unclear_columns_name_the_option(read, text, options, message):
    with pytest.raises(ValueError, match=message):
        read(text, *options)


@pytest.mark.parametrize(
    ("name", "ids"),
    [
        ("shop", ["b", "a"]),
        ("shop", ["007", "7"]),
        ("shop_id", ["2", "1"]),
        ("id", ["#1", "Total"]),
    ],
)
@pytest.mark.parametrize("times", [DAYS, STEPS])
def test_repeated_times_reveal_the_id(read, name, ids, times):
    labels = [label for label in ids for _ in times]
    frame = read(table(f"{name},time,level", labels, times * 2, NOISE + RISE))
    assert list(frame["unique_id"]) == labels
    assert list(frame["y"]) == NOISE + RISE


@pytest.mark.parametrize(
    "names", [calendar.month_abbr[1:], range(1, 13), ["Q1", "Q2", "Q3", "Q4"], range(1990, 1995)]
)
def test_a_wide_table_is_called_so(read, names):
    text = table(",".join(map(str, ["Year", *names])), range(2001, 2005), *[NOISE] * len(names))
    with pytest.raises(ValueError, match=f"wide: .* '{names[0]}' to '{names[-1]}'. Reshape"):
        read(text)


def test_unnamed_times_are_found_within_each_series(read):
    frame = read(table("", "aaaabbbb", STEPS * 2, NOISE * 2), "--id", "1")
    assert list(frame["ds"]) == STEPS * 2


def test_series_without_times_each_count_from_one(read):
    assert list(read(table("k,y", "abab", NOISE), "--id", "k")["ds"]) == [1, 1, 2, 2]


def test_replicates_and_instruments_make_one_series(read):
    assert "unique_id" not in read(table("day,y", DAYS * 2, NOISE + RISE))
    assert "unique_id" not in read(table("t,y,telescope", STEPS, NOISE, "aabb"))


def test_composed_and_separate_accents_are_one_id(read):
    frame = read(table("k,t,y", ["é", "e\u0301"] * 2, STEPS, NOISE), "--id", "k")
    assert set(frame["unique_id"]) == {"é"}


@pytest.mark.parametrize("slip", ["NORTH", "north.", "\uff4eorth"])
def test_one_id_in_two_spellings_is_one_series_unless_they_share_a_time(read, slip):
    ids = [slip, *["north"] * 3, *["south"] * 4]
    frame = read(table("shop,day,y", ids, DAYS * 2, NOISE * 2))
    assert list(frame["unique_id"]) == ["north"] * 4 + ["south"] * 4
    ids = [slip] * 4 + ["north"] * 4
    assert list(read(table("shop,day,y", ids, DAYS * 2, NOISE * 2))["unique_id"]) == ids
