"""Numbers, dates, booleans and missing cells, and that both files are read alike."""

from datetime import date, datetime, time, timedelta

import numpy as np
import pytest

from flashmmd._tables.pooling import pool_tables
from support import slow


def column(*cells, separator="\t"):
    return f"v{separator}n\n" + "".join(f"{cell}{separator}{row}\n" for row, cell in enumerate(cells))


def values(loaded):
    return loaded.x["v"].to_pylist(), loaded.y["v"].to_pylist()


def test_floats_round_trip(read):
    rng = np.random.default_rng(0)
    floats = (rng.standard_normal(500) * 10.0 ** rng.integers(-300, 300, 500)).tolist()
    with_commas = [repr(value).replace(".", ",") for value in floats]
    assert values(read(column(*map(repr, floats)), column(*with_commas))) == (floats, floats)


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1,234.5", "1,234", "12,34,567"], [1234.5, 1234, 1234567]),
        (["1.234,5", "1.234"], [1234.5, 1234]),
        (["1 234,5", "1\N{NARROW NO-BREAK SPACE}234", "1'234"], [1234.5, 1234, 1234]),
        (["1.234", "2.345"], [1.234, 2.345]),
        (["\N{MINUS SIGN}1", "+2E+2", "\N{FULLWIDTH DIGIT THREE}", "-Inf"], [-1, 200, 3, -np.inf]),
        (["$1.50", "-$2", "3"], [1.5, -2, 3]),
        (["5%", "7.5 %"], [5, 7.5]),
        (["1", "NA", "?", "None", "-", "", "nan", "2"], [1, *[None] * 6, 2]),
        (["9007199254740993", "9007199254740992"], [2**53 + 1, 2**53]),
        (["1" * 25, "1" * 24 + "2"], ["1" * 25, "1" * 24 + "2"]),
        (["None", "Some", "NA", "-", "Nan"], ["None", "Some", None, "-", "Nan"]),
        (["Yes", "No", "None"], ["Yes", "No", "None"]),
        (["12:30", "45:10"], ["12:30", "45:10"]),
        (["F", "F"], ["F", "F"]),
        (["10th", "9th", "May", "1.2.10"], ["10th", "9th", "May", "1.2.10"]),
    ],
)
def test_cells_are_read_as_their_values(read, cells, expected):
    assert values(read(column(*cells))) == (expected, expected)


@pytest.mark.parametrize(
    "cell",
    [
        "2024-01-31",
        "2024/1/31",
        "31/01/2024",
        "1/31/24",
        "31.01.24",
        "31-01-2024",
        "31 Jan 2024",
        "31-JAN-24",
        "31JAN2024",
        "January 31st, 2024",
        "Wed, 31 Jan 2024 00:00:00 GMT",
        "2024-01-31T00:00:00.000Z",
        "1/31/2024 12:00 AM",
        "1/31/2024  12:00 AM",
    ],
)
def test_every_spelling_of_a_date_is_read(read, cell):
    expected = [datetime(2024, 1, 31), None]
    assert values(read(column("2024-01-31", ""), column(cell, "NaT"))) == (expected, expected)


def test_offsets_are_applied(read):
    x, y = values(read(column("2024-01-31T12:30:00.25+02:00"), column("2024-01-31 10:30:00.25Z")))
    assert x == y == [datetime(2024, 1, 31, 10, 30, 0, 250_000)]


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        (["1.234", "5.678,5"], ["1.234"], 1234),
        (["1,234", "0,5"], ["1,234"], 1.234),
        (["1,234", "0,5"], ["1.234"], 1.234),
        (["01/02/2024", "13/02/2024"], ["01/02/2024"], datetime(2024, 2, 1)),
        (["01/02/2024", "02/13/2024"], ["01/02/2024"], datetime(2024, 1, 2)),
        (["01/02/2024", "13/02/2024"], ["02/01/2024", "02/13/2024"], datetime(2024, 2, 1)),
        (["TRUE", "FALSE"], ["1", "0"], True),
        (["yes", "no"], ["True"], True),
        (["13:05", ""], ["1:05:00 PM"], time(13, 5)),
        (["don't"], ["don\N{RIGHT SINGLE QUOTATION MARK}t"], "don't"),
        (["02134"], ["2134"], 2134),
    ],
)
def test_two_spellings_give_one_value_in_either_order(read, first, second, expected):
    for loaded in (read(column(*first), column(*second)), read(column(*second), column(*first))):
        assert [sample[0] for sample in values(loaded)] == [expected, expected]


def test_other_columns_show_the_decimal_mark(read):
    assert values(read("v;w\n1.234;0,5\n", "v;w\n1.234;0.5\n")) == ([1234], [1.234])


def test_a_column_is_text_in_both_files_or_in_neither(read):
    assert values(read(column("a", "b", "1"), column("1", "c"))) == (["a", "b", "1"], ["1", "c"])


@pytest.mark.parametrize(
    ("first", "second", "message"),
    [
        (["1", "2"], ["1", "2", "about 3"], "b.csv, line 4: 'about 3' in column 'v' is not a number"),
        (["1", "2"], ["1 kg", "2 kg"], "line 2: '1 kg' .* unlike that column in a.csv"),
        (["1", "2"], ["1", "2", "10²"], "line 4: '10²'"),
        (["(1)", "(2)"], ["(1)"], r"line 2: '\(1\)' .* not a plain number"),
        (["1"], ["0.5", "0.25", "0,5"], "line 4: '0,5' .* another decimal mark"),
        (["1234"], ["1,234"], "line 2: '1,234' .*--decimal"),
        (["950", "1200"], ["950", "1.200"], "line 3: '1.200' .*--decimal"),
        (["1234"], ["1.234"], "b.csv, line 2: '1.234' .*--decimal"),
        (["0", "1.5"], [" - ", "1.5"], "b.csv, line 2: '-' .* could be missing, or 0 as in a.csv"),
        (["5%"], ["0.05"], "'0.05' .* no % sign"),
        (["$5"], ["5 €"], "'5 €' .* others are in"),
        (["2024-02-01"], ["01/01/2024", "01/02/2024"], "line 3: '01/02/2024' .*--day-first"),
        (["13.02.2024"], ["01/02/2024"], "--day-first"),
        (["2024-02-01"], ["13/02/2024", "14/02/2024", "02/15/2024"], "line 4: .* not a valid date"),
        (["2024-02-01"], ["2024-02-30"], "'2024-02-30' .* not a valid date"),
        (["2024-02-01"], ["2024-13-02"], "'2024-13-02' .* not a valid date"),
        (["2024-02-01"], ["45323"], "'45323' .* not a date"),
        (["2024-02-01 10:00+02:00"], ["2024-02-01 10:00"], "b.csv, line 2: .* no time zone"),
    ],
)
def test_unclear_cell_is_named(read, first, second, message):
    with pytest.raises(ValueError, match=message):
        read(column(*first), column(*second))


def test_options_settle_only_what_a_file_leaves_open(read):
    assert values(read(column("1.234", "0.5"), column("1,234"), decimal=",")) == ([1.234, 0.5], [1.234])
    assert values(read(column("1234"), column("1,234"), decimal=".")) == ([1234], [1234])
    x, y = values(read(column("1/2/2024", "1/13/2024"), column("2/1/2024"), day_first=True))
    assert x[0] == y[0] == datetime(2024, 1, 2)


def test_options_get_past_a_stray_word(read):
    text = column("01", "2", "4+")
    assert values(read(text, categorical=["V"]))[0] == ["01", "2", "4+"]
    assert values(read(text, groups="v"))[0] == ["01", "2", "4+"]
    assert read(text, drop=["V"]).drop == ["v"]
    assert read(text, columns=["n"]).columns == ["n"]


def test_leading_zeros_are_reported(read):
    assert any("despite leading zeros" in text for text in read(column("007", "12")).notes)


def pooled(loaded):
    """Return the halves of column v as the tests see them: numbers, or what each cell is shown as."""
    table = pool_tables(loaded.x, loaded.y, columns="v")
    (own,) = table.columns
    cells = own.values.tolist() if own.kind == "number" else list(map(own.show, own.values))
    return cells[: table.sizes[0]], cells[table.sizes[0] :]


@pytest.mark.parametrize(
    ("first", "second", "levels"),
    [
        (["1", "NA", "20"], ["1.0", "", "20.0"], 3),
        (["TRUE", "FALSE"], ["True", "False"], 2),
        (["1.0", "1.10", "1.1"], ["1.0", "1.10", "1.1"], 3),
        (["01234", "00501", "90210"], ["1234", "501", "90210"], 3),
        (["01234", "NA", "90210"], ["1234.0", "", "90210.0"], 3),
        (["010", "0010", "10"], ["010", "0010", "10"], 3),
        (["None", "Mild", "Severe"], ["", "Mild", "Severe"], 3),
        (["None", "Mild", ""], ["None", "Mild", ""], 3),
    ],
)
def test_codes_match_however_a_program_wrote_them(read, first, second, levels):
    x, y = pooled(read(column(*first), column(*second), categorical=["v"]))
    assert x == y
    assert len(set(x)) == levels


def test_the_level_none_is_not_missing_where_nothing_else_is(read):
    assert pooled(read(column("None", "Mild"), column("Mild", "Mild")))[0] == ["None", "Mild"]


MASSES = [round(60 + 1.37 * step, 2) for step in range(12)]


@pytest.mark.parametrize(
    "form", ["{} kg", "{}kg", "{} °C", "{} m²", "{} km/h", "{} lbs.", "{} zł", "CHF {:.2f}", "R$ {:.2f}"]
)
def test_measurements_with_a_unit_are_numbers(read, form):
    cells = list(map(form.format, MASSES))
    loaded = read(column(*cells, "NA"), column(*(cell.replace(".", ",", 1) for cell in cells), ""))
    assert values(loaded) == ([*MASSES, None],) * 2
    assert any("without the unit" in note for note in loaded.notes)
    assert pool_tables({"v": cells}, {"v": cells}).columns[0].values.tolist() == MASSES * 2


def test_mixed_units_are_named(read):
    in_kg, in_lb = ([f"{mass} {unit}" for mass in MASSES] for unit in ("kg", "lb"))
    with pytest.raises(ValueError, match=r"b\.csv, line 2: '60.0 lb' .* is in lb, but others are in kg"):
        read(column(*in_kg), column(*in_lb))
    with pytest.raises(ValueError, match=r"line 14: '70' .* has no kg"):
        read(column(*in_kg), column(*in_kg, 70))
    with pytest.raises(ValueError, match=r"b\.csv, line 2: '60.0 MW' .* others have m"):
        read(*(column(*(f"{mass} {unit}" for mass in MASSES)) for unit in ("mW", "MW")))


@pytest.mark.parametrize(
    "cells",
    [
        [f"{row}{seat}" for row in range(9) for seat in "ABCD"],
        [f"{number} {street}" for number in (1, 2) for street in ("Elm", "Oak", "Ash", "Fir", "Yew", "Bay")],
        ["1st", "2nd", "3rd", *(f"{rank}th" for rank in range(4, 20))],
        [f"Lot {number}" for number in range(20)],
        ["36 months", "60 months"] * 9,
    ],
    ids=lambda cells: cells[0],
)
def test_codes_with_letters_are_no_measurements(read, cells):
    assert values(read(column(*cells)))[0] == cells


SPANS = [timedelta(seconds=9001 * step - 9001) for step in range(14)]


@pytest.mark.parametrize("way", ["pandas", "Python", "ISO", "hours", "minutes"])
def test_durations_are_numbers(read, way):
    spans, as_pandas = (
        SPANS if way in ("pandas", "Python") else SPANS[1:],
        pytest.importorskip("pandas").Timedelta,
    )
    write = {
        "pandas": lambda span: str(as_pandas(span)),
        "Python": str,
        "ISO": lambda span: as_pandas(span).isoformat(),
        "hours": lambda span: f"{24 * span.days + span.seconds // 3600}:{str(span)[-5:]}",
        "minutes": lambda span: f"{span // timedelta(minutes=1)}:{str(span)[-2:]}",
    }[way]
    cells = list(map(write, spans))
    assert values(read(column(*cells, "NaT")))[0] == [*spans, None]
    in_memory = pool_tables({"v": cells}, {"v": spans}).columns[0]
    assert in_memory.values.tolist() == [span.total_seconds() for span in spans] * 2


def test_a_clock_of_two_parts_is_unclear_beside_one_of_three(read):
    shifts = [f"{hours}:30" for hours in range(20, 40)]
    with pytest.raises(ValueError, match=r"a\.csv, line 2: '20:30' .* hours or with minutes"):
        read(column(*shifts), column(*(f"{shift}:00" for shift in shifts)))
    x, y = values(read(column(*shifts), column(*shifts, "1:02:03")))
    assert x[0] == y[0] == timedelta(minutes=20, seconds=30)


BIRTHS = [datetime(1940, 1, 1) + timedelta(397 * step) for step in range(60)]
RECENT = [datetime(2021, 1, 1) + timedelta(17 * step) for step in range(60)]


@pytest.mark.parametrize("days", [BIRTHS, RECENT], ids=["births", "recent"])
@pytest.mark.parametrize(
    "form", ["%d-%b-%y", "%y-%m-%d", *map(slow, ["%m/%d/%y", "%d.%m.%y", "%y/%m/%d", "%y-%b-%d"])]
)
def test_the_other_file_settles_short_years(read, days, form):
    short = [day.strftime(form) for day in days]
    assert values(read(column(*(day.date() for day in days)), column(*short))) == (days, days)
    assert (
        values(
            read(pytest.importorskip("pandas").DataFrame({"v": days, "n": 0}).to_parquet(), column(*short))
        )[1]
        == days
    )
    of_stored, of_text = np.split(pool_tables({"v": days}, {"v": short}).columns[0].values, 2)
    assert of_stored.tolist() == of_text.tolist()


def test_a_later_period_is_not_bent_to_fit_the_other_file(read):
    earlier = [date(2001, 1, 1) + timedelta(97 * step) for step in range(90)]
    later = [datetime(2025, 1, 1) + timedelta(4 * step) for step in range(90)]
    assert values(read(column(*earlier), column(*(f"{day:%d/%m/%y}" for day in later))))[1] == later


def test_short_years_that_stay_unclear_are_named(read):
    with pytest.raises(ValueError, match=r"'31-Jan-15' .* either of two centuries"):
        read(column("1915-01-31", "2015-01-31"), column("31-Jan-15"))
    with pytest.raises(ValueError, match="year at the other end"):
        read(*(column(*(day.strftime(form) for day in RECENT)) for form in ("%d/%m/%y", "%y/%m/%d")))


def test_dates_agree_with_the_standard_library(read):
    rng = np.random.default_rng(0)
    moments = [
        datetime(1000, 1, 1) + timedelta(seconds=s) for s in rng.integers(8 * 10**10, size=2500).tolist()
    ]
    for form in ("%m/%d/%Y %I:%M:%S %p", "%d %B %Y, %H:%M:%S", "%Y-%m-%dT%H:%M:%SZ"):
        assert values(read(column(*(moment.strftime(form) for moment in moments))))[0] == moments


@pytest.mark.parametrize("last", [datetime.max, datetime(9000, 12, 31, 23, 59, 59, 999_999)])
def test_the_last_moment_stays_in_its_day(read, last):
    moments = [datetime(2024, 1, 31, 1, 2, 3, 4), last]
    loaded = read(column(*moments))
    assert values(loaded)[0] == moments
    assert pooled(loaded)[0][1].startswith(f"{last:%Y-%m-%d} 23:59:59")


def test_true_and_false_in_other_languages(read):
    assert values(read(column("TRUE", "FALSE"), column("VERO", "FALSO"))) == ([True, False],) * 2
    with pytest.raises(ValueError, match=r"b\.csv, line 2: 'IGAZ' .* not true or false, unlike .* a\.csv"):
        read(column("TRUE", "FALSE"), column("IGAZ", "HAMIS"))


@pytest.mark.parametrize(
    ("encoding", "towns"),
    [
        ("cp1250", ["Łódź", "Kraków", "Gdańsk"]),
        ("cp1251", ["Москва", "Киев"]),
        ("mac-roman", ["Zürich", "Genf"]),
    ],
)
def test_another_code_page_is_named_and_can_be_read(read, encoding, towns):
    text = column(*towns)
    with pytest.raises(ValueError, match=r"b\.csv, line 2: .* looks like .* --encoding"):
        read(text, text.encode(encoding))
    assert values(read(text, text.encode(encoding), encoding=encoding)) == (towns, towns)


def test_other_names_in_windows_1252_are_not_taken_for_garbled(read):
    assert (
        values(read(column("Zürich", "Köln"), column("Zürich", "Genève").encode("cp1252")))[1][1] == "Genève"
    )


@pytest.mark.parametrize("late", ["1.5", "None", "1,234.5", "1e3"])
def test_a_cell_beyond_the_first_rows_is_read_like_any_other(read, late):
    expected = [*range(300), {"1.5": 1.5, "None": None, "1,234.5": 1234.5, "1e3": 1000}[late]]
    assert values(read(column(*range(301)), column(*range(300), late)))[1] == expected


def test_numbers_keep_their_spelling_where_the_other_file_makes_them_text(read):
    first, second = ["1.10", "1.20"] * 9, ["1.10", "1.20", "1.20b"] * 6
    assert values(read(column(*first), column(*second))) == (first, second)
