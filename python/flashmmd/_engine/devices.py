"""Chooses the device for a call."""

from .. import _gpu
from .._bank import Bank
from .._checks import warn
from .._input import Samples
from .._kernels import DISTANCES, Measure
from . import costs
from .backend import Backend
from .cpu import CpuBackend
from .runtime import Runtime

# Below this many core-seconds, starting CUDA would cost more than it saves on a typical CPU. The real thread
# count is left out, as the result must not depend on it.
_LEAST_SECONDS_FOR_GPU = 4.0


def _is_worth_a_gpu(samples: Samples, bank: Bank, labellings: int, engine: str, is_test: bool) -> bool:
    measures = [kernel._measure for kernel in bank.templates]
    if Measure.MATRIX in measures:  # sending the matrix would take as long as using it
        return False
    if engine == "auto":
        swept, seconds = costs.auto_plan(samples.rows, samples.columns, bank, labellings, is_test)
        if len(swept) == len(measures):  # however long that takes, a GPU would visit every pair
            return False
    else:
        seconds = costs.distance_seconds(samples.rows, samples.columns, bank, labellings)[1]
    if products := sum(measure not in DISTANCES for measure in measures):
        seconds += costs.gram_seconds(samples.rows, samples.columns, products, labellings)
    return seconds >= _LEAST_SECONDS_FOR_GPU


def _cuda_backend(runtime: Runtime, device: int) -> Backend:
    from .cuda.backend import CudaBackend
    from .cuda.self_check import require_agreement

    runner = _gpu.open_runner(device, runtime.progress.report)
    require_agreement(device)
    return CudaBackend(runtime, runner)


def _cluster_backend(runtime: Runtime) -> Backend:
    from .cluster.backend import ClusterBackend

    assert runtime.workers is not None
    if not runtime.device.startswith("cuda"):
        return ClusterBackend(runtime, runtime.workers)
    from .cluster.gpu_backend import GpuClusterBackend

    _gpu.require_module()
    index = runtime.device.partition(":")[2]
    return GpuClusterBackend(runtime, runtime.workers, int(index) if index else None)


def choose_backend(runtime: Runtime, samples: Samples, bank: Bank, labellings: int, is_test: bool) -> Backend:
    if (own := bank.own_kernels) and runtime.device.startswith("cuda"):
        raise ValueError(f"{own[0]} is Python code, which cannot run in the CUDA engine. Leave out device.")
    if runtime.workers is not None:
        return _cluster_backend(runtime)
    if runtime.device.startswith("cuda"):
        index = runtime.device.partition(":")[2]
        if index and samples.device not in (None, int(index)):
            raise ValueError(
                f"The arrays are on cuda:{samples.device}, but device={runtime.device!r}. Move them, or "
                "leave device out."
            )
        return _cuda_backend(runtime, int(index or samples.device or 0))

    may_choose = runtime.device == "auto" and runtime.engine != "count" and not own
    if may_choose and (
        samples.device is not None
        or (_is_worth_a_gpu(samples, bank, labellings, runtime.engine, is_test) and _gpu.availability()[0])
    ):
        try:
            return _cuda_backend(runtime, samples.device or 0)
        except RuntimeError as error:
            warn(f"Using the CPU. {error}")
    return CpuBackend(runtime)
