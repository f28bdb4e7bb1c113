"""The null of weighted samples. Their rows are not exchangeable, so the signs of batches are flipped instead.

Each sample is dealt at random into batches. A batch's weighted sum of any feature, less what the pooled mean
predicts for it, has mean 0 under the null. These sums add up to the difference between the samples, and with
random signs they imitate its null. The level is asymptotic.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._base.checks import significance_level, whole_number
from .._base.limits import MOST_RESAMPLES
from .._base.machine import require_statistics
from .._base.seed import Seed, Stream
from .._base.types import Floats, Ints, Words
from .arrangements import Arrangement
from .design import Blocks, Design, read_design
from .labellings import WORD_ROWS
from .permutations import USUAL_RESAMPLES, Permutations, warn_if_powerless
from .weights import FEWEST_UNITS, effective_size, independent_units, tail_index

_BATCHES_RANGE = 64, 128  # A sample gets this many batches. Fewer would make the p-value depend on the seed.
_PANEL_ROWS = 16  # The table engine is slow on smaller batches.
_FEWEST_ROWS = 50  # The level was measured from this many effective rows on.
_HEAVIEST_TAIL = 0.6  # Beyond this tail index, the rows that were not drawn hold too much of the weight.
# The next three were tuned on importance weights, for `_dealt`.
_HEAVY_UNITS = 6  # This many units share the last batch at a tail index of 1/2.
_STRETCH_FROM = 0.45  # That batch is stretched beyond this index.
_STRETCH_RATE = 10  # The stretch then grows this fast.
_UNITS_PER_HEAVY = 16  # This keeps the heaviest units' batch below a quarter of the weight.


@dataclass(frozen=True)
class _RandomSigns:
    """Labellings that mark the batches whose sign is flipped: none in the first, and then each by a coin."""

    batches: int
    count: int
    key: int

    def marked(self) -> Ints:
        raise TypeError("Sign flips do not make two samples.")

    def words(self, runner: Any, start: int, stop: int) -> Words:
        length, bits = -(-self.batches // WORD_ROWS), np.random.PCG64(self.key)
        words = bits.advance(start * length).random_raw((stop - start, length))
        words[:, -1] >>= np.uint64(-self.batches % WORD_ROWS)
        words[: start == 0] = 0
        return np.ascontiguousarray(words.T)


def _group_codes(groups: Any, sizes: tuple[int, ...]) -> Ints | None:
    labels = groups if isinstance(groups, Blocks) else read_design(None, groups, sizes)[1]
    return None if labels is None else labels.codes


def require_testable(weights: Floats, groups: Any, sizes: tuple[int, ...], names: tuple[str, str]) -> None:
    """Refuse weights under which the asymptotic level would not hold."""
    by_sample = independent_units(weights, _group_codes(groups, sizes), sizes)
    for (_, by_unit), by_row, name in zip(by_sample, np.split(weights, sizes[:1]), names, strict=True):
        # Weights may cancel within a group, which then counts for more than its rows.
        if (size := max(effective_size(by_row), effective_size(by_unit))) < _FEWEST_ROWS:
            raise ValueError(
                f"The {len(by_row):,} rows of {name} are worth {int(size)} effective rows, but a test with "
                f"weights needs {_FEWEST_ROWS} in each sample. Use more rows, or more even weights."
            )
        if (size := effective_size(by_unit)) < FEWEST_UNITS:
            raise ValueError(
                f"The {len(by_unit):,} groups of {name} are worth {int(size)} effective ones, but a test "
                f"with weights needs {FEWEST_UNITS} in each sample. Use more groups."
            )
        if (tail := tail_index(by_unit)) > _HEAVIEST_TAIL:
            raise ValueError(
                f"The weights of {name} have too heavy a tail to test (its index is {tail:.3f}, above "
                f"{_HEAVIEST_TAIL}): much of the weight may belong to rows that were never drawn. Draw more "
                "rows where the weights are large, or cut both samples to a region where they are moderate."
            )


def batch_count(rows: int) -> int:
    """Return how many batches a sample of this size is cut into."""
    return min(rows, int(np.clip(rows // _PANEL_ROWS, *_BATCHES_RANGE)))


def two_sided(batch_of_row: Ints, counts: list[int], has_groups: bool = False) -> Design:
    """Return the design of batches of which the first `counts[0]` belong to x, and are marked."""
    in_x = np.repeat([True, False], counts)
    return Design(batch_of_row, np.array([0, len(in_x)]), np.array(counts[:1]), in_x, False, has_groups)


def _dealt(weights: Floats, rows: int, rng: np.random.Generator) -> tuple[Ints, Floats]:
    """Return the batch of each unit of one sample, and the factor by which each batch's flips are stretched.

    Under a heavy tail, most samples lack rows even heavier than their heaviest, which biases them. So the
    heaviest units share the last batch. If they are alike, its sum points where that bias does, and widens
    the null there. The heavier the tail, the more units it takes, and the further it is stretched.
    """
    tail = min(tail_index(weights), _HEAVIEST_TAIL)
    heavy = int(min(round(_HEAVY_UNITS * tail / (1 - tail)), effective_size(weights) // _UNITS_PER_HEAVY))
    shuffle = rng.permutation(len(weights))
    is_heavy = np.zeros(len(weights), np.bool_)
    is_heavy[np.argsort(-np.abs(weights), kind="stable")[:heavy]] = True
    others = shuffle[~is_heavy[shuffle]]
    count = min(len(others), batch_count(rows))
    batches = np.full(len(weights), count)
    batches[others] = np.arange(len(others)) * count // len(others)
    stretch = 1 + _STRETCH_RATE * max(0, tail - _STRETCH_FROM)
    return batches, np.append(np.ones(count), [stretch] * bool(heavy))


@dataclass(frozen=True, kw_only=True)
class SignFlips(Permutations):
    """Stands in for permutations. The arrays other than `weights` have an entry for each batch."""

    batches: Design
    weights: Floats  # These are of the shuffled rows, and add up to 1 in each sample.
    effective_sizes: tuple[float, float]  # These count groups, if there are any.
    masses: Floats  # This is each batch's weight.
    signs: Floats  # This is 1 in x, and -1 in y.
    pooling: Floats  # This is the share that a batch's sample has in the pooled mean.
    stretches: Floats  # A flipped sum is multiplied by this, since centring shrank it, and for heavy tails.
    can_tell: bool  # If not, every flip must give the observed statistic, so that all p-values are 1.

    @classmethod
    def of_weights(
        cls,
        arrangement: Arrangement,
        sizes: tuple[int, ...],
        n_resamples: int | None,
        alpha: float,
        seed: Seed,
        usual_resamples: int = USUAL_RESAMPLES,
    ) -> "SignFlips":
        weights, groups = arrangement.weights, arrangement.groups
        assert weights is not None
        count = usual_resamples if n_resamples is None else n_resamples
        count, alpha = 1 + whole_number(count, "n_resamples", 1, MOST_RESAMPLES), significance_level(alpha)
        require_statistics(1, count)
        (x_units, x_weights), (y_units, y_weights) = independent_units(
            weights, _group_codes(groups, sizes), sizes
        )
        m, n = effective_size(x_weights), effective_size(y_weights)
        warn_if_powerless(count, False, False, alpha)

        rng, order = seed.generator(Stream.BATCHES), seed.generator(Stream.ROW_ORDER).permutation(sum(sizes))
        (x_batches, x_stretches), (y_batches, y_stretches) = (
            _dealt(x_weights, sizes[0], rng),
            _dealt(y_weights, sizes[1], rng),
        )
        counts = [len(x_stretches), len(y_stretches)]
        batch_of_row = np.append(x_batches[x_units], counts[0] + y_batches[y_units])
        masses, pooling = (
            np.bincount(batch_of_row, weights).astype(np.float64),
            np.repeat([m, n], counts) / (m + n),
        )
        return cls(
            order,
            _RandomSigns(sum(counts), count, seed.key(Stream.LABELS)),
            seed,
            alpha,
            sizes,
            batches=two_sided(batch_of_row[order], counts, groups is not None),
            weights=weights[order],
            effective_sizes=(m, n),
            masses=masses,
            signs=np.repeat([1.0, -1.0], counts),
            pooling=pooling,
            stretches=np.append(x_stretches, y_stretches) / np.sqrt(1 - pooling * masses),
            can_tell=arrangement.can_tell,
        )

    @property
    def swapped(self) -> Floats:
        """Return the factors that give each batch's square the variance of the other sample's.

        A small sample that happens to lack some rare kind of row does not know how much it varies, while the
        larger one does. So no statistic's null may be narrower than it is with these factors.
        """
        return np.asarray(self.pooling / (1 - self.pooling))

    def _drawn(self, count: int, key: int) -> _RandomSigns:
        assert isinstance(self.labellings, _RandomSigns)
        return replace(self.labellings, count=count, key=key)

    @property
    def is_plain(self) -> bool:
        return False

    @property
    def smaller_size(self) -> int:
        return round(min(self.effective_sizes))

    def title(self, method: str) -> str:
        return f"{method}, with weights"

    def result_fields(self, test_statistics: Floats, pvalue: float) -> dict[str, Any]:
        return super().result_fields(test_statistics, pvalue) | {"permuted": None}
