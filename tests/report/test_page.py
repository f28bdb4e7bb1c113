"""What the page and the notebook view say."""

import dataclasses
import html
import re
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest

import flashmmd as fm
from flashmmd._base.record import updated
from flashmmd._compare.rows import PooledRows
from flashmmd._report.text import probability, shorten, width
from flashmmd._tables.table import Column, Table


def words(markup):
    markup = re.sub(r"<style>.*?</style>", "", markup, flags=re.DOTALL)
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", markup)).split())


def section(page, title):
    return re.search(f"<h2>{title}</h2>(.*?)</section>", page)[1]


def row_headings(markup):
    return re.findall(r'<th scope="row">(.*?)</th>', markup)


def test_the_page_names_the_columns_that_differ_and_no_others(mixed):
    page = mixed.to_html()
    named = row_headings(section(page, "Which columns differ"))
    assert named[0] == "price"
    assert set(named) == {"price", "gappy", "stars", "paid", "day", "town"}
    assert "<h1>The samples differ</h1>" in page
    for fact in (
        mixed.column_adjustment,
        "asymptotic",
        f"flashmmd {fm.__version__}",
        "Resamples 500 ",
        "Seed 0",
    ):
        assert fact in words(page)


def test_typical_rows_show_their_own_cells(mixed):
    tables = re.findall(r"<tbody>(.*?)</tbody>", section(mixed.to_html(), "The most typical rows"))
    price = next(column for column in mixed._findings().table.columns if column.name == "price")
    for table, rows, start in zip(tables, mixed.typical_rows, (0, 200), strict=True):
        assert words(table).startswith(f"{rows[0]} {price.show(price.values[start + rows[0]])} ")


@pytest.mark.parametrize("view", ["to_html", "_repr_html_"])
def test_noise_is_not_shown_as_findings(alike, mixed, view):
    assert "Adjusted p" in words(getattr(mixed, view)())
    assert "Adjusted p" not in words(getattr(alike, view)())
    assert "Most typical" not in getattr(alike, view)()
    assert "does not prove them alike" in getattr(alike, view)()


def test_a_column_without_the_overall_test_is_only_a_lead(mixed):
    page = words(updated(mixed, pvalue=0.3).to_html())
    assert "take it as a lead" in page
    assert "Which columns differ" not in page


def test_a_difference_in_no_single_column_is_explained():
    x = np.random.default_rng(0).normal(size=100)
    result = fm.compare(np.c_[x, x], np.c_[x, -x], n_resamples=300, rng=0)
    assert "No single column differs" in result.to_html()


@pytest.mark.parametrize("view", ["to_html", "_repr_html_"])
def test_markup_in_names_cells_and_notes_stays_text(awkward, markup, view):
    """test_browser.py asks Chromium the same, where there is one."""
    parser, tags, texts = HTMLParser(), [], set()
    parser.handle_starttag = lambda name, attributes: tags.extend([name, *dict(attributes)])
    parser.handle_data = texts.add
    parser.feed(getattr(awkward, view)())
    assert set(markup) <= texts
    assert not {"script", "img", "onerror"} & set(tags)


@pytest.mark.parametrize("view", ["to_html", "_repr_html_"])
def test_unprintable_text_is_spelled_out(awkward, view):
    page = getattr(awkward, view)()
    assert rb"nul\x00 esc\x1b flip\u202e half\ud800" in page.encode("utf-8")
    assert "W" * 1001 not in page


def test_the_page_is_bounded_and_says_what_it_cut(mixed):
    columns, rows = 12_288, 1_000_000
    values = np.random.default_rng(0).normal(size=rows)
    price = next(column for column in mixed.columns if column.name == "price")
    sizes = (rows // 2, rows // 2)
    table = Table(tuple(Column(f"c{k}", "number", values) for k in range(columns)), sizes, mixed.names)
    huge = updated(
        mixed,
        sample_sizes=sizes,
        columns=tuple(dataclasses.replace(price, name=f"c{k}", encoding=f"e{k}") for k in range(columns)),
        notes=tuple(f"note {k}" for k in range(columns)),
        _witness=dataclasses.replace(mixed._witness, rows=PooledRows(table, values[:, None])),
        _row_witness=values,
    )
    page = huge.to_html()
    assert len(page) < 200_000
    for notice in (
        "40 of 12,288 columns that",
        "30 of 12,288 notes",
        "60 of 12,288 encodings",
        "of 1,000,000 rows",
    ):
        assert notice in page


def test_neither_view_imports_matplotlib(run_python):
    run_python("""
        import sys
        result = fm.compare(np.arange(30.0), np.arange(30.0) + 20, n_resamples=200, rng=0)
        assert "<svg" in result.to_html() and "samples differ" in result._repr_html_()
        assert "matplotlib" not in sys.modules
    """)


def test_red_and_white_wine(data):
    red, white = (
        pd.read_csv(data / f"winequality-{name}.csv", sep=";").sample(300, random_state=0)
        for name in ("red", "white")
    )
    page = fm.compare(red, white, names=("red", "white"), n_resamples=500, rng=0).to_html()
    assert {"chlorides", "total sulfur dioxide"} <= set(
        row_headings(section(page, "Which columns differ"))[:4]
    )


def test_rounding_never_moves_a_pvalue_across_alpha():
    assert [probability(p, 0.05) for p in (0.05003, 0.04998, 0.31416)] == ["0.05003", "0.05", "0.31"]


@pytest.mark.parametrize("stem", ["a" * 500, "名" * 500, "\x00" * 15], ids=["latin", "wide", "escaped"])
def test_long_names_keep_the_end_that_tells_them_apart(stem):
    short = shorten(stem + "_v2", 20)
    assert short.endswith("_v2")
    assert 17 <= width(short) <= 20


@pytest.mark.filterwarnings("ignore::UserWarning")  # too few rows to reach alpha
@pytest.mark.parametrize(
    ("x", "y"),
    [([0.0, 1], [2.0, 3]), ([0.0] * 5, [1.0] * 5), (np.zeros((9, 3)), np.zeros((9, 3)))],
    ids=["two rows", "enumerated", "constant"],
)
def test_degenerate_samples_draw_finite_charts(x, y):
    paths = re.findall(r' d="(.*?)"', fm.compare(x, y, n_resamples=300, rng=0).to_html())
    assert paths
    assert not re.search("nan|inf", "".join(paths))
