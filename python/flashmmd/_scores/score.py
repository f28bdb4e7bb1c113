"""What `kid`, `cmmd` and `fid` return."""

from .._base.record import Record, versus


class Score(Record):
    """Says how far apart two sets of embeddings are. `float(score)` is its value, and lower is closer.

    Attributes
    ----------
    name : str
    value : float
    standard_error : float or None
        How much `value` would vary over fresh samples of these sizes. It does not include any bias.
    sample_sizes : tuple of int
    """

    name: str
    value: float
    standard_error: float | None
    sample_sizes: tuple[int, ...]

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
        text = f"{self.name} = {self.value:.6g}{error} ({versus(self.sample_sizes)} rows)"
        if not hasattr(self, "n_subsets"):
            return text
        return (
            f"{text}\nThis is the mean over {self.n_subsets:,} subsets of {self.subset_size:,} rows, seed "
            f"{self.seed}. Their deviation, {self.subset_deviation:.2g}, is not a standard error."
        )
