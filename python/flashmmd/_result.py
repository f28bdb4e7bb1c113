"""What the tests return."""

import dataclasses
import textwrap
from dataclasses import dataclass
from typing import Any

import numpy as np

from ._kernels import Kernel
from ._types import Floats

SCHEMA_VERSION = 1
_MOST_MESSAGES, _WIDTH = 10, 110


def _plain(value: Any) -> Any:
    if isinstance(value, Kernel):
        return value._describe()
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if dataclasses.is_dataclass(value):
        return value.to_dict() if hasattr(value, "to_dict") else public_fields(value)
    return [_plain(item) for item in value] if isinstance(value, tuple) else value


def public_fields(record: Any) -> dict[str, Any]:
    names = (field.name for field in dataclasses.fields(record))
    return {name: _plain(getattr(record, name)) for name in names if not name.startswith("_")}


def versus(counts: tuple[int, ...]) -> str:
    return " v ".join(f"{count:,}" for count in counts)


def with_details(lines: list[str], details: dict[str, str]) -> str:
    width = max(map(len, details))
    return "\n".join(lines + [f"  {name:{width}}  {text}" for name, text in details.items()])


def printable(text: str) -> str:
    """Names and cells are the user's, and must not steer a terminal."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def _labelled(label: str, messages: tuple[str, ...]) -> list[str]:
    shown = [*messages[:_MOST_MESSAGES]]
    if len(messages) > len(shown):
        shown.append(f"there are {len(messages) - len(shown):,} more.")
    return [
        textwrap.fill(f"{label}: {printable(text)}", _WIDTH, subsequent_indent="  ", break_on_hyphens=False)
        for text in shown
    ]


class Printed:
    """IPython shows `str`, which explains, in place of `repr`."""

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(str(self))


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class TestResult(Printed):
    """The outcome of a two-sample test.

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
    device, engine : str
        What ran.
    seed : int
        Pass it as `rng` to repeat the test.
    """

    __test__ = False  # not a class for pytest to collect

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
    _obstacle: str = ""  # why it could not have found a difference

    def __post_init__(self) -> None:
        for value in vars(self).values():
            if isinstance(value, np.ndarray):
                value.flags.writeable = False

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Version 1 of the pickles has no `permuted`."""
        if "permuted" not in state:
            units = (
                "groups"
                if " groups" in state["method"]
                else "batches"
                if state.get("bin_size", 1) > 1
                else "rows"
            )
            state = state | {"permuted": None if state["null_distribution"] is None else units}
        vars(self).update(state)

    @property
    def reject(self) -> bool:
        return self.pvalue <= self.alpha

    @property
    def verdict(self) -> str:
        return "differ" if self.reject else "cannot tell" if self._obstacle else "no difference found"

    def to_dict(self) -> dict[str, Any]:
        """Every attribute, and `schema_version`, as plain JSON values."""
        return {
            "schema_version": SCHEMA_VERSION,
            "reject": self.reject,
            "verdict": self.verdict,
            **public_fields(self),
        }

    def __repr__(self) -> str:
        return (
            f"{type(self).__name__}(statistic={self.statistic:.6g}, pvalue={self.pvalue:.4g}, "
            f"alpha={self.alpha:g}, reject={self.reject})"
        )

    def __str__(self) -> str:
        return "\n".join([self._summary(), *self._messages()])

    def _messages(self) -> list[str]:
        others = tuple(text for text in self.warnings if self.reject or text != self._obstacle)
        messages = _labelled("Warning", others) + _labelled("Note", self.notes)
        return [""] * bool(messages) + messages

    def _summary(self) -> str:
        lines = self._opening(
            "the samples differ" if self.reject else self.verdict,
            "If both came from one distribution, a difference",
            "That does not prove them alike: more rows may reveal a small difference.",
        )
        ran_on = f"{self.device}, {self.engine} engine, seed {self.seed}"
        return with_details(lines, {"rows": versus(self.sample_sizes), **self._details(), "ran on": ran_on})

    def _opening(self, verdict: str, under_null: str, caveat: str) -> list[str]:
        relation = "at or below" if self.reject else "above"
        lines = [
            f"{self.method}: {verdict} (p = {self.pvalue:.4g}, {relation} alpha = {self.alpha:g}).",
            f"{under_null} this large would show up in {self._chance()}.",
        ]
        if self.verdict == "cannot tell":
            return [lines[0], textwrap.fill(self._obstacle, _WIDTH)]
        return lines if self.reject else [*lines, caveat]

    def _chance(self) -> str:
        null = self.null_distribution
        draws = 0 if null is None or self.enumerated else self.extra_resamples or len(null)
        at_floor = draws > 0 and self.pvalue * (draws + 1) < 1.5
        if self.pvalue > 0.2:
            return f"about {self.pvalue:.0%} of tests"
        return f"{'at most about' if at_floor else 'about'} 1 test in {1 / max(self.pvalue, 1e-15):,.0f}"

    def _details(self) -> dict[str, str]:
        text = f"{self.statistic:.6g}"
        if self.null_distribution is not None:
            count = len(self.null_distribution)
            text += f", against {f'all {count:,} labellings' if self.enumerated else f'{count:,} resamples'}"
        if self.extra_resamples:
            text += f", and {self.extra_resamples:,} more to reach alpha"
        permuted = (
            {"permuted": "random batches of rows; the level is exact"} if self.permuted == "batches" else {}
        )
        return {"statistic": text, **permuted}


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class KernelTestResult(TestResult):
    """Adds the bank, `kernels`, and `kernel_statistics`: each one's MMD² as the test saw it."""

    kernels: tuple[Kernel, ...]
    kernel_statistics: Floats

    def _leading_kernel(self) -> int:
        return 0

    def _details(self) -> dict[str, str]:
        text = str(self.kernels[self._leading_kernel()])
        if len(self.kernels) > 1:
            text = f"{len(self.kernels)}, led by {text}"
        return {**super()._details(), "kernels" if len(self.kernels) > 1 else "kernel": text}
