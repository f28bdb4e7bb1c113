"""The test of whether a generator reproduces its training rows."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from .._base.checks import one_of
from .._base.record import updated
from .._base.remarks import cannot_tell, collecting
from .._base.seed import Seed, Stream
from .._base.types import Array, Floats, Ints, Rng
from .._engine.devices import falling_back, open_runtime
from .._engine.nearest import nearest_rows
from .._methods.guarding import least_significant, permuted_units
from .._units.arrangements import Arrangement, take_rows
from .._units.dependence import find_dependence
from .._units.permutations import Permutations
from .._units.repeats import Repeats, row_prints
from .excess import best_cutoff, excess_test
from .reading import PERMUTE, ThreeSamples, home_device, read_three
from .results import CopyingResult

# A row's nearest distance is held against this one in order, so a few near twins in training hide no copy.
_YARDSTICK_RANK = 5
_MOST_EXAMPLES = 24  # A result keeps the cells or pixels of this many rows, and those of their originals.


def copying_test(
    train: Any,
    generated: Any,
    held_out: Any,
    *,
    columns: str | int | Iterable[str | int] | None = None,
    drop: str | int | Iterable[str | int] | None = None,
    features: Any = None,
    permute: str = "auto",
    n_resamples: int | None = None,
    alpha: float = 0.05,
    rng: Rng = None,
    progress: bool | None = None,
    device: str = "auto",
    n_threads: int | None = None,
    executor: Any = None,
) -> CopyingResult:
    """Test whether generated rows lie unusually close to training rows, and find those that do.

    A row's ratio is its Euclidean distance to the nearest training row, over that to the fifth nearest. It is
    near 0 for a copy. The test asks whether low ratios are commoner among the generated rows than among the
    held-out ones. Its p-value is exact if those two samples come from one distribution.

    Parameters
    ----------
    train, generated, held_out : three tables, or three arrays
        As for `compare`. `held_out` has real rows like those of `train`, which the generator never saw. A
        table's columns are standardised.
    columns, drop, features
        As for `compare`.
    permute : {"auto", "rows"}
        "auto" allows for repeated rows and dependent neighbours in `generated` and `held_out`. "rows" takes
        the rows as they come.
    n_resamples, alpha, rng, progress, device, n_threads, executor
        As for `mmd_fuse`.

    Returns
    -------
    TestResult
        `suspects` has the positions of the generated rows whose ratio is at most `cutoff`, the lowest first,
        and `originals` those of their nearest training rows. Both are empty unless the test rejects. For
        every generated row there are `nearest`, `distances` and `ratios`, and for the others
        `held_out_ratios`. It also has the methods `plot` and `to_html`, and keeps the 24 closest pairs.

    References
    ----------
    Meehan, Chaudhuri and Dasgupta, A Non-Parametric Test to Detect Data-Copying in Generative Models,
    AISTATS 2020.

    Examples
    --------
    >>> import numpy as np, flashmmd
    >>> train, generated, held_out = np.random.default_rng(0).normal(size=(3, 300, 20))
    >>> generated[100:115] = train[:15] + 0.01
    >>> result = flashmmd.copying_test(train, generated, held_out, rng=0)
    >>> result.reject, len(result.suspects)
    (True, 15)
    """
    given = {"train": train, "generated": generated, "held_out": held_out}
    is_auto, seed = one_of(permute, "permute", PERMUTE) == "auto", Seed.from_rng(rng)
    Permutations.of((2, 2), n_resamples, alpha, seed.value, is_used=False)  # This checks the options early.
    with (
        collecting() as remarks,
        open_runtime("Copying test", device, "auto", n_threads, progress, executor) as runtime,
    ):
        three = read_three(given, columns, drop, features, is_auto, seed, runtime)
        rows, queries = three.features[0], three.last_two()
        distinct = np.sort(np.unique(row_prints([rows]), return_index=True)[1])
        rows = rows if len(distinct) == len(rows) else take_rows(rows, distinct)
        nearest, least, ran_on = falling_back(
            replace(runtime, home=home_device(given)),
            lambda where: nearest_rows(rows, queries, min(_YARDSTICK_RANK, len(rows)), where),
        )
        count = three.sizes[1]
        ratios = np.split(least[:, 0] / np.where(least[:, -1] > 0, least[:, -1], 1), [count])

        ways, tested = [Arrangement("rows")], ratios
        if is_auto:
            _check_held_out(three)
            tested, ways = _arranged(three, ratios, nearest[:count], seed)
        runs = [excess_test(way.take(tested), way, n_resamples, alpha, seed, runtime) for way in ways]

    chosen = updated(least_significant(runs), permuted=permuted_units(runs[-1].permuted, ways[-1]))
    cutoff = best_cutoff(*ratios) if chosen.reject else None
    nearest, closest = distinct[nearest[:count]], np.lexsort((least[:count, 0], ratios[0]))
    suspects = closest[: 0 if cutoff is None else np.count_nonzero(ratios[0] <= cutoff)]
    return CopyingResult(
        **vars(chosen) | {"sample_sizes": three.sizes},
        method="Copying test",
        device=ran_on,
        engine="nearest",
        suspects=suspects,
        originals=nearest[suspects],
        cutoff=cutoff,
        nearest=nearest,
        distances=least[:count, 0].copy(),
        ratios=ratios[0],
        held_out_ratios=ratios[1],
        **_examples(three, closest[:_MOST_EXAMPLES], nearest),
        **remarks.result_fields(),
    )


def _check_held_out(three: ThreeSamples) -> None:
    """Warn if held-out rows are in the training sample more often than repeated rows would be by chance."""
    train, _, held_out = three.identities
    repeats = Repeats.of(row_prints([train, held_out]), (len(train), len(held_out)))
    if repeats is not None and (is_shared := repeats.shared()) is not None:
        cannot_tell(
            f"{np.count_nonzero(is_shared[len(train) :]):,} rows of held_out are also in train, so copies "
            "would look normal. Remove them from held_out."
        )


def _arranged(
    three: ThreeSamples, ratios: list[Floats], nearest: Ints, seed: Seed
) -> tuple[list[Floats], list[Arrangement]]:
    """Return the ratios in the order to test, and their arrangements. Only their own dependence matters.

    Copies of different training rows are often stored together, but are still separate pieces of evidence.
    So if nothing else follows its neighbours, the generated rows are shuffled.
    """
    identities, whole = three.identities, (None, None)
    if find_dependence([own[:, None] for own in ratios], whole, whole) is not None:
        is_new = np.diff(nearest, prepend=-1, append=-1) != 0
        is_apart = (ratios[0] <= best_cutoff(*ratios)) & is_new[:-1] & is_new[1:]
        others = [own[:, None] for own in (ratios[0][~is_apart], ratios[1])]
        if len(others[0]) < 2 or find_dependence(others, whole, whole) is None:
            order = seed.generator(Stream.SPLIT).permutation(len(nearest))
            ratios = [ratios[0][order], ratios[1]]
            identities = [identities[0], take_rows(identities[1], order), identities[2]]
    checked = replace(
        three, records=[three.records[0], *(own[:, None] for own in ratios)], identities=identities
    )
    return ratios, checked.arrangements((1, 2), takes_blocks=True)


def _examples(three: ThreeSamples, closest: Ints, nearest: Ints) -> dict[str, Any]:
    """Return the private attributes that show these generated rows beside their nearest training rows."""
    copies, originals = three.cells(1, closest), three.cells(0, nearest[closest])
    images: tuple[Array, Array] | None = None
    if three.images is not None:
        images = three.images[1][closest], three.images[0][nearest[closest]]
    cells = {name: (copies[name], originals[name]) for name in copies}
    return {"_closest": closest, "_cells": cells, "_images": images}
