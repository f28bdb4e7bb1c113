"""Numbers, dates, booleans and missing cells, and that both files are read alike."""

from datetime import datetime, time

import numpy as np
import pytest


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


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        (["1", "NA", "20"], ["1.0", "", "20.0"], ["1", None, "20"]),
        (["TRUE", "FALSE"], ["True", "False"], ["true", "false"]),
        (["1.0", "1.10", "1.1"], ["1.0", "1.10", "1.1"], ["1.0", "1.10", "1.1"]),
    ],
)
def test_codes_match_however_a_program_wrote_them(read, first, second, expected):
    assert values(read(column(*first), column(*second), categorical=["v"])) == (expected, expected)
