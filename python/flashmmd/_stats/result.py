"""What every test returns, and how it prints."""

import textwrap
from typing import Any

from .._base.record import Record, printable, versus, with_details
from .._base.types import Floats
from .._kernels.built_in import Kernel

_MOST_MESSAGES = 10  # Printing shows no more warnings, or notes, than this.
_WIDTH = 110  # Printed sentences are wrapped to this width.
_SHUFFLED = {
    "batches": "random batches of rows",
    "blocks": "blocks of neighbouring rows",
    "copies": "rows with their copies",
}


class TestResult(Record):
    """The outcome of a two-sample test. Each test lists the attributes that it adds to these.

    Attributes
    ----------
    method : str
        The test's name.
    statistic, pvalue, alpha : float
    reject : bool
        Whether ``pvalue <= alpha``.
    verdict : {"differ", "no difference found", "cannot tell"}
        The last means that the test could not have found a difference. `warnings` says why.
    warnings, notes : tuple of str
        Reasons to distrust the verdict, and what was done to the data unasked.
    null_distribution : ndarray or None
        The resampled statistics. If `enumerated`, those of all labellings, the observed one included.
    enumerated : bool
        Whether every labelling was tried, so that the p-value has no Monte Carlo error.
    permuted : {"rows", "batches", "blocks", "copies", "groups"} or None
        What changed sample. None if the null is asymptotic.
    extra_resamples : int
        How many more were drawn to reach a very small `alpha`. They are not in `null_distribution`.
    sample_sizes : tuple of int
    effective_sample_sizes : tuple of float
        Only with `sample_weight`, where the level is asymptotic: (Σw)² / Σw² for each sample.
    device, engine : str
        What ran.
    seed : int
        Pass it as `rng` to repeat the test.
    """

    __test__ = False  # This keeps pytest from collecting the class.

    method: str
    statistic: float
    pvalue: float
    alpha: float
    null_distribution: Floats | None
    enumerated: bool
    permuted: str | None
    sample_sizes: tuple[int, ...]
    device: str
    engine: str
    seed: int
    extra_resamples: int = 0
    warnings: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    _obstacle: str = ""  # This says why the test could not have found a difference.

    # Only some tests have the rest.
    effective_sample_sizes: tuple[float, float]
    kernels: tuple[Kernel, ...]
    kernel_statistics: Floats
    kernel_weights: Floats
    kernel_pvalues: Floats
    kernel_adjusted_pvalues: Floats
    lam: float
    max_pairs: int | None
    n_features: int
    n_diagonals: int
    n_bins: int
    bin_size: int
    coreset_size: int
    left_over: tuple[int, ...]
    centers: Floats
    center_statistics: Floats

    def __setstate__(self, attributes: dict[str, Any]) -> None:
        """Work out `permuted`, which version 1 of the pickles lacks."""
        if "permuted" not in attributes:
            rows = "batches" if attributes.get("bin_size", 1) > 1 else "rows"
            units = "groups" if " groups" in attributes["method"] else rows
            attributes = attributes | {"permuted": None if attributes["null_distribution"] is None else units}
        super().__setstate__(attributes)

    @property
    def reject(self) -> bool:
        return self.pvalue <= self.alpha

    @property
    def verdict(self) -> str:
        return "differ" if self.reject else "cannot tell" if self._obstacle else "no difference found"

    def to_dict(self) -> dict[str, Any]:
        """Return every attribute, and `schema_version`, as plain JSON values."""
        return {"schema_version": None, "reject": self.reject, "verdict": self.verdict} | super().to_dict()

    def __repr__(self) -> str:
        return (
            f"{type(self).__name__}(statistic={self.statistic:.6g}, pvalue={self.pvalue:.4g}, "
            f"alpha={self.alpha:g}, reject={self.reject})"
        )

    def __str__(self) -> str:
        advice = ["To see what differs, and by how much, use flashmmd.compare."] * self.reject
        return "\n".join([self._summary(), *advice, *self._messages()])

    def _summary(self) -> str:
        lines = self._opening(
            "the samples differ" if self.reject else self.verdict,
            "If both came from one distribution, a difference",
            "That does not prove them alike: more rows may reveal a small difference.",
        )
        ran_on = f"{self.device}, with seed {self.seed}"
        return with_details(lines, {"rows": versus(self.sample_sizes), **self._details(), "ran on": ran_on})

    def _opening(self, verdict: str, under_null: str, caveat: str) -> list[str]:
        relation = "at or below" if self.reject else "above"
        headline = f"{self.method}: {verdict} (p = {self.pvalue:.4g}, {relation} alpha = {self.alpha:g})."
        if self.verdict == "cannot tell":
            return [headline, textwrap.fill(self._obstacle, _WIDTH)]
        lines = [headline, f"{under_null} this large would show up in {self._chance()}."]
        return lines if self.reject else [*lines, caveat]

    def _chance(self) -> str:
        """Return the p-value in words."""
        null = self.null_distribution
        draws = 0 if null is None or self.enumerated else self.extra_resamples or len(null)
        at_floor = draws > 0 and self.pvalue * (draws + 1) < 1.5
        if self.pvalue > 0.2:
            return f"about {self.pvalue:.0%} of tests"
        return f"{'at most about' if at_floor else 'about'} 1 test in {1 / max(self.pvalue, 1e-15):,.0f}"

    def _details(self) -> dict[str, str]:
        """Return what a reader needs to judge the verdict. The rest stays in the attributes."""
        if sizes := getattr(self, "effective_sample_sizes", None):
            details = {
                "effective rows": f"{versus(tuple(map(round, sizes)))}, given the weights",
                "p-value": "approximate: with weights, the level is asymptotic in the effective rows",
            }
        elif self.null_distribution is None:
            details = {"p-value": "approximate, from a formula that holds for large samples"}
        else:
            times = len(self.null_distribution) + self.extra_resamples
            ways = f"in all {times:,} possible ways" if self.enumerated else f"{times:,} times"
            details = {"shuffled": f"{_SHUFFLED.get(str(self.permuted), self.permuted)}, {ways}"}
        if budget := getattr(self, "max_pairs", None):
            details["budget"] = f"{budget:,} pairs of rows, not all of them"
        if any(getattr(self, "left_over", ())):
            fate = "never changed sample" if hasattr(self, "n_bins") else "were not used"
            details["left over"] = f"{versus(self.left_over)} rows, picked at random, {fate}"
        return details

    def _messages(self) -> list[str]:
        others = tuple(text for text in self.warnings if self.reject or text != self._obstacle)
        messages = _labelled("Warning", others) + _labelled("Note", self.notes)
        return [""] * bool(messages) + messages


def _labelled(label: str, messages: tuple[str, ...]) -> list[str]:
    shown = [*messages[:_MOST_MESSAGES]]
    if len(messages) > len(shown):
        shown.append(f"there are {len(messages) - len(shown):,} more.")
    return [
        textwrap.fill(f"{label}: {printable(text)}", _WIDTH, subsequent_indent="  ", break_on_hyphens=False)
        for text in shown
    ]
