"""Opens the backend that a plan names."""

from .. import _gpu
from .backend import Backend
from .cpu import CpuBackend
from .runtime import Runtime


def open_backend(device: str, runtime: Runtime) -> Backend:
    index = device.partition(":")[2]
    if runtime.workers is not None and device == "cpu":
        from .cluster.backend import ClusterBackend

        return ClusterBackend(runtime, runtime.workers)
    if runtime.workers is not None:
        from .cluster.gpu_backend import GpuClusterBackend

        _gpu.require_module()
        return GpuClusterBackend(runtime, runtime.workers, int(index) if index else None)
    if device == "cpu":
        return CpuBackend(runtime)
    from .cuda.backend import CudaBackend
    from .cuda.self_check import require_agreement

    runner = _gpu.open_runner(int(index), runtime.progress.report)
    require_agreement(int(index))
    return CudaBackend(runtime, runner)
