// mmcv's own bindings would need all of its operators to be compiled.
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
