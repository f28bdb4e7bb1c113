"""The code is laid out as docs/development.md says."""

import ast
import re
from pathlib import Path

ROOT = Path(__file__).parents[1]
PACKAGE = ROOT / "python" / "flashmmd"
PAGE = (ROOT / "docs" / "development.md").read_text("utf-8")


def table_under(heading):
    """The paths in the first cell of each row."""
    section = PAGE.split(f"### {heading}\n")[1].split("\n#")[0]
    return [re.findall(r"`(.*?)`", cell) for cell in re.findall(r"^\| (`.*?) \|", section, re.MULTILINE)]


LAYERS = {path: layer for layer, row in enumerate(table_under("The Python package")) for path in row}


def layer_of(module):
    path = module.relative_to(PACKAGE)
    folder = "*.py" if module.parent == PACKAGE else f"{path.parent.as_posix()}/"
    return LAYERS.get(path.as_posix(), LAYERS[folder])


def run_time_imports(node):
    if isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING":
        return
    if isinstance(node, ast.Import | ast.ImportFrom):
        yield node
    for child in ast.iter_child_nodes(node):
        yield from run_time_imports(child)


def imported_modules(module):
    """The package's own, also those imported inside functions."""
    for node in run_time_imports(ast.parse(module.read_text("utf-8"))):
        level, source = getattr(node, "level", 0), getattr(node, "module", None) or ""
        start = module.parents[level - 1] if level else PACKAGE.parent
        for name in node.names:
            target = start.joinpath(*f"{source}.{name.name}".split("."))
            candidates = [
                file
                for stem in (target, target.parent)
                for file in (stem.with_suffix(".py"), stem.with_suffix(".pyi"), stem / "__init__.py")
            ]
            if found := next(
                (file for file in candidates if PACKAGE in file.parents and file.exists()), None
            ):
                yield found


def test_no_layer_imports_a_higher_one():
    imports = [(module, other) for module in PACKAGE.rglob("*.py") for other in imported_modules(module)]
    assert (PACKAGE / "_compare/result.py", PACKAGE / "_report/page.py") in imports
    assert [f"{a} imports {b}" for a, b in imports if layer_of(b) > layer_of(a)] == []


def test_the_page_has_every_folder_of_the_package_and_no_other():
    folders = {f"{module.parent.relative_to(PACKAGE).as_posix()}/" for module in PACKAGE.glob("*/**/*.py")}
    assert {path for path in LAYERS if path.endswith("/")} == folders
    assert [path for path in LAYERS if not any(PACKAGE.glob(path))] == []


def test_the_page_has_every_folder_of_native_sources():
    paths = {path for row in table_under("The rest") for path in row}
    sources = (file for pattern in ("*.cpp", "*.cu") for file in ROOT.glob(f"csrc/**/{pattern}"))
    assert {f"{file.parent.relative_to(ROOT).as_posix()}/" for file in sources} <= paths
    assert [path for path in paths if not (ROOT / path).is_dir()] == []
