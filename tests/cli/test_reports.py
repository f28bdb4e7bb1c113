"""A report replaces only a report, and never leaves half of one."""

import os
import stat
import threading
from pathlib import Path

import numpy as np
import pytest

import flashmmd as fm
from flashmmd._cli import main
from flashmmd._report.replacing import require_replaceable
from support import linux_only

# These are the two ends of a report of version 0.1.
OLD_REPORT = (
    '<!DOCTYPE html>\n<html lang="en"><head><meta charset="utf-8"><meta http-equiv="Content-Security-Policy" '
    'content="default-src &#x27;none&#x27;"></head><body><main><section><h2>What ran</h2><dl class="facts">'
    "<div><dt>Software</dt><dd>flashmmd 0.1.0</dd></div></dl></section></main></body></html>\n"
)
REPORTERS = {
    "compare": lambda rows, **options: fm.compare(*rows[:2], **options),
    "groups": lambda rows, **options: fm.compare_groups(np.vstack(rows), np.arange(60) % 3, **options),
    "copying": lambda rows, **options: fm.copying_test(*rows, **options),
}


@pytest.fixture(scope="module", params=REPORTERS)
def result(request):
    return REPORTERS[request.param](np.random.default_rng(0).normal(size=(3, 20, 2)), n_resamples=199, rng=0)


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_reports_and_empty_files_may_be_replaced(result):
    for content in (result.to_html(), OLD_REPORT, OLD_REPORT.replace("\n", "\r\n"), ""):
        Path("r.html").write_bytes(content.encode())
        require_replaceable("r.html")
        assert Path("r.html").read_bytes() == content.encode()


@pytest.mark.parametrize(
    "content", ["a,b\n1,2\n", OLD_REPORT.replace("flashmmd", "other"), "On " + OLD_REPORT]
)
def test_any_other_file_is_kept(content, capsys):
    Path("kept.html").write_text(content)
    np.save("a.npy", np.eye(4))
    assert main(["compare", "--report", "kept.html", "a.npy", "a.npy"]) == 2
    assert "kept.html, which is not a report" in capsys.readouterr().err
    assert Path("kept.html").read_text() == content


@linux_only
def test_a_failed_write_leaves_the_old_report_whole(result):
    import resource

    Path("r.html").write_text(OLD_REPORT)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, limits[1]))
    try:
        with pytest.raises(OSError, match=r"too large: 'r\.html'"):
            result.to_html("r.html")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert {path.name: path.read_text() for path in Path().iterdir()} == {"r.html": OLD_REPORT}


@linux_only
def test_links_permissions_and_pipes_survive(result):
    Path("r.html").touch(0o600)
    Path("latest.html").symlink_to("r.html")
    result.to_html("latest.html")
    assert Path("latest.html").is_symlink()
    assert Path("r.html").read_text("utf-8") == result.to_html()
    assert stat.S_IMODE(os.stat("r.html").st_mode) == 0o600
    os.mkfifo("pipe")
    require_replaceable("pipe")
    threading.Thread(target=result.to_html, args=["pipe"], daemon=True).start()
    assert Path("pipe").read_text("utf-8") == result.to_html()
