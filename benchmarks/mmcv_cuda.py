"""Builds mmcv's own CUDA kernels from the source in the mmcv-lite wheel, for an honest baseline."""

from pathlib import Path

# mmcv's own bindings would need all of its operators to be compiled.
_BINDINGS = """
#include <torch/extension.h>
using at::Tensor;
Tensor ms_deform_attn_cuda_forward(
    const Tensor&, const Tensor&, const Tensor&, const Tensor&, const Tensor&, const int);
void ms_deform_attn_cuda_backward(const Tensor&, const Tensor&, const Tensor&, const Tensor&,
    const Tensor&, const Tensor&, Tensor&, Tensor&, Tensor&, const int);
void SigmoidFocalLossForwardCUDAKernelLauncher(Tensor, Tensor, Tensor, Tensor, float, float);
void SigmoidFocalLossBackwardCUDAKernelLauncher(Tensor, Tensor, Tensor, Tensor, float, float);
PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) {
  m.def("ms_deform_attn_forward", &ms_deform_attn_cuda_forward);
  m.def("ms_deform_attn_backward", &ms_deform_attn_cuda_backward);
  m.def("sigmoid_focal_loss_forward", &SigmoidFocalLossForwardCUDAKernelLauncher);
  m.def("sigmoid_focal_loss_backward", &SigmoidFocalLossBackwardCUDAKernelLauncher);
}
"""


def use_mmcvs_kernels(folder: Path) -> None:
    """Needs nvcc and ninja. Without this, a stock model on CUDA would run on our kernel."""
    import mmcv
    import mmcv._ext as extension
    from torch.utils.cpp_extension import load

    from mmhand.compat import repairs_in_force

    if "mmcv._ext" not in repairs_in_force:
        return  # a compiled mmcv
    source = Path(mmcv.__file__).parent / "ops" / "csrc"
    bindings = folder / "bindings.cpp"
    if not bindings.exists():
        bindings.write_text(_BINDINGS)
    kernels = [
        source / "pytorch" / "cuda" / f"{name}_cuda.cu" for name in ("ms_deform_attn", "focal_loss")
    ]
    includes = [str(source / "common"), str(source / "common" / "cuda")]
    built = load("mmcv_baseline", [str(bindings), *map(str, kernels)], extra_include_paths=includes)
    for name in dir(built):
        if name.endswith(("_forward", "_backward")):
            # mmcv passes its last arguments by name, in the order of the kernel's own.
            function = getattr(built, name)
            setattr(extension, name, lambda *a, _call=function, **k: _call(*a, *k.values()))
