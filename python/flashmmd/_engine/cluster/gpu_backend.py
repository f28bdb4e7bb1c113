"""The GPUs of an executor's workers as a Backend. The calling process needs no GPU of its own."""

import functools
from dataclasses import dataclass

from ... import _cpu
from ..._base.types import Ints, KernelSpec, TermSpec, Words
from ..._kernels.built_in import Measure
from ..._units.span_labels import HeldLabels, JobLabels
from .. import costs
from ..cuda.backend import TensorCores
from ..cuda.planes import Rounding
from ..points import Points
from . import gpu_jobs, tiles
from .backend import ClusterBackend
from .workers import Job

_CORES_PER_GPU = 1000  # A GPU does the gram engine's work about as fast as this many cores.


@dataclass(frozen=True)
class GpuClusterBackend(TensorCores, ClusterBackend):
    device: int | None  # This is the same on each worker. Without it, each job picks one.
    has_tensor_cores = True  # A worker that lacks them refuses the job.
    table_speed = 100

    @property
    def name(self) -> str:
        return self.runtime.device

    def slot_histogram(self, points: Points, measure: Measure, slot_map: _cpu.SlotMap) -> tuple[Words, Words]:
        job = functools.partial(
            gpu_jobs.slot_histogram,
            device=self.device,
            rows=points.rows,
            measure=int(measure),
            slot_map=slot_map,
        )
        parts = self._parts(points.rows, costs.gram_seconds(points.rows, points.columns, 1, 0))
        pairs, low_bits = self.workers.total(
            job, parts, HeldLabels.none(points.rows), [points.panels], is_exact=True
        )
        return pairs, low_bits

    def plane_sums(
        self, points: Points, specs: list[KernelSpec], roundings: list[Rounding], labels: JobLabels
    ) -> tuple[Ints, Ints]:
        job = functools.partial(
            gpu_jobs.gram, device=self.device, rows=points.rows, specs=specs, roundings=roundings
        )
        parts = self._parts(
            points.rows, costs.gram_seconds(points.rows, points.columns, len(specs), labels.count)
        )
        both, either = self.workers.total(job, parts, labels, [points.panels], is_exact=True)
        return both, either

    def _parts(self, rows: int, seconds: float) -> list[gpu_jobs.Share]:
        jobs = tiles.job_count(seconds / _CORES_PER_GPU)
        return [(part, jobs) for part in range(jobs)]

    def _table_job(self, name: str, points: Points, terms: list[TermSpec], starts: Ints) -> Job:
        where = {"device": self.device, "rows": points.rows, "frame": points.frame}
        return functools.partial(getattr(gpu_jobs, name), terms=terms, starts=starts, **where)

    def _gram_job(self, rows: int, specs: list[KernelSpec]) -> Job:
        return functools.partial(gpu_jobs.gram, device=self.device, rows=rows, specs=specs)

    def _matrix_job(self) -> Job:
        return functools.partial(gpu_jobs.gram_of_matrix, device=self.device)
