"""A driver for each entry point of flashmmd._cpu: it makes valid arguments, and checks the right answer."""

import inspect
import pickle
import types

import numpy as np
from scipy.spatial.distance import cdist
from scipy.stats import rankdata

import oracle
from flashmmd import _cpu
from flashmmd._engine.sweep.exponentials import GAUSSIAN_TERMS

from .arguments import DOT, L1, L2, Points, draw_bank, draw_marks, marks_of, padded, words_of
from .case import run_case

DRIVERS = []
_KEYS = (0, 2**64 - 1)


def driver(function):
    DRIVERS.append(function)
    return function


def undriven_entry_points():
    """Found by running the drivers, on valid arguments."""
    public = {name: member for name, member in vars(_cpu).items() if not name.startswith("_")}
    names = {name for name, member in public.items() if not inspect.isclass(member)}
    for name, kind in public.items():
        if inspect.isclass(kind):
            names |= {f"{name}.{member}" for member in vars(kind) if not member.startswith("_")}
            names |= set() if isinstance(kind.__init__, types.WrapperDescriptorType) else {name}
            names |= {f"{name}.__setstate__"} if "__setstate__" in vars(kind) else set()
    for function in DRIVERS:
        names -= run_case(function, 0, 0, spoils=False).called
    return sorted(names)


def _assert_close(found, expected, precision, scale=None):
    scale = np.abs(expected).max(initial=1) if scale is None else scale
    np.testing.assert_allclose(found, expected, rtol=0, atol=precision * scale, equal_nan=False)


def _kernel_values(a, b, kernels):
    """[kernel][row of a][row of b]"""
    return np.array([oracle.gram(np.vstack([a, b]), kernel)[: len(a), len(a) :] for kernel in kernels])


def _measures(a, b, measure):
    return a @ b.T if measure == DOT else cdist(a, b, "cityblock" if measure == L1 else "euclidean")


def _split_and_both(upper, marks):
    """Sums of an upper triangle over the pairs with one row marked, and with both."""
    marks = marks.astype(float)
    both = (marks @ upper * marks).sum(axis=1)
    return marks @ (upper.sum(axis=0) + upper.sum(axis=1)) - 2 * both, both


@driver
def module_functions(case):
    isa = case.pick(*case.call(_cpu, "instruction_sets"))
    assert case.call(_cpu, "default_threads") >= 1
    assert case.call(_cpu, "uses_openmp") in (True, False)
    runner = case.call(_cpu, "Runner", isa, case.size(4096), case.pick(None, float), goes_on=True)
    assert runner.cell_marks(np.full((3, 1), 7, np.uint64), 1).tolist() == [[3]] * 3
    assert len(case.call(_cpu, "philox", [case.number(0, 2**32 - 1)] * 4, case.number(*_KEYS))) == 4


# Labellings


def _observed(case, most=10_000):
    marks = draw_marks(case, case.size(most), 1)
    return marks[0], words_of(marks)[:, 0].copy()


@driver
def permutations(case):
    (marks, observed), first = _observed(case), case.pick(0, 1, 2**32 - 200)
    words = case.run("random_labels", case.number(*_KEYS), first, case.size(130), len(marks), observed, None)
    assert (marks_of(words, len(marks)).sum(axis=1) == marks.sum()).all()


@driver
def pair_swaps(case):
    seats = case.rng.permutation(2 * case.size(300)).astype(np.uint32)
    observed, first = words_of(seats[None] % 2 == 0)[:, 0].copy(), case.pick(0, 64)
    words = case.run("random_labels", case.number(*_KEYS), first, case.size(130), len(seats), observed, seats)
    by_seat = marks_of(words, len(seats))[:, np.argsort(seats)]
    assert (by_seat[:, ::2] != by_seat[:, 1::2]).all()


@driver
def stratified_labels(case):
    sizes = case.rng.integers(case.size(40) + 1, size=case.size(9)) + 1
    starts, marked = np.r_[0, np.cumsum(sizes)], case.rng.integers(sizes + 1)
    units = (np.arange(starts[-1] + case.size(70, 0)) % starts[-1]).astype(np.uint32)
    observed = np.zeros(-(-len(units) // 64), np.uint64)
    words = case.run(
        "stratified_labels", case.number(*_KEYS), 1, case.size(130), units, starts, marked, observed
    )
    marks = marks_of(words, len(units))
    assert (marks == marks[:, units]).all()
    assert (np.add.reduceat(marks[:, : starts[-1]], starts[:-1], axis=1, dtype=int) == marked).all()


@driver
def labels_by_block(case):
    (marks, observed), key, count = _observed(case), case.number(*_KEYS), case.size(70)
    shares = case.run("marks_by_block", key, count, len(marks), observed, goes_on=True)
    words = case.run("labels_of_blocks", key, 0, 0, len(marks), shares)
    whole = case.runner().random_labels(key, 0, count, len(marks), observed, None)
    np.testing.assert_array_equal(words[:, 1:], whole[:, 1:])


@driver
def cell_marks(case):
    marks, cell_words = draw_marks(case, case.size(1000), 70), case.size(20)
    found = case.run("cell_marks", words_of(marks), cell_words)
    expected = padded(marks, 64 * cell_words, axis=1).reshape(len(marks), -1, 64 * cell_words).sum(axis=2)
    np.testing.assert_array_equal(found, expected.T)


# The gram engine


def _draw_divide(case):
    """Rows, and where to divide them so that only the pairs across count."""
    return (512 + case.size(100), 512) if case.chance(0.04) else (case.size(200), 0)


def _assert_pair_sums(found, values, marks, divide, precision, leading=None):
    for split, both, moments, matrix in zip(*found, values, strict=True):
        upper = np.triu(matrix, 1)
        upper[leading or divide or len(upper) :] = upper[:, :divide] = 0
        _assert_close([split, both], _split_and_both(upper, marks), precision, 1 + np.abs(upper).sum())
        _assert_close(moments, [upper.sum(), (upper**2).sum()], precision, upper.size + (upper**2).sum())


@driver
def gram(case):
    rows, divide = _draw_divide(case)
    points, marks = Points.draw(case, rows), draw_marks(case, rows, 140)
    kernels = draw_bank(case, points.columns)
    found = case.run("gram", *points.native, points.specs(kernels), words_of(marks), divide)
    values = [oracle.gram(points.values, kernel) for kernel in kernels]
    _assert_pair_sums(found, values, marks, divide, points.precision)


@driver
def gram_of_leading(case):
    rows = case.size(300)
    points, marks, leading = Points.draw(case, rows), draw_marks(case, rows, 140), case.size(rows)
    kernels = draw_bank(case, points.columns)
    found = case.run("gram_of_leading", *points.native, points.specs(kernels), words_of(marks), leading)
    values = [oracle.gram(points.values, kernel) for kernel in kernels]
    _assert_pair_sums(found, values, marks, 0, points.precision, leading)


@driver
def gram_of_matrix(case):
    (rows, divide), size = _draw_divide(case), case.size(70)
    halves = case.rng.normal(size=(size, size)).astype(case.pick("f4", "f8"))
    matrix, index, marks = halves + halves.T, case.rng.integers(size, size=rows), draw_marks(case, rows, 140)
    found = case.run("gram_of_matrix", matrix, index, words_of(marks), divide)
    _assert_pair_sums(found, [matrix[index][:, index].astype(float)], marks, divide, 1e-10)


# The count engine


def _draw_slot_map(case):
    first = case.rng.lognormal(sigma=2)
    return 0.731, first, first * case.pick(1, 1.01, 5, 1e6)


@driver
def slot_map(case):
    made = case.call(_cpu, "SlotMap", *_draw_slot_map(case), goes_on=True)
    slots = _cpu.SlotMap.__new__(_cpu.SlotMap)
    case.call(slots, "__setstate__", made.__getstate__(), goes_on=True)
    factor, size, _ = (case.call(slots, name, goes_on=True) for name in ("factor", "size", "fine_keys"))
    assert pickle.loads(pickle.dumps(slots)).size == size <= 1 << 16
    distances = case.rng.lognormal(sigma=5, size=case.size(50))
    found = case.call(slots, "slots", distances, goes_on=True)
    assert np.all(found < size)
    starts = case.call(slots, "first_keys", np.arange(size + 1)).view(np.float32)
    np.testing.assert_array_equal(found, np.searchsorted(starts, np.float32(distances * factor), "right") - 1)


class _Counting:
    """Counts pairs of rows on a grid, whose distances fall in the same slots at either precision."""

    def __init__(self, case):
        rows = case.size(700 if case.chance(0.1) else 150)
        points = Points.draw(case, rows)
        points.values = (points.values * case.pick(0, 1, 4, 4)).round()
        self.marks = draw_marks(case, rows, 2100 if rows < 100 else 520)
        self.has_both, self.slots = case.chance(), _cpu.SlotMap(*_draw_slot_map(case))
        self.measure = case.pick(L1, L2)
        distances = _measures(points.values, points.values, self.measure)
        self.slot_of_pair = self.slots.slots(distances)
        # An edge stands clear of every slot in use, so that rounding cannot move a pair across it.
        edges = case.rng.choice(self.slot_of_pair.ravel(), case.size(300)) + 2
        self.edges = [0, *np.setdiff1d(edges, [self.slot_of_pair, self.slot_of_pair + 1]).tolist()]
        binnings = {measure: (self.slots, self.edges) for measure in {self.measure, case.pick(L1, L2)}}

        near, (i, j) = None, np.indices((rows, rows))
        self.is_counted = i < j
        if case.chance(0.3):
            nearest = case.pick(0, 0, 1, 3)
            near = unit, _, farthest, leading = (
                case.size(100),
                nearest,
                nearest + case.size(9) - 1,
                case.size(700),
            )
            apart = j // unit - i // unit
            self.is_counted &= (nearest <= apart) & (apart <= farthest) & (i < leading)
        words = words_of(self.marks)
        self.counts = case.run("count", *points.native, binnings, words, self.has_both, near, goes_on=True)

    def draw_table(self, case):
        return case.rng.integers(-9, 9, (case.size(25), len(self.edges))).astype(float)

    def assert_weighed(self, found, table, both):
        values = table[-1][np.searchsorted(self.edges, self.slot_of_pair, "right") - 1]
        np.testing.assert_array_equal(found[-1], _split_and_both(values * self.is_counted, self.marks)[both])


@driver
def count_histogram(case):
    counting = _Counting(case)
    pairs, _ = case.call(counting.counts, "histogram", counting.measure)
    expected = np.bincount(counting.slot_of_pair[counting.is_counted], minlength=counting.slots.size)
    np.testing.assert_array_equal(*(np.add.reduceat(each, counting.edges) for each in (pairs, expected)))


@driver
def count_weigh(case):
    counting = _Counting(case)
    table, both = counting.draw_table(case), counting.has_both and case.chance()
    found = case.call(counting.counts, "weigh", case.runner(), counting.measure, both, table)
    counting.assert_weighed(found, table, both)


@driver
def count_lines(case):
    counting = _Counting(case)
    lines = case.call(counting.counts, "lines", counting.measure, case.chance(), goes_on=True)
    table = counting.draw_table(case)
    found = case.run("weigh_lines", lines[-1].astype(np.uint64), len(counting.marks), table)
    counting.assert_weighed(found, table, counting.has_both)


@driver
def count_shortcuts(case):
    """Inputs large enough for them. Over all bins, the counts depend on the numbers of marks alone."""
    rows, columns = case.size(1100, least=400), case.pick(1, 3, 32, 47, 70)
    values = case.rng.integers(-255, 256, (case.pick(1, 9, 60, 5000), columns)) * case.pick(1, 0.25, 0.3)
    points = Points.draw(case, rows)
    points.values = values[case.rng.integers(len(values), size=rows)].astype(points.values.dtype)
    marks = case.rng.random((case.pick(1, 33, 1537), rows)) < case.rng.random()
    slots = _cpu.SlotMap(1.0, 1.0, 1e4)
    edges = np.union1d([0], slots.slots(case.rng.uniform(0, 3000, case.size(70)))).tolist()
    binnings = dict.fromkeys({L1, case.pick(L1, L2)}, (slots, edges))
    arguments = (*points.native, binnings, words_of(marks), True, None, case.chance())
    counts = case.run("count", *arguments, goes_on=True)
    case.call(counts, "shortcuts", goes_on=True)
    both, marked = case.chance(), marks.sum(axis=1)
    found = case.call(counts, "weigh", case.runner(), L1, both, np.ones((1, len(edges))))
    np.testing.assert_array_equal(found[0], marked * ((marked - 1) / 2 if both else rows - marked))


@driver
def bin_kernels(case):
    size, bins, kernels = case.size(100), case.size(30), draw_bank(case, 1, L2)
    pairs, means = case.rng.integers(1, 99, size), case.rng.lognormal(size=size)
    slots, bin_of_slot = (
        np.array([pairs, means, means * 0.99, means * 1.01]),
        case.rng.integers(bins, size=size),
    )
    cells = case.rng.integers(size, size=(case.size(33), case.size(70)), dtype=np.uint16)
    specs = [kernel._spec(1.0, 1) for kernel in kernels]
    tables, _ = case.run("bin_kernels", specs, slots, bin_of_slot, bins, cells, means)
    values = _kernel_values([[0]], means[:, None], kernels)[:, 0]
    _assert_close(tables[:, bin_of_slot] @ pairs, values @ pairs, 1e-10)


# Sums of kernels between two sets of rows


def _two_sets(case, most=150):
    a = Points.draw(case, case.size(most))
    return a, a.draw_alike(case, case.size(600 if case.chance(0.1) else most))


@driver
def evaluate(case):
    kernels, distances = draw_bank(case, 1, case.pick(L1, L2)), case.rng.lognormal(size=case.size(40))
    found = case.run("evaluate", [kernel._spec(1.0, 1) for kernel in kernels], distances)
    _assert_close(found, _kernel_values([[0]], distances[:, None], kernels)[:, 0], 1e-12)


@driver
def cross_measures(case):
    (a, b), measure = _two_sets(case), case.pick(L1, L2, DOT)
    found = case.run("cross_measures", *a.native, *b.native, measure)
    _assert_close(found, _measures(a.values, b.values, measure), a.precision)


@driver
def kernel_sums(case):
    (a, b), leave_out_own, with_squares = _two_sets(case), case.chance(), case.chance()
    kernels, weights = draw_bank(case, a.columns), case.rng.random((case.size(9), b.rows))
    found = case.run(
        "kernel_sums", *a.native, *b.native, a.specs(kernels), weights, leave_out_own, with_squares
    )
    values = _kernel_values(a.values, b.values, kernels) * (1 - leave_out_own * np.eye(a.rows, b.rows))
    for power in range(1, 2 + with_squares):
        _assert_close(found[power - 1], weights @ (values**power).transpose(0, 2, 1), a.precision)


@driver
def sum_and_gradients(case):
    a, is_same = Points.draw(case, case.size(150), dtype="f8"), case.chance()
    b = a if is_same else a.draw_alike(case, case.size(530 if case.chance(0.1) else 150))
    kernels, leave_out_own = draw_bank(case, a.columns), is_same and case.chance()
    options = is_same, leave_out_own, case.chance(0.8)
    total, *gradients = case.run("sum_and_gradients", *a.native, *b.native, a.specs(kernels), *options)
    values = _kernel_values(a.values, b.values, kernels) * (1 - leave_out_own * np.eye(a.rows, b.rows))
    _assert_close(total, values.sum(), 1e-10, 1 + np.abs(values).sum())
    assert all(np.isfinite(gradient).all() for gradient in gradients)


# Single variables


@driver
def score_sums(case):
    variables, rows, count = case.size(5), case.size(2000), case.size(256)
    cells = case.rng.integers(count, size=(variables, rows), dtype=np.uint8)
    scores, marks = case.rng.normal(size=(variables, case.size(9), count)), draw_marks(case, rows)
    found = case.run("score_sums", cells, scores, words_of(marks))
    _assert_close(found, np.take_along_axis(scores, cells[:, None], 2) @ marks.T, 1e-10)


@driver
def cdf_gaps(case):
    rows, variables, norm = case.size(600), case.size(4), case.number(0, 2)
    marked = case.number(0, rows)
    marks = np.argsort(case.rng.random((case.size(140), rows))) < marked
    order, weights = np.argsort(case.rng.random((variables, rows))), case.rng.random((variables, rows))
    found = case.run("cdf_gaps", order, weights, norm, words_of(marks), marked)
    gaps = np.abs(np.cumsum(rows * marks[:, order] - marked, axis=2))
    terms = weights * gaps ** (1 + (norm == 2))
    _assert_close(found.T, terms.sum(axis=2) if norm else terms.max(axis=2), 1e-10)


# The sweep engine


def _draw_column(case):
    """Sorted rows with some copies, and (values, starts, panel width) for them."""
    z = np.sort(case.rng.normal(size=case.size(2500 if case.chance(0.03) else 200)).round(case.pick(1, 9)))
    values, starts = np.unique(z, return_index=True)
    return z, (values, np.r_[starts, len(z)], case.pick(0.0, 0.5))


@driver
def marks_in_order(case):
    marks = draw_marks(case, case.size(300), 140)
    order = case.rng.permutation(marks.shape[1])
    found = case.run("marks_in_order", words_of(marks), order)
    np.testing.assert_array_equal(found, words_of(marks[:, order].T.copy()))


@driver
def marked_sums(case):
    marks = draw_marks(case, case.size(4500 if case.chance(0.1) else 200), 140)
    scores = case.rng.normal(size=(case.size(9), marks.shape[1]))
    _assert_close(case.run("marked_sums", scores, words_of(marks)), scores @ marks.T, 1e-12)


@driver
def sweep_nodes(case):
    z, column = _draw_column(case)
    gaps, masses = case.run("sweep_nodes", *column)
    nodes = z[0] + np.r_[0, np.cumsum(gaps)]
    _assert_close(np.vander(nodes, 4).T @ masses, np.vander(z, 4).sum(axis=0), 1e-10)


@driver
def sweep(case):
    z, column = _draw_column(case)
    gaps, _ = case.runner().sweep_nodes(*column)
    marks, places = draw_marks(case, len(z), 140), z[0] + np.r_[0, np.cumsum(gaps)]
    scores, marked = np.array([places, places**2])[: case.number(0, 2)].copy(), marks.sum(axis=1)
    # Panels suit only smooth kernels.
    terms = list(GAUSSIAN_TERMS) if column[2] or case.chance(0.3) else [(2, 1), (0, 1)]
    forms, products = case.run("sweep", *column, terms, scores, words_of(marks.T.copy()), marked)
    gap, weights = np.abs(z[:, None] - z), len(z) * marks - marked[:, None]
    k = np.exp(-2 * gap) - gap if len(terms) == 2 else np.exp(-gap * gap / 2)
    _assert_close(forms.sum(axis=0), (weights @ k * weights).sum(axis=1), 1e-10, len(z) ** 4)
    _assert_close(products, np.array([z, z**2])[: len(scores)] @ weights.T, 1e-10, len(z) ** 2)


@driver
def sums_from_left(case):
    z, from_origin = _draw_column(case)[0], case.chance(0.5)
    masses, (rate, weight) = case.rng.normal(size=len(z)), case.pick((2, 3), (1 + 4j, 2 - 1j))
    found = case.run("sums_from_left", np.diff(z), masses, [(rate, weight)], from_origin)
    k = (weight * (np.exp(-rate * np.abs(z[:, None] - z)) - from_origin)).real
    _assert_close(found, np.tril(k, -1) @ masses, 1e-10)


@driver
def sorted_pairs(case):
    z, (low, high), stride = _draw_column(case)[0], np.sort(case.rng.random(2)).tolist(), case.size(50)
    listed = (z - z[:, None])[np.triu_indices(len(z), 1)]
    assert case.run("pairs_within", z, low) == np.count_nonzero(listed <= low)
    found = case.run("distances_between", z, low, high, stride, most := case.size(500))
    np.testing.assert_array_equal(
        found, listed[(low < listed) & (listed <= high)][stride // 2 :: stride][:most]
    )


# Features, thinning and neighbours


def _assert_codes(found, expected):
    """`expected` is [block][row][32], before rounding."""
    np.testing.assert_allclose(found[:, : expected.shape[1]], expected, rtol=0, atol=0.6)
    assert not found[:, expected.shape[1] :].any()


@driver
def landmark_codes(case):
    points, blocks = Points.draw(case, case.size(150)), case.size(18)
    landmarks, kernels = points.draw_alike(case, 32 * blocks), draw_bank(case, points.columns)
    codings = [(-1.0, 100.0, case.size(blocks)) for _ in kernels]
    found = case.run("landmark_codes", *points.native, *landmarks.native, points.specs(kernels), codings)
    values = _kernel_values(points.values, landmarks.values, kernels).reshape(len(kernels), -1, blocks, 32)
    kept = [each[:, :used].transpose(1, 0, 2) for each, (*_, used) in zip(values, codings, strict=True)]
    _assert_codes(found, np.clip((np.concatenate(kept) + 1) * 100, 0, 1023))


@driver
def wave_codes(case):
    points, turns = Points.draw(case, case.size(150)), case.rng.random(case.size(3)).tolist()
    frequencies = points.draw_alike(case, 16 * case.size(34))
    found = case.run("wave_codes", *points.native, *frequencies.native, turns)
    products = (points.values @ frequencies.values.T).reshape(points.rows, -1, 16).transpose(1, 0, 2)
    angles = 2 * np.pi * np.concatenate([each * products for each in turns])
    _assert_codes(found, (1 + np.concatenate([np.cos(angles), np.sin(angles)], axis=2)) * 1023 / 2)


@driver
def add_marked_sums(case):
    codes = case.rng.integers(1024, size=(case.size(3), 64 * case.size(70), 32), dtype=np.uint16)
    marks = draw_marks(case, codes.shape[1], 140)
    totals = np.ones((len(codes), len(marks), 32), np.int64)
    case.run("add_marked_sums", codes, words_of(marks), totals)
    np.testing.assert_array_equal(totals, 1 + marks @ codes.astype(float))


@driver
def midranks(case):
    values = Points.draw(case, case.size(3000), case.size(5))
    values = np.ascontiguousarray(values.values.T, values.dtype)
    _assert_close(case.run("midranks", values), (rankdata(values, axis=1) - 0.5) / values.shape[1], 1e-7)


@driver
def halve(case):
    points = Points.draw(case, case.size(600 if case.chance(0.05) else 100, 2))
    specs = points.specs(draw_bank(case, points.columns) + draw_bank(case, points.columns))
    halves = np.array([case.size(points.rows // 2) for _ in range(case.size(5))])
    starts = case.rng.integers(points.rows - 2 * halves + 1)
    kept = case.run("halve", *points.native, specs, starts, halves, 1e-4, case.number(*_KEYS), 1, 0)
    for rows, start, half in zip(np.split(kept, np.cumsum(halves)[:-1]), starts, halves, strict=True):
        assert (np.diff(np.r_[start - 1, rows, start + 2 * half]) > 0).all()


@driver
def nearby_order(case):
    points = Points.draw(case, case.size(40_000 if case.chance(0.03) else 500), case.size(9))
    order = case.run("nearby_order", points.values.astype(np.float32), case.size(100))
    np.testing.assert_array_equal(np.sort(order), np.arange(points.rows))
