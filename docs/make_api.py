"""Writes the API reference from the docstrings: python docs/make_api.py

It reads the source and imports nothing, so the integrations' hosts need not be installed.
"""

import ast
import re
import textwrap
from pathlib import Path

DOCS = Path(__file__).parent
PACKAGE = DOCS.parent / "python" / "flashmmd"
LISTED_SECTIONS = ("Parameters", "Attributes", "Returns", "Raises")
HEADER = """# API reference

Generated from the docstrings by `python docs/make_api.py`.
[The page for library authors](libraries.md) says what is stable.
"""
Definition = ast.FunctionDef | ast.ClassDef


def parse(path: Path) -> list[ast.stmt]:
    return ast.parse(path.read_text("utf-8")).body


def find(path: Path, name: str) -> Definition | None:
    """A module's last definition of the name, followed through relative imports."""
    for node in reversed(parse(path)):
        if isinstance(node, Definition) and node.name == name:
            return node
        if (
            isinstance(node, ast.ImportFrom)
            and node.level
            and node.module
            and name in [a.name for a in node.names]
        ):
            target = path.parents[node.level - 1].joinpath(*node.module.split("."))
            return find(target / "__init__.py" if target.is_dir() else target.with_suffix(".py"), name)
    return None


def public_names(path: Path) -> list[str]:
    for node in parse(path):
        if isinstance(node, ast.Assign) and ast.unparse(node.targets[0]) == "__all__":
            return ast.literal_eval(node.value)
    return [node.name for node in parse(path) if isinstance(node, Definition) and node.name[0] != "_"]


def arguments(function: ast.FunctionDef) -> str:
    for argument in ast.walk(function.args):
        if isinstance(argument, ast.arg):
            argument.annotation = None
    return re.sub(r"^self(, )?", "", ast.unparse(function.args))


def fields(node: ast.ClassDef, path: Path) -> list[str]:
    """A dataclass's, with those of its bases."""
    bases = [find(path, ast.unparse(base)) for base in node.bases]
    inherited = [field for base in bases if isinstance(base, ast.ClassDef) for field in fields(base, path)]
    return inherited + [
        ast.unparse(item.target) + (f"={ast.unparse(item.value)}" if item.value else "")
        for item in node.body
        if isinstance(item, ast.AnnAssign) and "ClassVar" not in ast.unparse(item.annotation)
    ]


def markdown(docstring: str) -> str:
    lead, *sections = re.split(r"^(\w[\w ]*)\n-{3,}\n", docstring.replace("``", "`"), flags=re.MULTILINE)
    parts = [lead.strip()]
    for title, text in zip(sections[::2], sections[1::2], strict=True):
        if title in LISTED_SECTIONS:
            entries = (entry.split("\n", 1) for entry in re.split(r"\n(?=\S)", text.strip()))
            text = "\n".join(
                f"- `{head}`" + "".join(f": {' '.join(b.split())}" for b in body) for head, *body in entries
            )
        elif ">>>" in text:
            text = f"```pycon\n{text.strip()}\n```"
        parts.append(f"**{title}**\n\n{text.strip()}")
    return "\n\n".join(parts)


def describe(node: Definition, name: str, path: Path) -> str:
    methods = {item.name: item for item in node.body if isinstance(item, ast.FunctionDef)}
    if isinstance(node, ast.FunctionDef):
        listed, methods = arguments(node), {}
    else:
        listed = arguments(methods["__init__"]) if "__init__" in methods else ", ".join(fields(node, path))
    call = textwrap.fill(f"{node.name}({listed})", 100, subsequent_indent="    ", break_long_words=False)
    parts = [f"### `{name}`", *([] if name.endswith("Result") else [f"```text\n{call}\n```"])]
    parts.append(markdown(ast.get_docstring(node) or ""))
    for method, own in methods.items():
        if method[0] != "_" and ast.get_docstring(own):
            parts.append(describe(own, f"{name}.{method}", path).replace("###", "####", 1))
    return "\n\n".join(parts)


def home(path: Path, name: str) -> Path:
    """The file that defines the name, where its bases are to be found."""
    defining = (
        other for other in sorted(PACKAGE.rglob("*.py")) if f"\nclass {name}(" in other.read_text("utf-8")
    )
    return path if path.name != "__init__.py" else next(defining, path)


def reference() -> str:
    modules = [
        path
        for path in PACKAGE.rglob("*.py")
        if not re.search(r"(^|/)_", path.relative_to(PACKAGE).as_posix())
    ]
    parts = [HEADER.strip()]
    for path in [PACKAGE / "__init__.py", *sorted(modules)]:
        module = ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts).removesuffix(".__init__")
        parts.append(f"## `{module}`")
        for name in sorted(public_names(path), key=str.lower):
            if node := find(path, name):
                parts.append(describe(node, name, home(path, name)))
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    (DOCS / "api.md").write_text(reference(), "utf-8")
