"""Answers the two questions: how each group differs from a control, or whether any groups differ."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from .._base.remarks import cannot_tell, note
from .._base.seed import Seed, Stream
from .._base.types import Floats, Ints
from .._engine.runtime import Runtime
from .._engine.table.strips import StripSums
from .._kernels.bank import Bank
from .._report.groups.findings import MOST_MAPPED, GroupFinding
from .._stats.multiplicity import CORRECTIONS, benjamini_hochberg, strictest_level
from .._stats.sequential import Tally
from .distances import Distances
from .layout import MOST_UNITS, Layout
from .reading import GroupedRows
from .trials import Tester, Trial

GROUP_CORRECTIONS = {"bh": benjamini_hochberg} | CORRECTIONS
_PANEL_GROUPS = 32  # A panel holds as many rows as this many of its smallest group, so that batches suit all.
_FEW_KEPT = 0.75  # A note says so if a test's batches hold a smaller share of the rows.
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
        self._data, self._layouts, (self._correction, self._n_resamples, self._alpha) = data, layouts, settings
        self._sizes, rows = np.bincount(data.by.codes), data.samples.rows
        order = seed.generator(Stream.ROW_ORDER).permutation(rows)
        pairs = float(rows) * (rows if control is None else self._sizes[control])
        bank = replace(bank, has_narrow_null=data.strata is not None)
        self._sums = StripSums(data.samples, order, bank, pairs, runtime)
        self._tester = Tester(self._sums, seed.key(Stream.LABELS), self._n_resamples, self._alpha)
        self._distances = Distances(self._sums, data.members)
        self._tried: list[Trial] = []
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
        findings, leader = self._screen([(others, [control])], 0.0)
        tested = [at for at, finding in zip(others, findings, strict=True) if finding.mmd2 is not None]
        ranked = sorted(tested, key=lambda at: findings[at - (at > control)].rank)
        self._distances.measure(ranked[: MOST_MAPPED - 1])
        pvalue = min((f.adjusted_pvalue for f in findings if f.adjusted_pvalue is not None), default=1.0)
        return leader | {"pvalue": pvalue, "groups": findings, "reference": (self._data.by.names[control],)}

    def _among_all(self) -> dict[str, Any]:
        every = list(range(len(self._sizes)))
        self._distances.measure(every)
        overall = max(map(self._k_sample, self._layouts), key=lambda fields: fields["pvalue"])
        # A group that is compared with all the others would differ from them as soon as any one of them did.
        counts = list(map(len, self._layouts[-1].by_group))
        able = [group for group in every if counts[group] >= self._layouts[-1].fewest]
        core = self._distances.most_typical(able if len(able) > 1 else np.flatnonzero(self._sizes > 1).tolist())
        core.sort(key=counts.__getitem__, reverse=True)
        outside = sorted(set(every).difference(core))
        halves = core[::2], core[1::2]
        findings = self._screen([(outside, core), halves, halves[::-1]], overall["pvalue"])[0]
        if len(able) == 2:  # The three tests ask one question, and should give one answer.
            answer = dict.fromkeys(("pvalue", "adjusted_pvalue"), overall["pvalue"])
            differs = overall["pvalue"] <= self._alpha
            findings = tuple(f if f.untested else replace(f, **answer, differs=differs) for f in findings)
        return overall | {"groups": findings, "reference": tuple(self._data.by.names[g] for g in sorted(core))}

    def _k_sample(self, layout: Layout) -> dict[str, Any]:
        """Test panels of groups of like size, each beside all larger groups pooled, and combine them.

        Each panel's test keeps to a relabelling under which the next one's reference stays the same. So their
        p-values are independent if no group differs, and Simes' rule keeps the level exact.
        """
        counts = list(map(len, layout.by_group))
        able = sorted((g for g, count in enumerate(counts) if count >= layout.fewest), key=lambda g: -counts[g])
        trials, start, atoms = [], 1, 0
        for at in range(1, len(able) + 1):
            if at < len(able):
                own = layout.by_group[able[at]]
                room = max(MOST_UNITS, _PANEL_GROUPS * len(own) // np.count_nonzero(layout.counts(own)))
            if at > start and (at == len(able) or atoms + len(own) > room):
                trials.append(Trial(layout, layout.pooled(able[:start]), able[start:at]))
                start, atoms = at, 0
            atoms += counts[able[at]] if at < len(able) else 0
        tests = [[trial] for trial in trials if trial.smallest_pvalue <= self._alpha and trial.fewest_units > 1]
        if not tests:
            cannot_tell(f"The groups have too few {self._noun} to reach alpha={self._alpha:g}. Use more.")
            return _leader([], np.ones(0), []) | {"pvalue": 1.0}
        pvalues, tallies = self._run(tests, "bh")
        return _leader(tests, pvalues, tallies) | {"pvalue": float(benjamini_hochberg(pvalues).min())}

    @property
    def _noun(self) -> str:
        return _NOUNS[self._layouts[-1].permuted] + " in shared strata" * (self._data.strata is not None)

    def _run(self, tests: list[list[Trial]], correction: str) -> tuple[Floats, list[list[Tally]]]:
        level = strictest_level(correction, self._alpha, len(tests))
        if self._n_resamples is not None and 1 / (self._n_resamples + 1) > level:
            cannot_tell(
                f"With n_resamples={self._n_resamples}, no p-value can fall to {level:.3g}, as it must for "
                f"one of {len(tests):,} tests to stand out alone. Leave out n_resamples, or use at least "
                f"{np.ceil(1 / level) - 1:.0f} resamples."
            )
        self._tried += [trial for trials in tests for trial in trials]
        return self._tester.run(tests, GROUP_CORRECTIONS[correction], level)

    def _screen(
        self, contrasts: Sequence[tuple[list[int], list[int]]], least_pvalue: float
    ) -> tuple[tuple[GroupFinding, ...], dict[str, Any]]:
        """Test each of some groups against some others pooled. Return the findings, and the leading test."""
        has_control, names = len(contrasts) == 1, self._data.by.names
        tests: dict[int, list[Trial]] = {}
        findings: dict[int, GroupFinding] = {}
        for groups, pooled in contrasts:
            references = [layout.pooled(pooled) for layout in self._layouts]
            for group in groups:
                findings[group] = GroupFinding(names[group], int(self._sizes[group]))
                trials = self._trials(group, references, has_control)
                if isinstance(trials, str):
                    findings[group] = replace(findings[group], untested=trials)
                else:
                    tests[group] = trials
        listed = list(tests.values())
        pvalues, tallies = self._run(listed, self._correction) if tests else (np.ones(0), [])
        if has_control:
            self._remark_on_floor(listed)
            sums = {group: trials[0].sums for group, trials in tests.items() if trials[0].sums}
            self._distances.record(contrasts[0][1][0], sums)
        adjusted = np.maximum(GROUP_CORRECTIONS[self._correction](pvalues), least_pvalue)
        mmd2 = {g: d for groups, pooled in contrasts for g, d in self._distances.to_pooled(groups, pooled).items()}
        for group, pvalue, bound in zip(tests, pvalues.tolist(), adjusted.tolist(), strict=True):
            answer = {"mmd2": mmd2[group], "pvalue": pvalue, "adjusted_pvalue": bound}
            findings[group] = replace(findings[group], **answer, differs=bound <= self._alpha)
        return tuple(findings[group] for group in sorted(findings)), _leader(listed, pvalues, tallies)

    def _trials(self, group: int, references: list[Ints], wants_sums: bool) -> list[Trial] | str:
        """Return the group's trial in each layout, or why it cannot be tested."""
        trials = []
        for layout, reference in zip(self._layouts, references, strict=True):
            noun = _NOUNS[layout.permuted]
            if len(layout.by_group[group]) < layout.fewest:
                return f"fewer than {layout.fewest} {noun}"
            if len(reference) < layout.fewest:
                return f"fewer than {layout.fewest} {noun} to compare it with"
            trials.append(Trial(layout, reference, [group], wants_sums and not trials))
            if trials[-1].smallest_pvalue > self._alpha or trials[-1].fewest_units < 2:
                return f"too few {noun}{' in shared strata' * (self._data.strata is not None)} to reach alpha"
        return trials

    def _remark_on_floor(self, tests: list[list[Trial]]) -> None:
        floors = np.array([max(trial.smallest_pvalue for trial in trials) for trials in tests])
        if not tests:
            cannot_tell(f"No group has enough {self._noun} to be tested against the control. Use more.")
        elif floors.min() > strictest_level(self._correction, self._alpha, len(tests)):
            cannot_tell(
                f"With so few {self._noun}, no p-value can fall below {floors.min():.3g}, so no group could "
                f"stand out alone among {len(tests):,}. Use more, or test fewer groups."
            )

    def _remark_on_trials(self) -> None:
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


def _leader(tests: list[list[Trial]], pvalues: Floats, tallies: list[list[Tally]]) -> dict[str, Any]:
    """Return the attributes that describe the test with the smallest p-value."""
    if not tests:
        return {"statistic": 0.0, "null_distribution": np.zeros(0), "extra_resamples": 0}
    best = min(range(len(tests)), key=lambda at: (pvalues[at], -tests[at][0].statistic))
    trial, tally = max(zip(tests[best], tallies[best], strict=True), key=lambda pair: pair[1].pvalue)
    null = np.concatenate(trial.null)
    return {"statistic": trial.statistic, "null_distribution": null, "extra_resamples": tally.drawn - len(null)}
