"""Answers the two questions: how each group differs from a control, or whether any groups differ."""

import functools
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from .._base.remarks import cannot_tell, note
from .._base.seed import Seed, Stream
from .._base.types import Bools, Floats, Ints
from .._engine.runtime import Runtime
from .._engine.table.strips import StripSums
from .._kernels.bank import Bank
from .._report.groups.findings import MOST_MAPPED, GroupFinding
from .._stats.multiplicity import CORRECTIONS, benjamini_hochberg, strictest_level
from .._tables.matching import quoted
from .distances import Distances
from .guarding import lies_apart, outlying_groups
from .layout import MOST_UNITS, Layout
from .reading import GroupedRows
from .trials import Tester, Trial

GROUP_CORRECTIONS = {"bh": benjamini_hochberg} | CORRECTIONS
_PANEL_GROUPS = 32  # A panel holds as many rows as this many of its smallest group, so that batches suit all.
_FEW_KEPT = 0.75  # The result says so if the tests could take a smaller share of the rows, or of the groups.
_NOUNS = {"rows": "rows", "copies": "distinct rows", "groups": "clusters", "blocks": "independent blocks"}


class Study:
    """Makes every pass and test on construction, with or without a control."""

    def __init__(
        self,
        data: GroupedRows,
        layouts: list[Layout],
        bank: Bank,
        control: int | None,
        settings: tuple[str, int | None, float],
        seed: Seed,
        runtime: Runtime,
    ) -> None:
        """`settings` has the correction, `n_resamples` and alpha."""
        self._data, self._layouts, (self._correction, self._n_resamples, self._alpha) = (
            data,
            layouts,
            settings,
        )
        self._sizes, rows = np.bincount(data.by.codes), data.samples.rows
        order = seed.generator(Stream.ROW_ORDER).permutation(rows)
        pairs = float(rows) * (rows if control is None else self._sizes[control])
        bank = replace(bank, has_narrow_null=data.strata is not None)
        self._sums = StripSums(data.samples, order, bank, pairs, runtime)
        self._tester = Tester(self._sums, seed.key(Stream.LABELS), self._n_resamples, self._alpha)
        self._distances = Distances(self._sums, data.members)
        self._tried: list[Trial] = []
        self._untested: dict[int, str] = {}  # This says why each of these groups cannot be tested.
        self._lost = 0  # This many of those could have been, if their rows were independent.
        self._apart: list[str] = []  # These groups differ so plainly that they need no blocks.
        self.fields = self._among_all() if control is None else self._against(control)
        self._remark_on_trials()
        is_batched = layouts[-1].permuted in ("rows", "copies") and any(t.batch_size > 1 for t in self._tried)
        self.fields |= self._distances.result_fields() | {
            "permuted": "batches" if is_batched else layouts[-1].permuted,
            "kernels": self._sums.kernels,
            "device": self._sums.backend.name,
        }

    def _against(self, control: int) -> dict[str, Any]:
        others = [group for group in range(len(self._sizes)) if group != control]
        tests = self._plan([(others, [control])], wants_sums=True)
        floor = min((max(trial.smallest_pvalue for trial in trials) for trials in tests.values()), default=1)
        if not tests:
            cannot_tell(f"No group has enough {self._noun} to be tested against the control. Use more.")
        elif floor > strictest_level(self._correction, self._alpha, len(tests)):
            cannot_tell(
                f"With so few {self._noun}, no p-value can fall below {floor:.3g}, so no group could stand "
                f"out alone among {len(tests):,}. Use more, or test fewer groups."
            )
        pvalues, leader = self._run(list(tests.values()), self._correction)
        self._distances.record(control, {group: own[0].sums for group, own in tests.items() if own[0].sums})
        found = self._findings(tests, pvalues, self._distances.to_pooled(others, [control]), 0.0)
        self._distances.measure(sorted(tests, key=lambda group: found[group].rank)[: MOST_MAPPED - 1])
        pvalue = min((found[group].adjusted_pvalue or 1.0 for group in tests), default=1.0)
        names = (self._data.by.names[control],)
        return leader | {"pvalue": pvalue, "groups": tuple(found.values()), "reference": names}

    def _among_all(self) -> dict[str, Any]:
        every, able = list(range(len(self._sizes))), np.flatnonzero(self._sizes > 1).tolist()
        self._distances.measure(every)
        # A group that is compared with all the others would differ from them as soon as any one of them did.
        testable = [group for group in able if len(self._layouts[-1].by_group[group]) > 1]
        typical = self._distances.most_typical(testable if len(testable) > 1 else able)
        core = sorted(typical, key=lambda group: -self._sizes[group])
        contrasts = (
            (sorted(set(every).difference(core)), core),
            (core[::2], core[1::2]),
            (core[1::2], core[::2]),
        )
        tests = self._plan(contrasts, wants_sums=False)
        layouts = self._layouts[:1] if self._apart else self._layouts
        overall = max(map(self._k_sample, layouts), key=lambda fields: fields["pvalue"])
        if len(able) == 2:  # All three tests ask one question, and should give one answer.
            pvalues = np.full(len(tests), overall["pvalue"])
        else:
            pvalues = self._run(list(tests.values()), self._correction)[0]
        mmd2 = {group: own for pair in contrasts for group, own in self._distances.to_pooled(*pair).items()}
        found = self._findings(tests, pvalues, mmd2, overall["pvalue"], is_one_question=len(able) == 2)
        names = tuple(self._data.by.names[group] for group in sorted(core))
        return overall | {"groups": tuple(found.values()), "reference": names}

    def _k_sample(self, layout: Layout) -> dict[str, Any]:
        """Test panels of groups of like size, each beside all larger groups pooled, and combine them.

        A panel's relabellings leave the next one's reference as it is. So their p-values are independent if
        no group differs, and Simes' rule keeps the level exact.
        """
        trials = (Trial(layout, layout.pooled(larger), panel) for larger, panel in _panels(layout))
        tests = [[trial] for trial in trials if trial.can_reach(self._alpha)]
        if not tests:
            cannot_tell(f"The groups have too few {self._noun} to reach alpha={self._alpha:g}. Use more.")
        pvalues, leader = self._run(tests, "bh")
        return leader | {"pvalue": float(benjamini_hochberg(pvalues).min(initial=1))}

    @property
    def _noun(self) -> str:
        return _NOUNS[self._layouts[-1].permuted] + " in shared strata" * (self._data.strata is not None)

    def _plan(
        self, contrasts: Iterable[tuple[list[int], list[int]]], wants_sums: bool
    ) -> dict[int, list[Trial]]:
        """Return the trials of each of some groups against some others pooled, one in each layout."""
        tests, level = {}, strictest_level(self._correction, self._alpha, len(self._sizes))
        # If so, there is no overall test in blocks, though a group may have one against several others.
        are_all_short = max(map(len, self._layouts[-1].by_group)) < self._layouts[-1].fewest
        for groups, pooled in contrasts:
            references = [layout.pooled(pooled) for layout in self._layouts]
            for group in groups:
                trials: list[Trial] = []
                for layout, reference in zip(self._layouts, references, strict=True):
                    found = self._trial(layout, group, reference, wants_sums and not trials)
                    is_weak = are_all_short or isinstance(found, str) or not found.can_reach(level)
                    if is_weak and layout.permuted == "blocks" and self._lies_apart(group, pooled):
                        self._apart.append(self._data.by.names[group])
                    elif isinstance(found, str):
                        self._untested[group] = found
                        self._lost += bool(trials)
                        break
                    else:
                        trials.append(found)
                else:
                    tests[group] = trials
        return tests

    @functools.cached_property
    def _is_outlying(self) -> Bools:
        return outlying_groups(self._data)

    def _lies_apart(self, group: int, pooled: list[int]) -> bool:
        return bool(self._is_outlying[group]) and lies_apart(self._data, group, pooled)

    def _trial(self, layout: Layout, group: int, reference: Ints, wants_sums: bool) -> Trial | str:
        """Return a group's trial, or why it cannot be tested."""
        noun = _NOUNS[layout.permuted]
        if len(layout.by_group[group]) < 2:
            return f"fewer than 2 {noun}"
        if len(reference) < (fewest := layout.fewest if len(layout.by_group[group]) < layout.fewest else 2):
            return f"fewer than {fewest} {noun} to compare it with"
        if (trial := Trial(layout, reference, [group], wants_sums)).can_reach(self._alpha):
            return trial
        return f"too few {noun}{' in shared strata' * (self._data.strata is not None)} to reach alpha"

    def _run(self, tests: list[list[Trial]], correction: str) -> tuple[Floats, dict[str, Any]]:
        """Return the tests' p-values, and the attributes that describe the most significant test."""
        if not tests:
            return np.ones(0), {"statistic": 0.0, "null_distribution": np.zeros(0), "extra_resamples": 0}
        level = strictest_level(correction, self._alpha, len(tests))
        if self._n_resamples is not None and 1 / (self._n_resamples + 1) > level:
            cannot_tell(
                f"With n_resamples={self._n_resamples}, no p-value can fall to {level:.3g}, as it must for "
                f"one of {len(tests):,} tests to stand out alone. Leave out n_resamples, or use at least "
                f"{np.ceil(1 / level) - 1:.0f} resamples."
            )
        self._tried += [trial for trials in tests for trial in trials]
        pvalues, tallies = self._tester.run(tests, GROUP_CORRECTIONS[correction], level)
        best = min(range(len(tests)), key=lambda at: (pvalues[at], -tests[at][0].statistic))
        trial, tally = max(zip(tests[best], tallies[best], strict=True), key=lambda pair: pair[1].pvalue)
        null = np.concatenate(trial.null)
        extra = tally.drawn - len(null)
        return pvalues, {"statistic": trial.statistic, "null_distribution": null, "extra_resamples": extra}

    def _findings(
        self,
        tested: Iterable[int],
        pvalues: Floats,
        mmd2: dict[int, float],
        overall: float,
        is_one_question: bool = False,
    ) -> dict[int, GroupFinding]:
        """Return the findings in the groups' order. No adjusted p-value is below the `overall` one."""
        adjusted = pvalues if is_one_question else GROUP_CORRECTIONS[self._correction](pvalues)
        answers: dict[int, dict[str, Any]] = {
            group: {"untested": why} for group, why in self._untested.items()
        }
        for group, pvalue, bound in zip(
            tested, pvalues.tolist(), np.maximum(adjusted, overall).tolist(), strict=True
        ):
            answers[group] = {"mmd2": mmd2[group], "pvalue": pvalue, "adjusted_pvalue": bound}
            answers[group]["differs"] = bound <= self._alpha
        names, sizes = self._data.by.names, self._sizes.tolist()
        return {
            group: GroupFinding(names[group], sizes[group], **answers[group]) for group in sorted(answers)
        }

    def _remark_on_trials(self) -> None:
        if self._apart:
            note(
                f"Blocks were too few for {quoted(self._apart)}. But those lie further from the reference "
                "than their rows wander, and so were tested as they come."
            )
        if self._tried and self._lost > (1 - _FEW_KEPT) * len(self._sizes):
            cannot_tell(
                f"{self._lost:,} of the {len(self._sizes):,} groups hold too few {self._noun} to be tested. "
                "Use more rows."
            )
        if self._tried and self._sums.rows_vary and not any(trial.sees_variation for trial in self._tried):
            cannot_tell(
                "The kernels vary too little on these rows to rise above rounding. Bring the bandwidths "
                "nearer to the distances between rows, or remove extreme outliers."
            )
        if (kept := min((trial.kept for trial in self._tried), default=1)) < _FEW_KEPT:
            note(
                f"The strata are small, so a test took as little as {kept:.0%} of its rows, at random. That "
                "costs power, but no false alarms. Wider strata avoid it."
            )


def _panels(layout: Layout) -> Iterator[tuple[list[int], list[int]]]:
    """Yield the larger groups, and a panel of the next ones, until all that can be tested have had a turn."""
    counts = list(map(len, layout.by_group))
    able = [group for group in np.argsort(np.negative(counts), kind="stable").tolist() if counts[group] > 1]
    if max(counts) < layout.fewest:
        return
    start, atoms = 1, 0
    for at, group in enumerate(able[1:], 1):
        strata = int(np.count_nonzero(layout.counts(layout.by_group[group])))
        if atoms and atoms + counts[group] > max(MOST_UNITS, _PANEL_GROUPS * counts[group] // strata):
            yield able[:start], able[start:at]
            start, atoms = at, 0
        atoms += counts[group]
    if atoms:
        yield able[:start], able[start:]
