"""The examples in the README, the docs and the docstrings run."""

import doctest
import re
from pathlib import Path

import pytest

import flashmmd as fm

ROOT = Path(__file__).parents[1]
EXAMPLES = {
    f"{page.name}:{number}": code
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    for number, code in enumerate(re.findall(r"```python\n(.*?)```", page.read_text("utf-8"), re.DOTALL))
}


@pytest.mark.parametrize("name", EXAMPLES)
def test_example(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec(EXAMPLES[name], {})


def test_docstrings():
    runner = doctest.DocTestRunner()
    for name in fm.__all__:
        for example in doctest.DocTestFinder().find(getattr(fm, name), name, globs={}):
            runner.run(example)
    assert (runner.failures, runner.tries > 0) == (0, True)
