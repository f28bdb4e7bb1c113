"""Memory is linear in the rows, and files may be several times larger than the heap."""

import json

import numpy as np
import pytest

import flashmmd as fm
from flashmmd._cli import main
from flashmmd._cli.methods import NEAR_LINEAR_TESTS
from support import linux_only, slow

pytestmark = [pytest.mark.process, linux_only]

# Unlike the address space, the data segment leaves out shared maps of files.
CAP = """
        import json, re, resource
        resource.setrlimit(resource.RLIMIT_CPU, (60, 60))  # OpenBLAS retries a failed allocation for ever
        fm.nystrom_test(*np.random.default_rng(0).normal(size=(2, 300, 3)), rng=0)  # so it allocates now
        def kilobytes(field):
            return int(re.search(field + r":\\s*(\\d+)", open("/proc/self/status").read())[1])
        resource.setrlimit(resource.RLIMIT_DATA, (1024 * kilobytes("VmData") + {room},) * 2)
"""


def save(folder, rows, columns):
    """x.npy and y.npy, of unequal sizes."""
    rng, paths = np.random.default_rng(0), [str(folder / f"{name}.npy") for name in "xy"]
    block = rng.standard_normal((1000, columns))
    for path, count in zip(paths, (rows, rows * 3 // 4), strict=True):
        sample = np.lib.format.open_memmap(path, "w+", np.float64, (count, columns))
        for start in range(0, count, len(block)):
            part = sample[start : start + len(block)]
            np.add(block[: len(part)], rng.standard_normal(columns) / 100, out=part)
            part[:, :4] = rng.standard_normal((len(part), 4))
    return paths


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    """About 700 MB, and a third of that as room."""
    folder = tmp_path_factory.mktemp("large")
    yield save(folder, 200_000, 256), 228 << 20
    for path in folder.iterdir():
        path.unlink()


@pytest.mark.parametrize(
    ("rows", "device"),
    [
        (5000, "cpu"),
        slow(20_000, "cpu"),
        pytest.param(20_000, "cuda", marks=[pytest.mark.cuda, pytest.mark.hardware]),
    ],
)
def test_memory_is_not_quadratic(rows, device, run_python):
    done = run_python(f"""
        def peak():
            return int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
        x, y = np.random.default_rng(0).normal(size=(2, {rows}, 8))
        few, where = dict(n_resamples=39, rng=0), dict(device={device!r})
        fm.compare(x[:99], y[:99], **few, **where)  # This loads the libraries.
        before = peak()
        fm.mmd_test(x, y, engine="gram", permute="rows", **few, **where)
        fm.mmd_fuse(x, y, n_bandwidths=2, permute="rows", **few, **where)
        fm.compare(x, y, **few, **where)
        fm.heller_test(x, y, **few)
        fm.distance_test(x, y, **few)
        print(peak() - before)
    """)
    # Even a triangle of the float32 matrix would take 200 MB at the smaller size.
    assert int(done.stdout) * 1024 < 20_000 * rows


def test_reading_keeps_neither_heap_nor_pages(tmp_path, run_python):
    paths = save(tmp_path, 40_000, 256)  # 143 MB
    order = np.random.default_rng(1).permutation(70_000)
    done = run_python(f"""
        from flashmmd._rows.samples import Samples
        from flashmmd._rows.reader import Reader
        {CAP.format(room=32 << 20)}
        before = kilobytes("VmHWM")
        reader = Reader.of(Samples.of_two(*(np.load(p, mmap_mode="r") for p in {paths}), is_streamed=True))
        firsts = [
            [float(batch[0, 0]) for batch in reader.chunks(500, order)]
            for order in (None, np.random.default_rng(1).permutation(70_000))
        ]
        print(json.dumps([firsts, kilobytes("VmHWM") - before]))
    """)
    firsts, growth = json.loads(done.stdout)
    column = np.concatenate([np.load(path, mmap_mode="r")[:, 0] for path in paths])
    assert firsts == [column[::500].tolist(), column[order[::500]].tolist()]
    assert growth < 60_000


@pytest.mark.slow
@pytest.mark.parametrize("method", [*NEAR_LINEAR_TESTS, fm.mmd_fuse])
def test_near_linear_test_on_mapped_files(method, large, run_python):
    paths, room = large
    # Coresets must fit in memory, and by default these wide ones would not.
    own = {fm.ctt: {"compression": 1}, fm.actt: {"compression": 1}, fm.mmd_fuse: {"max_pairs": 1e7}}
    options = {"n_resamples": 99, "rng": 0, **own.get(method, {})}
    done = run_python(f"""
        {CAP.format(room=room)}
        x, y = (np.load(path, mmap_mode="r") for path in {paths})
        print(json.dumps(fm.{method.__name__}(x, y, n_threads=1, **{options}).to_dict()))
    """)
    assert json.loads(done.stdout) == method(*map(np.load, paths), **options).to_dict()


def as_parquet(paths, layout):
    pa, pq = pytest.importorskip("pyarrow"), pytest.importorskip("pyarrow.parquet")
    pytest.importorskip("pandas")
    samples = [np.load(path) for path in paths]
    if layout == "vectors":
        tables = [pa.table({"v": pa.FixedSizeListArray.from_arrays(s.ravel(), s.shape[1])}) for s in samples]
    else:
        tables = [pa.table({f"c{i}": column for i, column in enumerate(s.T)}) for s in samples]
    if layout == "split":
        arms = np.repeat(["old", "new"], list(map(len, samples)))
        tables = [pa.concat_tables(tables).append_column("arm", pa.array(arms))]
    for table, path in zip(tables, paths, strict=False):
        pq.write_table(table, f"{path}.parquet", compression="none", use_dictionary=False)
    return [f"{path}.parquet" for path in paths[: len(tables)]] + ["--by", "arm"] * (layout == "split")


@pytest.mark.slow
@pytest.mark.parametrize("layout", ["npy", "npy without a column", "columns", "vectors", "split"])
def test_command_on_large_files(layout, large, run_python, capsys):
    paths, room = large
    files = paths + ["--drop", "7"] * (layout != "npy") if "npy" in layout else as_parquet(paths, layout)
    arguments = ["compare", *files, "--method", "nystrom_test", "--resamples", "99", "--seed", "0", "--json"]
    # The libraries' own data and their threads' stacks are not what is being measured.
    done = run_python(
        f"""
        from flashmmd._cli import main
        {"" if "npy" in layout else "import pandas, flashmmd._cli.files.tables"}
        {CAP.format(room=room)}
        raise SystemExit(main({arguments}))
        """,
        OMP_NUM_THREADS="1",
    )
    assert main(arguments) == 0
    assert json.loads(done.stdout) == json.loads(capsys.readouterr().out)
