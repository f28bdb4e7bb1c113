import pytest

from flashmmd._cli import main


def test_demo_shows_what_the_median_heuristic_misses(capsys):
    assert main(["demo"]) == 0
    printed = capsys.readouterr().out
    assert "MMD test: no difference found" in printed
    assert "MMD-FUSE: the samples differ" in printed


def test_config(capsys):
    assert main(["config"]) == 0
    assert "threads:" in capsys.readouterr().out


def test_no_command_prints_usage(capsys):
    with pytest.raises(SystemExit, match="2"):
        main([])
    assert "usage: flashmmd" in capsys.readouterr().err


def test_error_is_one_line(monkeypatch, capsys):
    monkeypatch.setenv("FLASHMMD_ISA", "sparc")
    assert main(["config"]) == 2
    assert capsys.readouterr().err.count("\n") == 1
