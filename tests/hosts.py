"""What the tests of flashmmd.integrations share."""

import importlib
import os
import re
import warnings
from pathlib import Path

import pytest


def import_for(host, module):
    """Skips without the module, unless FLASHMMD_HOST asks for this host's tests."""
    is_required = os.environ.get("FLASHMMD_HOST") == host
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # the hosts' own imports are deprecated in places
        return importlib.import_module(module) if is_required else pytest.importorskip(module)


def run_examples(host):
    """Those of docs/integrations.md that use this host, in order. Returns their variables."""
    page = (Path(__file__).parents[1] / "docs" / "integrations.md").read_text("utf-8")
    examples = [
        code for code in re.findall(r"```py\n(.*?)```", page, re.DOTALL) if f"integrations.{host}" in code
    ]
    variables = {}
    exec("\n".join(examples), variables)
    return variables
