"""The examples in the README, the docs and the docstrings run."""

import doctest
import re
import runpy
from pathlib import Path

import pytest

import flashmmd as fm

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
EXAMPLES = {
    f"{page.name}:{number}": code
    for page in PAGES
    for number, code in enumerate(re.findall(r"```python\n(.*?)```", page.read_text("utf-8"), re.DOTALL))
}


@pytest.mark.parametrize("name", EXAMPLES)
def test_example(name, tmp_path, monkeypatch):
    for module in ("torch", "torchmetrics"):  # the test extra leaves these out
        if re.search(rf"^(import|from) (\S+\.)?{module}\b", EXAMPLES[name], re.MULTILINE):
            pytest.importorskip(module)
    monkeypatch.chdir(tmp_path)
    exec(EXAMPLES[name], {})


def test_docstrings():
    runner = doctest.DocTestRunner()
    for name in fm.__all__:
        for example in doctest.DocTestFinder().find(getattr(fm, name), name, globs={}):
            runner.run(example)
    assert (runner.failures, runner.tries > 0) == (0, True)


def test_api_reference_is_current_and_whole():
    page = (ROOT / "docs" / "api.md").read_text("utf-8")
    assert page == runpy.run_path(str(ROOT / "docs" / "make_api.py"))["reference"](), "run docs/make_api.py"
    assert [name for name in fm.__all__ if f"### `{name}`" not in page] == ["__version__", "datasets"]


def test_readme_indexes_every_page():
    index = PAGES[0].read_text("utf-8").split("## Documentation")[1]
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in index] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings]
