"""Reads three samples as `compare` reads two.

The second and the third are pooled first, so nothing that is done to their cells favours either of them.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np

from .._base.extras import frame_columns
from .._base.gpu import DeviceInput
from .._base.remarks import collecting, note
from .._base.seed import Seed
from .._base.sparse import columns_at, halves
from .._base.types import Array, Ints
from .._compare.reading import raw_images, read_input
from .._compare.rows import PooledRows, as_images
from .._engine.runtime import Runtime
from .._features import Embedding
from .._features.raw_rows import RawRows, table_keys, with_columns
from .._report.charts.values import cell_text
from .._rows.annotated import is_annotated, matched_matrices
from .._rows.samples import Samples, as_sample, require_same_columns
from .._tables.adapters import Source, is_table, name_as_text
from .._tables.matching import find, match_names, select
from .._tables.pooling import conform, pool_tables, without_keys
from .._tables.table import Table
from .._units.arrangements import Arrangement, arrangements

PERMUTE = ("auto", "rows")
_MOST_SHOWN_COLUMNS = 64  # An array with more columns is an embedding, whose cells tell a reader nothing.

Cells: TypeAlias = dict[str, list[str]]  # This has the texts of some rows, column by column.


@dataclass(frozen=True)
class ThreeSamples:
    names: tuple[str, ...]
    features: list[Array]  # The distances between rows are taken between these.
    records: list[Array]  # The checks read these and the next, which `PooledRows.records` describes.
    identities: list[Array]
    cells: Callable[[int, Ints], Cells]  # This shows some rows of the first or the second sample.
    images: list[Array] | None = None

    @property
    def sizes(self) -> tuple[int, ...]:
        return tuple(map(len, self.features))

    def last_two(self) -> Array:
        """Return the second sample's features stacked on the third's."""
        return Samples(dict(zip(self.names[1:], self.features[1:], strict=True))).pooled_as_stored()

    def arrangements(self, pair: tuple[int, int], takes_blocks: bool) -> list[Arrangement]:
        """Return the ways in which to test two of the samples, and note what they do to the rows."""
        records, identities = ([parts[at] for at in pair] for parts in (self.records, self.identities))
        names = self.names[pair[0]], self.names[pair[1]]
        with collecting() as remarks:
            known = len(remarks.notes)
            ways = arrangements(records, names=names, takes_blocks=takes_blocks, identities=identities)
            remarks.notes[known:] = (f"For {names[0]} and {names[1]}: {n}" for n in remarks.notes[known:])
        return ways


def home_device(samples: dict[str, Any]) -> int | None:
    """Return the GPU that holds any of the samples, or None."""
    return next((given.device for given in map(DeviceInput.of, samples.values()) if given is not None), None)


def read_three(
    samples: dict[str, Any],
    columns: Any,
    drop: Any,
    features: Any,
    is_auto: bool,
    seed: Seed,
    runtime: Runtime,
) -> ThreeSamples:
    """Return the named samples as numbers, and note whatever that took."""
    if features is not None:
        return _embedded(_chosen_columns(samples, columns, drop), features, seed, runtime)
    tables = [name for name, sample in samples.items() if is_table(sample)]
    if not tables:
        return _of_arrays(samples, columns, drop, is_auto)
    if others := [name for name in samples if name not in tables]:
        raise TypeError(
            f"{tables[0]} is a table but {others[0]} is not. Pass three tables to match their columns by "
            "name, or three arrays to match them by position."
        )
    return _of_tables(samples, columns, drop, is_auto)


def _of_arrays(samples: dict[str, Any], columns: Any, drop: Any, is_auto: bool) -> ThreeSamples:
    names, (first, second, third) = tuple(samples), _checked_arrays(samples).parts.values()
    variables = next((frame_columns(sample) for sample in samples.values() if is_annotated(sample)), None)
    if variables:
        columns, drop = (_positions(variables, *given) for given in ((columns, "columns"), (drop, "drop")))
    pair = read_input(second, third, columns, drop, (names[1], names[2]), {}, is_auto)[0]
    note(*pair.table.notes)
    rows = Samples({names[0]: first}).pooled_as_stored()
    features = [rows if pair.chosen is None else columns_at(rows, pair.chosen)]
    features += halves(pair.features, pair.table.sizes[0])
    labels = [str(variables[int(c.name)]) if variables else f"column {c.name}" for c in pair.table.columns]

    def cells(sample: int, chosen: Ints) -> Cells:
        if pair.images is not None or len(labels) > _MOST_SHOWN_COLUMNS:
            return {}
        texts = ([f"{value:.6g}" for value in column] for column in features[sample][chosen].T.tolist())
        return dict(zip(labels, texts, strict=True))

    stacks = [] if pair.images is None else [as_images(part, pair.row_shape) for part in features]
    images = [stack for stack in stacks if stack is not None] or None
    return ThreeSamples(names, features, features, features, cells, images)


def _positions(variables: list[Any], chosen: Any, option: str) -> list[str] | None:
    """Return the names that an array gives to the chosen variables of AnnData."""
    if chosen is None:
        return None
    known = list(map(str, variables))
    matches = find(match_names(known, known), chosen, f"{option} names")
    return [str(position) for match in matches for position in match.positions[0]]


def _checked_arrays(samples: dict[str, Any]) -> Samples:
    """Return the samples as arrays of finite numbers, whose rows have one shape."""
    matrices = zip(samples, matched_matrices(samples), strict=True)
    arrays = {name: as_sample(matrix, name) for name, matrix in matrices}
    (first, shape), *others = ((name, tuple(array.shape[1:])) for name, array in arrays.items())
    for name, other in others:
        try:
            require_same_columns(None, None, shape, other)
        except ValueError:
            raise ValueError(
                f"Rows of {first} have shape {shape}, and rows of {name} {other}. All three samples need the "
                "same columns in the same order, with one row per observation."
            ) from None
    return Samples(arrays)


def _of_tables(samples: dict[str, Any], columns: Any, drop: Any, is_auto: bool) -> ThreeSamples:
    first, second, third = names = tuple(samples)
    labels = {name: Source.of(sample, name).names for name, sample in samples.items()}
    every = list(dict.fromkeys(label for own in labels.values() for label in own))
    dropped = [] if drop is None else find(match_names(every, every), drop, "drop names")

    def pooled(other: str, matches_precision: bool) -> Table:
        """Return the second sample pooled with another. A dropped column need not be in either."""
        present = [match.name for match in dropped if match.name in labels[second] + labels[other]]
        options: dict[str, Any] = {"columns": columns, "drop": present, "names": (second, other)}
        return pool_tables(samples[second], samples[other], **options, matches_precision=matches_precision)

    pair = without_keys(pooled(third, is_auto), is_asked=columns is not None)
    # Some keys show only beside the first sample. This table also has the texts of that sample's cells.
    beside = without_keys(_with_columns_of(pooled(first, False), pair), is_asked=columns is not None)
    pair = _with_columns_of(pair, beside)
    note(*pair.notes, *beside.notes)
    stacked = zip(pair.columns, conform(pair, samples[first]), strict=True)
    whole = tuple(replace(column, values=np.concatenate([own, column.values])) for column, own in stacked)
    rows = PooledRows.of_table(Table(whole, (beside.sizes[1], sum(pair.sizes)), (first, second)))
    records, identities = ([own, *np.split(rest, pair.sizes[:1])] for own, rest in rows.records())

    def cells(sample: int, chosen: Ints) -> Cells:
        places = chosen if sample else beside.sizes[0] + chosen
        return {c.name: [cell_text(c, value) for value in c.values[places]] for c in beside.columns}

    features = np.split(rows.standardised(), np.cumsum([len(part) for part in records[:2]]))
    return ThreeSamples(names, features, records, identities, cells)


def _with_columns_of(table: Table, other: Table) -> Table:
    kept = {column.name for column in other.columns}
    return replace(table, columns=tuple(column for column in table.columns if column.name in kept))


def _chosen_columns(samples: dict[str, Any], columns: Any, drop: Any) -> dict[str, Any]:
    """Return the samples as they are, but for the columns that the caller left out."""
    if columns is None and drop is None:
        return samples
    keys = {name: table_keys(sample, name) for name, sample in samples.items()}
    every = list(dict.fromkeys(name_as_text(key) for own in keys.values() for key in own))
    kept = {match.name for match in select(match_names(every, every), columns, drop)}
    return {
        name: with_columns(sample, [key for key in keys[name] if name_as_text(key) in kept])
        for name, sample in samples.items()
    }


def _embedded(samples: dict[str, Any], features: Any, seed: Seed, runtime: Runtime) -> ThreeSamples:
    names, raw = tuple(samples), RawRows.of(samples, least=2)
    own, rest = Embedding.fit(features, raw, seed, runtime, (names[0], f"{names[1]} and then {names[2]}"))[1]
    note("The rows were compared by their features. What the features do not show goes unseen.")
    values, starts, images = [own, *np.split(rest, raw.sizes[1:2])], np.cumsum(raw.sizes), raw_images(raw)

    def cells(sample: int, chosen: Ints) -> Cells:
        rows = raw.take(chosen + sample * starts[0])
        if raw.kind.items is not None:
            return {name_as_text(key): list(map(str, column)) for key, column in raw.kind.items(rows)}
        return {"text": rows} if isinstance(rows, list) and all(isinstance(r, str) for r in rows) else {}

    stacks = None if images is None else np.split(images, starts[:2])
    return ThreeSamples(names, values, values, values, cells, stacks)
