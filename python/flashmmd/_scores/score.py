"""What `kid`, `cmmd` and `fid` return."""

from collections.abc import Iterator

from .._base.record import Record

_CMMD_BIAS = 10  # A sample's mean embedding adds at most this, over its rows, to CMMD.


class Score(Record):
    """Says how far apart two sets of embeddings are. `float(score)` is its value, and lower is closer.

    Attributes
    ----------
    name : str
    value : float
    standard_error : float or None
        How much `value` would vary over fresh samples of these sizes. It does not include any bias.
    low, high, confidence : float or None
        KID's interval, if it has a standard error.
    sample_sizes : tuple of int
        A size is None for saved moments that do not record it.
    """

    name: str
    value: float
    standard_error: float | None
    sample_sizes: tuple[int | None, ...]
    low: float | None = None
    high: float | None = None
    confidence: float | None = None

    # Only a mean over subsets has the rest, which `kid` describes.
    subset_deviation: float
    n_subsets: int
    subset_size: int
    seed: int

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Score) and vars(self) == vars(other)

    def __hash__(self) -> int:
        return hash((self.name, self.value))

    def __float__(self) -> float:
        return self.value

    def __format__(self, spec: str) -> str:
        return format(self.value, spec) if spec else str(self)

    def __repr__(self) -> str:
        error = "None" if self.standard_error is None else f"{self.standard_error:.2g}"
        return f"Score(name={self.name!r}, value={self.value:.6g}, standard_error={error})"

    def __str__(self) -> str:
        error = "" if self.standard_error is None else f", standard error {self.standard_error:.2g}"
        sizes = " v ".join("unknown" if size is None else f"{size:,}" for size in self.sample_sizes)
        return "\n".join([f"{self.name} = {self.value:.6g}{error} ({sizes} rows)", *self._remarks()])

    def _remarks(self) -> Iterator[str]:
        if self.confidence is not None:
            yield (
                f"With about {100 * self.confidence:g}% confidence, the true {self.name} lies between "
                f"{self.low:.3g} and {self.high:.3g}."
            )
        if hasattr(self, "n_subsets"):
            yield (
                f"This is the mean over {self.n_subsets:,} subsets of {self.subset_size:,} rows, seed "
                f"{self.seed}. Their deviation, {self.subset_deviation:.2g}, is not a standard error."
            )
        if self.name == "KID" and self.value < 0:
            yield "KID is unbiased, so noise often takes it below 0 when samples are alike. Read it as 0."
        if self.name == "CMMD":
            most = sum(_CMMD_BIAS / size for size in self.sample_sizes if size)
            yield f"CMMD is biased upward, by up to {most:.2g} at these sizes: alike samples score above 0."
