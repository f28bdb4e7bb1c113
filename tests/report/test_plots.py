"""The matplotlib figures. Warnings are errors, so drawing one also checks its glyphs and layout."""

import io
import sys

import matplotlib.pyplot as plt
import pytest
from matplotlib.text import Text

from flashmmd._base.record import updated
from flashmmd._report.charts.columns import column_chart
from flashmmd._report.figure import draw


@pytest.fixture(autouse=True)
def _without_a_screen():
    plt.switch_backend("agg")
    yield
    plt.close("all")


def drawn_texts(figure):
    figure.savefig(io.BytesIO(), format="raw", dpi=40)
    return [text.get_text() for text in figure.findobj(Text)]


@pytest.mark.parametrize(
    ("name", "kind", "title"),
    [
        ("mixed", "scales", "Evidence by length scale"),
        ("mixed", "columns", "price"),
        ("mixed", "witness", "Where the samples differ"),
        ("images", None, "Pixels that differ"),
        ("images", "images", "Most typical of y"),
        ("alike", "null", "Could it be chance?"),
    ],
)
def test_each_kind_opens_one_figure_for_show(name, kind, title, request):
    settings = dict(plt.rcParams)
    figure = request.getfixturevalue(name).plot(kind)
    assert title in drawn_texts(figure)
    assert plt.get_fignums() == [figure.number]
    assert dict(plt.rcParams) == settings


def test_the_overview_of_no_difference_shows_no_findings(alike):
    figure = alike.plot()
    assert len(figure.axes) == 1
    assert any("no difference found" in text for text in drawn_texts(figure))


def test_names_stay_text(awkward):
    figure = awkward.plot("columns")
    drawn_texts(figure)
    assert figure.axes[0].get_legend().get_texts()[0].get_text() == r"_$\bad$ and $x^2$"
    figure, ax = plt.subplots()
    with plt.rc_context({"font.family": "DejaVu Sans"}):
        at = [column.name for column in awkward.columns].index("<script>")
        draw(ax, column_chart(awkward._findings(), at))
    assert {"<script>", r"$\bad$ and $x^2$", "_hidden"} <= set(drawn_texts(figure))


def test_given_axes_are_filled_and_no_figure_is_opened(mixed, images):
    figure, axes = plt.subplots(2, 2)
    assert mixed.plot("witness", ax=axes[0]) is figure
    assert mixed.plot("columns", ax=axes[1, 0]) is figure
    assert images.plot("images", ax=axes[1, 1]) is figure
    assert [ax.get_title() for ax in axes.flat[1:3]] == ["Where the samples differ", "price"]
    assert {"Most typical of x", "Most typical of y"} <= set(drawn_texts(figure))
    assert plt.get_fignums() == [figure.number]


def test_mistakes_are_named(mixed, monkeypatch):
    with pytest.raises(ValueError, match="'null', 'scales'"):
        mixed.plot("nul")
    with pytest.raises(ValueError, match="stacks of images"):
        mixed.plot("images")
    with pytest.raises(TypeError, match="ax must be"):
        mixed.plot("null", ax="left")
    with pytest.raises(ValueError, match="no evidence to draw"):
        updated(mixed, views=()).plot("scales")
    assert plt.get_fignums() == []
    monkeypatch.setitem(sys.modules, "matplotlib.axes", None)
    with pytest.raises(ImportError, match=r'pip install "\.\[plot\]"'):
        mixed.plot()


def test_a_notebook_shows_a_figure_exactly_once(run_python, tmp_path):
    code = """
        from IPython.core.interactiveshell import InteractiveShell

        class Notebook(InteractiveShell):
            def enable_gui(self, gui=None):
                pass

        shell, shown = Notebook.instance(), []
        shell.display_formatter.active_types = shell.display_formatter.format_types
        shell.display_pub.publish = lambda data, *_, **__: shown.append(data)
        shell.displayhook.write_format_data = lambda data, *_: shown.append(data)
        shell.user_ns["result"] = fm.compare(np.arange(30.0), np.arange(30.0) + 20, n_resamples=200, rng=0)
        for cell in ["result.plot('null')", "figure = result.plot('null')", "figure"]:
            shown.clear()
            shell.run_cell(cell).raise_error()
            assert sum("image/png" in data for data in shown) == 1, cell
    """
    run_python(code, MPLBACKEND="module://matplotlib_inline.backend_inline", IPYTHONDIR=str(tmp_path))
