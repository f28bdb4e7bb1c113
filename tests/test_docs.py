"""The examples in the README, the manual and the docstrings run. `mkdocs build` checks the manual's links."""

import doctest
import re
from pathlib import Path

import pytest

import flashmmd as fm

ROOT = Path(__file__).parents[1]
README = ROOT / "README.md"
MANUAL = sorted(ROOT.glob("docs/*.md"))


def examples(page):
    """Return the page's `python` blocks. A `py` block needs a cluster or an adapter's host."""
    return re.findall(r"```python\n(.*?)```", page.read_text("utf-8"), re.DOTALL)


@pytest.mark.parametrize("page", list(filter(examples, [README, *MANUAL])), ids=lambda page: page.name)
def test_a_page_runs_from_top_to_bottom(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    variables = {}
    for code in examples(page):
        for module in ("torch", "torchmetrics"):  # The test extra leaves these out.
            if re.search(rf"^(import|from) (\S+\.)?{module}\b", code, re.MULTILINE):
                pytest.importorskip(module)
        exec(code, variables)


def test_docstrings():
    runner = doctest.DocTestRunner()
    for name in fm.__all__:
        for example in doctest.DocTestFinder().find(getattr(fm, name), name, globs={}):
            runner.run(example)
    assert (runner.failures, runner.tries > 0) == (0, True)


def test_the_api_page_lists_every_public_name():
    listed = re.findall(r"^::: flashmmd\.(\S+)", (ROOT / "docs" / "api.md").read_text("utf-8"), re.MULTILINE)
    adapters = {f"integrations.{path.stem}" for path in ROOT.glob("python/flashmmd/integrations/[!_]*.py")}
    assert {*fm.__all__, *adapters, "torch"} - set(listed) == {"__version__"}


def test_the_readme_indexes_every_page():
    index = README.read_text("utf-8").split("## Documentation")[1]
    assert [page.name for page in MANUAL if f"(docs/{page.name})" not in index] == []


@pytest.mark.parametrize("page", [README, ROOT / "CHANGELOG.md"], ids=lambda page: page.name)
def test_links_from_outside_the_manual_lead_somewhere(page):
    for target, anchor in re.findall(
        r'(?:\]\(|src=")(?!https?:)([^)"#]+)#?([^)"]*)', page.read_text("utf-8")
    ):
        assert (ROOT / target).exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", (ROOT / target).read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings]
