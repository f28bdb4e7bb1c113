"""Reads AnnData objects, without importing their library."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from .._base.extras import is_instance
from .._base.sparse import is_sparse

_MOST_LISTED = 8  # A message stays readable with this many names.


def is_annotated(data: Any) -> bool:
    """Return whether this is an AnnData object, or the `raw` of one."""
    return is_instance(data, "anndata", "AnnData", "Raw")


def _listed(names: Any) -> str:
    shown = ", ".join(map(repr, list(names)[:_MOST_LISTED])) or "none"
    return shown + f" and {len(names) - _MOST_LISTED:,} more" * (len(names) > _MOST_LISTED)


def annotated_column(data: Any, name: Any, label: str = "data") -> Any:
    """Return a column of `obs` as a pandas Series. `label` is what messages call the data."""
    columns = data.obs.columns if hasattr(data, "obs") else ()
    if name not in columns:
        raise ValueError(f"{label} has no column {name!r} in obs. It has {_listed(columns)}.")
    return data.obs[name]


def annotated_labels(x: Any, y: Any, labels: Any, names: tuple[str, str] = ("x", "y")) -> Any:
    """Return the labels of `strata=` or `groups=`, with a pair of columns of `obs` in place of their name."""
    if not (isinstance(labels, str) and is_annotated(x) and is_annotated(y)):
        return labels
    return annotated_column(x, labels, names[0]), annotated_column(y, labels, names[1])


def annotated_matrix(data: Any, label: str = "data", obsm: str | None = None) -> Any:
    """Return an AnnData's `X`, or the entry `obsm`. Without `obsm`, return any other sample as it is."""
    if obsm is None:
        matrix = data.X if is_annotated(data) else data
        if matrix is None and is_annotated(data):
            raise ValueError(f"{label} has no X. Pass one of its layers, or an entry of its obsm.")
    elif not is_annotated(data):
        raise TypeError(f"obsm={obsm!r} needs AnnData, but {label} is a {type(data).__name__}. Leave it out.")
    elif not isinstance(obsm, str) or obsm not in data.obsm:
        raise ValueError(f"{label} has no {obsm!r} in obsm. It has {_listed(data.obsm)}.")
    else:
        matrix = data.obsm[obsm]
    is_sparse_file = getattr(matrix, "format", None) in ("csr", "csc") and hasattr(matrix, "to_memory")
    return matrix.to_memory() if is_sparse_file else matrix


def in_obsm(x: Any, y: Any, obsm: str | None, names: tuple[str, str] = ("x", "y")) -> tuple[Any, Any]:
    """Return both samples' entry `obsm` or, if that is None, the samples themselves."""
    if obsm is None:
        return x, y
    return annotated_matrix(x, names[0], obsm), annotated_matrix(y, names[1], obsm)


def matched_matrices(samples: Mapping[str, Any]) -> list[Any]:
    """Return the samples with each AnnData's `X` in its place, and its variables in the first one's order."""
    matrices = {label: annotated_matrix(data, label) for label, data in samples.items()}
    variables = {label: data.var_names for label, data in samples.items() if is_annotated(data)}
    for label, own in variables.items():
        first, wanted = next(iter(variables.items()))
        if own.equals(wanted):
            continue
        for has, lacks in ((first, label), (label, first)):
            if len(absent := variables[has].difference(variables[lacks], sort=False)):
                raise ValueError(
                    f"{lacks} lacks {len(absent):,} of the var_names of {has}: {_listed(absent)}. Keep the "
                    f"same variables in both, such as {first}.var_names.intersection({label}.var_names)."
                )
        if not (own.is_unique and wanted.is_unique):
            raise ValueError(
                f"{first} and {label} list their var_names differently, and some of those repeat, so they "
                "cannot be matched. Give each variable a name of its own."
            )
        matrix = matrices[label]
        matrices[label] = (matrix if is_sparse(matrix) else np.asarray(matrix))[:, own.get_indexer(wanted)]
    return list(matrices.values())
