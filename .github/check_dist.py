"""Check what the sdists and wheels in a folder hold. Run it in the checkout that they were built from."""

import subprocess
import sys
import tarfile
import zipfile
from fnmatch import fnmatch
from pathlib import Path

MOST_BYTES = 30_000_000
LICENCES = ("LICENSE", "licenses")
BUILD_INPUTS = ("python", "csrc", "cmake", "CMakeLists.txt", "pyproject.toml", "README.md", *LICENCES)


def tracked(*paths: str) -> set[str]:
    return set(subprocess.check_output(["git", "ls-files", *paths], text=True).splitlines())


def differences(names: set[str], patterns: set[str], allowed: tuple[str, ...] = ()) -> list[str]:
    missing = [pattern for pattern in patterns if not any(fnmatch(name, pattern) for name in names)]
    stray = [name for name in names - patterns if not any(fnmatch(name, p) for p in (*patterns, *allowed))]
    return [f"lacks {name}" for name in sorted(missing)] + [f"should not hold {n}" for n in sorted(stray)]


def sdist_faults(path: Path) -> list[str]:
    with tarfile.open(path) as archive:
        names = {member.name.partition("/")[2] for member in archive if member.isfile()}
    return differences(names, tracked(*BUILD_INPUTS, "CHANGELOG.md") | {"PKG-INFO"})


def wheel_faults(path: Path) -> list[str]:
    with zipfile.ZipFile(path) as archive:
        names = {member.filename for member in archive.infolist() if not member.is_dir()}
    patterns = {name.removeprefix("python/") for name in tracked("python")}
    patterns |= {"flashmmd/py.typed", "flashmmd/_cpu.cp*"}
    patterns |= {f"flashmmd-*.dist-info/licenses/{name}" for name in tracked(*LICENCES)}
    if "linux" in path.name:
        patterns |= {"flashmmd.libs/libgomp-*"}
        if "x86_64" in path.name:
            patterns |= {"flashmmd/_cuda.cp*"}
    # On Windows, delvewheel adds the C++ runtime.
    return differences(names, patterns, allowed=("flashmmd-*.dist-info/*", "flashmmd.libs/msvcp*"))


def main(folder: Path) -> None:
    paths = [*folder.glob("*.tar.gz"), *folder.glob("*.whl")]
    faults = [] if paths else [f"{folder} holds no sdist or wheel"]
    for path in paths:
        size = path.stat().st_size
        print(f"{path.name}: {size / 1e6:.2f} MB")
        found = wheel_faults(path) if path.suffix == ".whl" else sdist_faults(path)
        if size >= MOST_BYTES:
            found.append(f"is not under {MOST_BYTES / 1e6:.0f} MB")
        faults += [f"{path.name} {fault}" for fault in found]
    sys.exit("\n".join(faults) or 0)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
