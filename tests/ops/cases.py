import torch
from mmcv.ops.multi_scale_deform_attn import multi_scale_deformable_attn_pytorch

TOLERANCES = {torch.float32: 2e-5, torch.float16: 2e-3, torch.bfloat16: 1.6e-2}


def make_inputs(dim, dtype, queries=19, device="cpu"):
    """Two images and three maps, with a third of the points off the edge and some far off."""
    generator = torch.Generator().manual_seed(dim)
    shapes, starts = torch.tensor([[5, 7], [3, 2], [1, 1]]), torch.tensor([0, 35, 41])
    value = torch.randn(2, 42, 3, dim, generator=generator).to(dtype)
    locations = torch.rand(2, queries, 3, 3, 2, 2, generator=generator) * 1.5 - 0.25
    locations[:, 0] *= 1e6
    weights = torch.rand(2, queries, 3, 3, 2, generator=generator)
    grad = torch.randn(2, queries, 3 * dim, generator=generator).to(dtype)
    return [tensor.to(device) for tensor in (value, shapes, starts, locations, weights, grad)]


def assert_matches_fp64(results, inputs):
    """`results` is the output and the gradients of value, locations and weights."""
    value, shapes, _, locations, weights, grad = (tensor.cpu() for tensor in inputs)
    leaves = [tensor.detach().double().requires_grad_() for tensor in (value, locations, weights)]
    out = multi_scale_deformable_attn_pytorch(leaves[0], shapes, *leaves[1:])
    for ours, exact in zip(
        results, (out, *torch.autograd.grad(out, leaves, grad.double())), strict=True
    ):
        error = (ours.cpu().double().view(exact.shape) - exact).abs().max() / exact.abs().max()
        # Only the output and the values' gradient are ever rounded to the values' type.
        assert error < TOLERANCES[ours.dtype]
