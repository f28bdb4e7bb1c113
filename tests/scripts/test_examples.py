"""The scripts in examples/, at tiny sizes, and bench/cifar.py."""

import importlib
import importlib.util
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).parents[2]


def run_example(name, packages, *arguments):
    """Its p-values, in the order printed."""
    for package in packages:
        if importlib.util.find_spec(package) is None:
            pytest.skip(f"needs {package}")
    command = [sys.executable, ROOT / "examples" / f"{name}.py", *arguments]
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, timeout=900)
    assert done.returncode == 0, done.stderr
    return [float(text) for text in re.findall(r"p = ([0-9.]+(?:e-[0-9]+)?)", done.stdout)]


@pytest.mark.slow
def test_autoencoder(data):
    pvalues = run_example("autoencoder", ["torch"], data, "--rows", 500, "--epochs", 10)
    assert pvalues[1] < 0.05
    assert pvalues[3] > 0.01


@pytest.mark.slow
def test_images(data):
    pvalues = run_example("images", ["timm", "torchvision"], data, "--rows", 60)
    assert pvalues[1] < 0.05
    assert pvalues[3] > 0.01


@pytest.mark.slow
def test_text(data):
    intents, _, control = run_example("text", ["sentence_transformers"], data, "--rows", 40)
    assert intents < 0.01 < control


@pytest.mark.slow
def test_reweighting(data, tmp_path):
    unweighted, weighted, subtracted, half, reweighted, _ = run_example(
        "reweighting", [], data, "--report", tmp_path / "report.html"
    )
    assert max(unweighted, half, reweighted) < 0.01 < min(weighted, subtracted)
    assert "given the weights" in (tmp_path / "report.html").read_text("utf-8")


@pytest.mark.slow
def test_two_generators(data, tmp_path):
    report = tmp_path / "copies.html"
    relative, gan, retoucher = run_example("two_generators", [], data, "--rows", 500, "--report", report)
    assert max(relative, retoucher) < 0.001 < 0.05 < gan
    assert "Suspects beside their originals" in report.read_text("utf-8")


@pytest.mark.slow
def test_screen(data, tmp_path):
    assert run_example("screen", [], data, "--report", tmp_path / "screen.html")[0] < 0.05
    assert "8 of 100 groups differ" in (tmp_path / "screen.html").read_text("utf-8")
    assert run_example("screen", [], data, "--share", 0)[0] > 0.05


@pytest.fixture
def cifar(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "bench")
    return importlib.import_module("cifar")


def test_cifar_protocol_on_mnist(cifar, data, capsys):
    files = [str(data / f"{name}_test.npz") for name in ("mnist", "fashion_mnist")]
    tests = ["mmd_fuse:n_resamples=99", "mmd_test:kernel='laplace',n_resamples=99"]
    cifar.main([*files, "--tests", *tests, "--rows", "20", "--repetitions", "4", "--control"])
    output = capsys.readouterr().out
    assert "20 v 20 images of 1 x 64 x 64" in output
    rates = np.array(re.findall(r"\| ([0-9.]+) \| ([0-9.]+) \|", output), float)
    assert rates[:, 0].tolist() == [1, 1]
    assert rates[:, 1].max() <= 0.3


def test_cifar_formats_agree(cifar, tmp_path):
    images = np.random.default_rng(0).integers(256, size=(5, 32, 32, 3), dtype=np.uint8)
    planes = (bytes([7]) + b"".join(image[..., c].tobytes() for c in range(3)) for image in images)
    (tmp_path / "a.bin").write_bytes(b"".join(planes))
    np.save(tmp_path / "a.npy", images)
    np.savez(tmp_path / "a.npz", labels=np.arange(5), data=images.transpose(0, 3, 1, 2))
    for suffix in ("bin", "npy", "npz"):
        np.testing.assert_array_equal(cifar.read_images(tmp_path / f"a.{suffix}"), np.moveaxis(images, 3, 1))


@pytest.mark.parametrize("size", [64, 20])
def test_cifar_resizing_agrees_with_pytorch(cifar, size):
    torch = pytest.importorskip("torch")
    images = np.random.default_rng(0).integers(256, size=(2, 3, 32, 28), dtype=np.uint8)
    scaled = (torch.tensor(images / 255) - 0.5) / 0.5
    expected = torch.nn.functional.interpolate(scaled, size, mode="bilinear", antialias=True)
    np.testing.assert_allclose(cifar.prepare(images, size), expected.numpy(), atol=1e-6)


def test_cifar_samples_are_all_of_the_second_file_and_a_subset_of_the_first(cifar):
    first, second = np.split(np.arange(30, dtype=np.uint8).reshape(-1, 1, 1, 1), [20])
    rng = np.random.default_rng(0)

    def draw(other):
        return [set(np.rint((z.ravel() + 1) * 127.5)) for z in cifar.make_sampler(first, other, 10, 1)(rng)]

    (x, y), (again, _) = draw(second), draw(second)
    assert (len(x), max(x) < 20, x != again, y) == (10, True, True, set(range(20, 30)))
    assert set.union(*draw(None)) == set(range(20))


@pytest.mark.parametrize(
    ("first", "options", "message"),
    [
        ("test_batch", [], "is a pickle, which is not read"),
        ("objects.npy", [], "pickled objects"),
        ("floats.npy", [], "as uint8"),
        ("short.bin", [], "not a CIFAR-10 binary batch"),
        ("absent.npy", [], "absent.npy"),
        ("good.npy", ["--rows", "9"], "too few"),
        ("good.npy", ["--tests", "power"], "no test named 'power'"),
        ("good.npy", ["--tests", "mmd_fuse:epochs=3"], "epochs"),
    ],
)
def test_cifar_refusals(cifar, tmp_path, capsys, first, options, message):
    for name, dtype in {"objects": object, "floats": float, "good": np.uint8}.items():
        np.save(tmp_path / name, np.zeros((4, 8, 8), dtype))
    (tmp_path / "short.bin").write_bytes(bytes(3000))
    with pytest.raises(SystemExit):
        cifar.main([str(tmp_path / first), str(tmp_path / "good.npy"), *options])
    assert message in capsys.readouterr().err
