import numpy as np
import pandas as pd
import pytest

DAYS = pd.date_range("2023-04-28", periods=40)
HOURS = pd.date_range("2023-03-12 20:00", periods=40, freq="h")
MONTHS = pd.period_range("1965-03", periods=70, freq="M")


def table(cells, name="when"):
    return f"{name},y\n" + "".join(f'"{cell}",{k % 7}.5\n' for k, cell in enumerate(cells))


def spell(times, form):
    """Like strftime, but {d} and {m} have no leading zero."""
    return [time.strftime(form).format(d=time.day, m=time.month) for time in times]


@pytest.mark.parametrize(
    ("times", "form"),
    [
        *(
            (DAYS, form)
            for form in (
                "%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%Y%m%d", "%d/%m/%Y", "{m}/{d}/%Y", "%d.%m.%Y",
                "{d}.{m}.%y", "%m/%d/%y", "%d-%m-%Y", "%y-%m-%d", "%d %b %Y", "%d-%b-%y", "%d%b%Y",
                "%B {d}, %Y", "{d} %B %Y", "%a, %d %b %Y", "%Y年{m}月{d}日", "%Y-%m-%d 00:00:00",
            )
        ),
        *(
            (HOURS, form)
            for form in (
                "%Y-%m-%dT%H:%M:%S", "%Y-%m-%d %H:%M", "%Y-%m-%d %H:%M:%S.000", "%d.%m.%Y %H:%M",
                "{m}/{d}/%Y %I:%M %p", "%Y%m%d%H", "%Y%m%dT%H%M%S",
            )
        ),
        *(
            (MONTHS, form)
            for form in (
                "%Y-%m", "%Y/{m}", "%m/%Y", "%b %Y", "%B %Y", "%b-%y", "%Y %b", "%YM%m", "%Y%m",
                "%Y.%m", "%m.%Y",
            )
        ),
        *((MONTHS.asfreq("Q").unique(), form) for form in ("%YQ%q", "%Y-Q%q", "Q%q %Y")),
        (MONTHS.to_timestamp().delete(5), "%d/%m/%Y"),
        (MONTHS.to_timestamp(), "{m}/{d}/%y"),
        (pd.date_range("2020-12-07", periods=9, freq="7D"), "%G-W%V"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)  # fmt: skip
def test_a_spelling_gives_its_dates(read, times, form):
    assert list(read(table(spell(times, form), "date"))["ds"]) == list(times)


def months(first, last):
    return list(pd.date_range(str(first), f"{last}-12", freq="MS"))


@pytest.mark.parametrize("form", ["%b-%y", "%d.%m.%y", "{m}/{d}/%y"])
@pytest.mark.parametrize(
    "times",
    [
        months(1947, 1951),
        months(1947, 1951)[::-1],
        months(1880, 2020),
        months(1930, 1935) + months(1960, 1965),
        months(1950, 1955) + months(2015, 2020),
        months(1947, 2020) * 2,
        months(1960, 2020) * 2,
    ],
    ids=range(7),
)
def test_two_digit_years_take_the_centuries_that_order_them(read, times, form):
    found = read(table(spell(times, form)), "--id", "none")["ds"]
    assert [(t.year, t.month) for t in found] == [(t.year, t.month) for t in times]


@pytest.mark.parametrize(
    "text",
    [
        table(np.random.default_rng(0).permutation(spell(months(1947, 1951), "%b-%y"))),
        table(["98", "99", "00", "01"], "year"),
        "year,month,y\n99,11,1.5\n99,12,2.5\n",
    ],
    ids=range(3),
)
def test_an_unclear_century_is_named(read, text):
    with pytest.raises(ValueError, match="two digits, whose century is unclear"):
        read(text)


def test_october_may_lose_its_zero(read):
    assert list(read(table(round(t.year + t.month / 100, 2) for t in MONTHS[:12]))["ds"]) == list(
        MONTHS[:12]
    )


def test_spellings_may_vary_down_a_column(read):
    cells = [f"{t:%Y-%m-%d %H:%M}".removesuffix(" 00:00") for t in HOURS]
    assert list(read(table(cells))["ds"]) == list(HOURS)


@pytest.mark.parametrize("zone", ["UTC", "+05:30", "Europe/Paris"])
def test_offsets_give_the_right_instants(read, zone):
    times = pd.date_range("2023-03-25 20:00", periods=12, freq="h", tz=zone)
    found = read(table(time.isoformat().replace("+00:00", "Z") for time in times))["ds"]
    assert list(found) == list(times)
    assert found[0].hour == 20


@pytest.mark.parametrize("options", [(), ("--time-format", "%Y-%m-%d %H:%M:%S%z")])
@pytest.mark.parametrize("zone", ["Europe/Paris", "America/St_Johns", "Australia/Adelaide"])
def test_offsets_that_change_with_the_season_keep_the_local_calendar(command, save, zone, options):
    months = pd.date_range("2015-01-01", periods=42, freq="MS", tz=zone)
    outcome = command("forecast", save(table(months[:30])), *options)
    assert [row["time"] for row in outcome.rows] == list(months[30:].astype(str))


def test_offsets_of_no_one_zone_give_utc(read):
    cells = [f"2024-01-0{day}T12:00+0{day}" for day in range(1, 6)]
    assert [time.hour for time in read(table(cells))["ds"]] == [11, 10, 9, 8, 7]


@pytest.mark.parametrize(
    ("header", "form", "times"),
    [
        ("Year,Month", "%Y,{m}", MONTHS),
        ("month,year", "%b,%Y", MONTHS),
        ("year,quarter", "%Y,Q%q", MONTHS.asfreq("Q").unique()),
        ("year,month,day,hour", "%Y,%m,%d,%H", HOURS),
        ("Date,Time", "%d.%m.%Y,%H:%M", HOURS),
        ("Date,Time", "%Y%m%d,%H:%M", HOURS),
    ],
)
def test_several_columns_make_a_date(read, header, form, times):
    text = f"{header},y\n" + "".join(f"{cell},1.5\n" for cell in spell(times, form))
    assert list(read(text)["ds"]) == list(times)


@pytest.mark.parametrize("header", ["", "time level\n"])
def test_a_date_and_time_stay_together_in_a_table_of_blanks(read, header):
    assert list(read(header + "".join(f"{t} 1.5\n" for t in HOURS))["ds"]) == list(HOURS)


def test_unnamed_parts_are_listed_by_number(read):
    text = "".join(f"{t.year} {t.month} {t.day} {t.hour}.0 1.5\n" for t in HOURS)
    assert list(read(text, "--time", "1,2,3,4")["ds"]) == list(HOURS)


def test_ambiguous_days_and_months_are_not_guessed(read):
    text = table(f"01/{k:02}/2024" for k in range(1, 13))
    with pytest.raises(ValueError, match=r"line 3: '01/02/2024' .* --time-format day-first"):
        read(text)
    assert read(text, "--time-format", "day-first")["ds"][1] == pd.Timestamp("2024-02-01")
    assert read(text, "--time-format", "month-first")["ds"][1] == pd.Timestamp("2024-01-02")


def test_business_days_are_not_taken_for_months_of_other_years(read):
    with pytest.raises(ValueError, match="ambiguous"):
        read(table(spell(pd.bdate_range("2023-01-02", "2023-12-29"), "%y-%m-%d")))


def test_serial_numbers_are_dates_only_when_asked(read):
    text = table((HOURS - pd.Timestamp("1899-12-30")) / pd.Timedelta(days=1), "date")
    with pytest.raises(ValueError, match="--time-format excel"):
        read(text)
    assert list(read(text, "--time-format", "excel")["ds"]) == list(HOURS)
    assert read(text, "--time-format", "number")["ds"].dtype == float


@pytest.mark.parametrize(
    ("style", "cells"),
    [
        ("unix", [int(t.timestamp()) for t in HOURS]),
        ("unix-ms", [int(1000 * t.timestamp()) for t in HOURS]),
        ("%j of %Y, %Hh", spell(HOURS, "%j of %Y, %Hh")),
    ],
)
def test_a_format_can_be_given(read, style, cells):
    assert list(read(table(cells, "time"), "--time-format", style)["ds"]) == list(HOURS)


@pytest.mark.parametrize(
    "times",
    [
        [2450275.9700771, 2450603.0100679, 2450666.8424493],
        [1700000000000000001, 1700000000000000002, 1700000000000000004],
        [1990, 1991, 1992],
        [2000 + k / 4096 for k in range(20)],
        [1851.2026, 1851.537, 1851.8714, 1852.2058],
        [2000.0, 2000.01, 2000.02, 2000.08, 2000.09],
        np.round(2000 + np.arange(800) / 365.25, 4).tolist(),
    ],
    ids=range(7),
)
def test_numbers_are_kept(read, times):
    assert list(read(table(times, "time"))["ds"]) == times


def test_times_of_day_need_no_date(read):
    found = read(table(["9:30", "10:00", "10:30:15"]))["ds"]
    assert list(found.dt.total_seconds()) == [34200, 36000, 37815]


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["2024-02-28", "2024-02-29", "2024-02-30"], "line 4: '2024-02-30'"),
        (["soon", "2024-02-28", "2024-02-29"], "line 2: 'soon'"),
        (["2024-02-28", "today", "2024-02-29"], "line 3: 'today'"),
        (["2024-02-28", "NaT", "2024-02-29"], "line 3: 'NaT'"),
        (["13/01/2024", "14/01/2024", "01/15/2024"], "line 4: '01/15/2024'"),
        (["2024-01-01 10:00Z", "2024-01-01 11:00", "2024-01-01 12:00Z"], "line 3"),
        (["2024-01-01", "2024-02", "2024-03-01"], "line 3"),
        (["2024Q1", "2024Q2", "2024Q5"], "line 4: '2024Q5'"),
        (["Jan 01", "Jan 02", "Jan 03"], "a day or a year"),
        (["Jan 31", "Feb 01", "Feb 02"], "a day or a year"),
        (["23:00", "23:30", "00:00"], "line 4: .* add a column of dates"),
        (["2024-01-01"], "only one time"),
        ([1, 2, -999, 4], "line 4: '-999'"),
    ],
)
def test_a_bad_time_is_named(read, cells, message):
    with pytest.raises(ValueError, match=message):
        read(table(cells, "time"))
