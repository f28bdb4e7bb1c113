import pytest

from flashmmd._cli.files.load import load
from flashmmd._tables.text.request import Request


@pytest.fixture
def read(tmp_path, monkeypatch):
    """Saves the contents as a.csv and b.csv, and loads them. One content without `by` is used twice."""
    for library in ("charset_normalizer", "pandas", "pyarrow"):
        pytest.importorskip(library)
    monkeypatch.chdir(tmp_path)

    def run(*contents, **options):
        if len(contents) == 1 and "by" not in options:
            contents *= 2
        paths = ["a.csv", "b.csv"][: len(contents)]
        for path, content in zip(paths, contents, strict=True):
            (tmp_path / path).write_bytes(content if isinstance(content, bytes) else content.encode())
        return load(Request(paths=paths, **options))

    return run
