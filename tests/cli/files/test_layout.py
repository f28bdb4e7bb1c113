"""Encodings, separators, titles and headers."""

import gzip
import unicodedata
from datetime import datetime

import pytest

CLEAN = "town,mass,day\nZürich,1200.5,2024-01-31\nBern,0.1,2024-02-01\nBern,,2024-03-04\n"
VALUES = {
    "town": ["Zürich", "Bern", "Bern"],
    "mass": [1200.5, 0.1, None],
    "day": [datetime(2024, 1, 31), datetime(2024, 2, 1), datetime(2024, 3, 4)],
}
HEADER, BODY = CLEAN.split("\n", 1)
LINES = CLEAN.splitlines()
SAVED = {
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "aligned with spaces": CLEAN.replace(",,", ",NA,").replace(",", "   "),
    "German": "town;mass;day\nZürich;1.200,5;31.01.2024\nBern;0,1;01.02.2024\nBern;;04.03.2024\n",
    "American": 'town,mass,day\nZürich,"1,200.5",1/31/24\nBern,.1,2/1/24\nBern,#N/A,3/4/24\n',
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "Windows-1252": CLEAN.encode("cp1252"),
    "UTF-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "UTF-32": CLEAN.encode("utf-32"),
    "separate accents": unicodedata.normalize("NFD", CLEAN),
    "gzip": gzip.compress(CLEAN.encode()),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "title": "Samples, by town\n\n" + CLEAN,
    "padded title": "Samples,,\n,,\n" + CLEAN,
    "comments": "# made today\n# by hand\n" + CLEAN,
    "NumPy's header": "# " + CLEAN,
    "sep line": "sep=;\n" + CLEAN.replace(",", ";"),
    "empty rows": CLEAN.replace("\nBern", "\n  \n,,\nBern") + "\n\n",
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "trailing separators in rows only": HEADER + "\n" + BODY.replace("\n", ",\n"),
    "trailing separator in the header only": HEADER + ",\n" + BODY,
    "stray spaces": CLEAN.replace(",", " , ").replace("Bern", "\N{NO-BREAK SPACE}Bern"),
    "space after a quote": CLEAN.replace("Bern,", '"Bern" ,'),
    "letter case": HEADER.upper() + "\n" + BODY,
    "column order": "".join(",".join(line.split(",")[::-1]) + "\n" for line in CLEAN.splitlines()),
    "no header": BODY,
    "pandas' index": "".join(f"{n},{line}\n" for n, line in zip(["", 7, 0, 3], LINES, strict=True)),
    "pandas' index, saved again": "".join(
        f"{n},{line}\n" for n, line in zip(["Unnamed: 0", 0, 1, 2], LINES, strict=True)
    ),
    "R's write.table": HEADER + "\n" + "".join(f'"{n}",{LINES[n]}\n' for n in (1, 2, 3)),
    "footer": CLEAN + "\nMade by hand\nin Bern\n",
    "padded footer": CLEAN + "Source: the town hall,,\n",
    "closing comment": CLEAN + "# end\n",
    "comment as wide as the table": "# one, two, three\n" + CLEAN,
    "a margin": "".join(f",{line}\n" for line in LINES),
    "space before a quote": CLEAN.replace(",2024-01-31", ', "2024-01-31"'),
    "line break in a title": '"Samples\nby town"\n' + CLEAN,
    "preamble": "Exported,2024-01-01,\nBy,me,\n\n" + CLEAN,
}


@pytest.mark.parametrize("way", SAVED)
def test_a_table_saved_another_way_reads_the_same(read, way):
    loaded = read(CLEAN, SAVED[way])
    assert loaded.x.to_pydict() == loaded.y.to_pydict() == VALUES


@pytest.mark.parametrize(
    ("way", "note"),
    [
        ("semicolons", "separated by semicolons"),
        ("German", "decimal commas: 'mass'"),
        ("German", "the day first: 'day'"),
        ("American", "read as missing: '#N/A'"),
        ("Windows-1252", "cp1252"),
        ("title", "skipped 1 line above the table, starting 'Samples, by town'"),
        ("empty rows", "skipped 4 empty rows"),
        ("no header", "taken to be those of a.csv"),
    ],
)
def test_reading_is_reported(read, way, note):
    assert any(note in text and text.startswith("b.csv") for text in read(CLEAN, SAVED[way]).notes)


def test_clean_file_has_no_notes(read):
    assert read(CLEAN).notes == ()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "b.csv is empty"),
        (HEADER, "no rows below"),
        (CLEAN + "Bern,3\n", "b.csv, line 5: 'Bern,3' has 2 fields, but most lines have 3"),
        (CLEAN + "Bern,3,2024-01-01,9\n", "line 5: .* has 4 fields"),
        ("Bern,3\n" + BODY, "line 1: 'Bern,3' has 2 fields"),
        ("mass,day\n" + BODY, "line 1: 'mass,day' has 2 fields"),
        (CLEAN + 'Bern,3,"2024\nBern,4,2024-01-01\n', "line 5: a quote is not closed"),
        (CLEAN + "Total,1200.6,\n", "line 5: 'Total' marks a row of totals"),
        (CLEAN + "Total,1200.6,\nSource: me,,\n", "line 5: 'Total' marks a row of totals"),
        (CLEAN + CLEAN, "line 5 repeats the header"),
        (f"{HEADER}\n-,-,-\n{BODY}", "line 2: only dashes"),
        (f"{HEADER}\n,kg,\n{BODY}", "line 2: 'kg' in column 'mass' is not a number"),
        (CLEAN.replace("day", "mass"), "2 columns named 'mass'"),
        (CLEAN.replace("day", "date"), "a.csv lacks 'date'; b.csv lacks 'day'.*--drop"),
        ("1,2\n3,4\n", "a.csv has 3 columns and b.csv has 2"),
        (CLEAN.replace("Bern", "Bern\0"), "line 3: there is a NUL"),
        (CLEAN.encode("utf-16-le"), "--encoding"),
        (b"town\n\x81\x8d\n", "--encoding"),
        ('[{"town": "Bern"}]', "holds JSON"),
    ],
)
def test_bad_layout_names_its_cause(read, content, message):
    with pytest.raises(ValueError, match=message):
        read(CLEAN, content)


@pytest.mark.parametrize("encoding", ["cp1251", "koi8-r", "shift_jis", "utf-16-le", "utf-16-be"])
def test_encoding_option_leaves_utf8_alone(read, encoding):
    text = "town,n\nМосква,1\nКиев,2\n"  # noqa: RUF001
    loaded = read(text, text.encode(encoding), encoding=encoding)
    assert loaded.x["town"].to_pylist() == loaded.y["town"].to_pylist() == ["Москва", "Киев"]


def test_lines_are_counted_through_quoted_line_breaks(read):
    text = 'say,n\n"a, ""b""\nc",1\nd,2\n'
    assert read(text).x["say"].to_pylist() == ['a, "b"\nc', "d"]
    with pytest.raises(ValueError, match="line 5: 'x'"):
        read(text + "e,x\n")


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("1,5;2,5\n3,5;4,5\n", {"0": [1.5, 3.5], "1": [2.5, 4.5]}),
        ("1.5,2,a;b\n3.5,4,c;d\n", {"0": [1.5, 3.5], "1": [2, 4], "2": ["a;b", "c;d"]}),
        ("mass\n1,5\n2,25\n3\n", {"mass": [1.5, 2.25, 3]}),
        ('mass\n1\n""\n2\n', {"mass": [1, None, 2]}),
        ("mass\n1 200\n2 300\n", {"mass": [1200, 2300]}),
        ("1 2\n3 4\n", {"0": [1, 3], "1": [2, 4]}),
        ("0,1\n0.5,1.5\n2.5,3.5\n", {"0": [0.5, 2.5], "1": [1.5, 3.5]}),
        (",a\n0,0.5\n1,2.5\n", {"a": [0.5, 2.5]}),
        (",0,1\n0,0.5,1\n1,2.5,2\n", {"0": [0.5, 2.5], "1": [1, 2]}),
        (",a\nFiat,0.5\nFord,2.5\n", {"0": ["Fiat", "Ford"], "a": [0.5, 2.5]}),
        ("mass\n1\n\n2\n3\n\n", {"mass": [1, None, 2, 3]}),
        ("mass\r\r\n1\r\r\n2\r\r\n", {"mass": [1, 2]}),
        ("# by hand\nmass\n1\n2\n", {"mass": [1, 2]}),
        ("town,n\nBern,1\nNew York,\n", {"town": ["Bern", "New York"], "n": [1, None]}),
        ("?,a\n1,b\n2,c\n3,a\n", {"0": [None, 1, 2, 3], "1": ["a", "b", "c", "a"]}),
        ("5,\n6,1\n7,2\n", {"0": [5, 6, 7], "1": [None, 1, 2]}),
        ("t,T\n1,2\n3,4\n", {"t": [1, 3], "T": [2, 4]}),
    ],
)
def test_shapes_that_are_easy_to_misread(read, content, expected):
    assert read(content).y.to_pydict() == expected


def test_header_of_text_columns_is_decided_from_both_files(read):
    first, second = "pet,town\ncat,Bern\ndog,Bern\n", "Town,Pet\nGenf,eel\nChur,eel\n"
    assert read(first, second).y.to_pydict() == {"town": ["Genf", "Chur"], "pet": ["eel", "eel"]}
    assert len(read("ant,Sion\ncat,Bern\n", "cat,Bern\nant,Bern\n").x) == 2


def test_header_of_years_is_decided_from_both_files(read):
    assert read("2019,2020\n1,2\n3,4\n", "2020,2019\n5,6\n7,8\n").y["2019"].to_pylist() == [6, 8]


@pytest.mark.parametrize(
    ("first", "second"),
    [("400,450\n0.1,0.2\n", "400,450\n0.3,0.4\n"), ("0,1\n1,1\n0,0\n", "0,1\n0,0\n1,1\n")],
)
def test_numbers_that_start_both_files_are_unclear(read, first, second):
    with pytest.raises(ValueError, match="--header"):
        read(first, second)
    assert read(first, second, header=True).y.column_names == first.split()[0].split(",")


def test_unclear_header_asks(read):
    first, second = "ant,Sion\ncat,Bern\ndog,Chur\n", "eel,Genf\nfox,Biel\nowl,Thun\n"
    with pytest.raises(ValueError, match=r"a\.csv, line 1: 'ant', 'Sion' .*--no-header"):
        read(first, second)
    assert len(read(first, second, header=False).x) == 3


def test_stray_word_in_a_first_row_does_not_make_it_a_header(read):
    with pytest.raises(ValueError, match=r"b\.csv, line 1: 'oops'"):
        read("1,2,3\n4,5,6\n", "oops,8,9\n4,5,6\n7,5,6\n")


def test_any_separator_can_be_named(read):
    assert read("a:b\n1:2\n3:4\n", separator=":").x.to_pydict() == {"a": [1, 3], "b": [2, 4]}


def test_summary_row_is_told_by_arithmetic(read):
    table = "grade,n\n" + "".join(f"Good,{n}\n" for n in range(1, 11))
    for row, summary in ((",55", "totals"), ("Totaal,55", "totals"), ("Average,5.5", "means")):
        with pytest.raises(ValueError, match=f"line 12 holds the {summary}"):
            read(table + row)
    assert read(table + "Average,9").x["n"].to_pylist() == [*range(1, 11), 9]


@pytest.mark.parametrize("label", ["Razem", "合計", ""])
@pytest.mark.parametrize("marks", [",.", ".,", " ,"])
def test_formatted_totals_are_found(read, label, marks):
    prices = [1234.567 + 98.7654 * step for step in range(10)]
    rows = [*(("pen", price, 3) for price in prices), (label, sum(prices), 30)]
    style = str.maketrans(",.", marks)
    table = "".join(f"{item};{f'{price:,.2f} €'.translate(style)};{count}\n" for item, price, count in rows)
    with pytest.raises(ValueError, match="line 12 holds the totals"):
        read("item;price;count\n" + table)


def test_one_count_that_adds_up_by_chance_is_no_total(read):
    assert len(read("a,b,c\n" + "1,5,7\n0,6,8\n" * 4 + "4,5,8\n").x) == 9


@pytest.mark.parametrize("start", ["€", "°C", '"%"', "Ã", "µ", "±x", "§§", "名"])
def test_utf8_is_never_taken_for_another_encoding(read, start):
    names = read(f"{start},b\n1,2\n3,4\n").x.column_names
    assert names == [start.strip('"'), "b"]


def test_windows_1252_with_one_late_accent(read):
    text = "town,n\n" + "Bern,1\n" * 9000 + "Zürich,2\n"
    assert read(text.encode("cp1252")).x["town"][-1].as_py() == "Zürich"


def test_clean_file_is_not_rewritten(read, monkeypatch):
    monkeypatch.setattr("flashmmd._cli.files.rows._filled_rows", None)
    for way in ("CRLF", "semicolons", "German", "American", "title", "pandas' index", "no header"):
        assert read(CLEAN, SAVED[way]).y.to_pydict() == VALUES


def test_row_numbers_stay_if_named_or_matched(read):
    indexed = ",a\n0,0.5\n1,2.5\n"
    assert read(indexed, columns=["0"]).x["0"].to_pylist() == [0, 1]
    assert read(indexed, "0,0.5\n1,2.5\n").y.to_pydict() == {"0": [0, 1], "a": [0.5, 2.5]}
