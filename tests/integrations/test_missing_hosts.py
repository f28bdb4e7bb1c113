"""An adapter without its host."""

import importlib
import sys

import pytest


@pytest.mark.parametrize(
    ("host", "requirement"),
    [
        ("alibi_detect", "alibi-detect>="),
        ("evidently", "evidently>="),
        ("hyppo", "hyppo>="),
        ("sklearn", "scikit-learn>="),
        ("torchmetrics", "torchmetrics"),
    ],
)
def test_the_error_says_what_to_install(host, requirement, monkeypatch):
    adapter = f"flashmmd.integrations.{host}"
    for name in [name for name in sys.modules if name == adapter or name.startswith(f"{host}.")]:
        monkeypatch.delitem(sys.modules, name)
    monkeypatch.setitem(sys.modules, host, None)
    with pytest.raises(ModuleNotFoundError, match=f'pip install "{requirement}'):
        importlib.import_module(adapter)
