import pytest
import torch

from mmhand.ops import deformable_attention
from tests.helpers import ROOT, run_python
from tests.ops.cases import TOLERANCES, assert_matches_fp64, make_inputs

CUDA = pytest.param("cuda", marks=pytest.mark.gpu)


@pytest.mark.parametrize("device", ["cpu", CUDA])
@pytest.mark.parametrize("dtype", TOLERANCES, ids=str)
@pytest.mark.parametrize("dim", [1, 13, 32])
def test_matches_mmcv_in_fp64(dim, dtype, device):
    inputs = make_inputs(dim, dtype, queries=300, device=device)
    leaves = [inputs[index].requires_grad_() for index in (0, 3, 4)]
    out = deformable_attention(*inputs[:5])
    grads = torch.autograd.grad(out, leaves, inputs[5])
    assert [t.dtype for t in (out, *grads)] == [dtype, dtype, torch.float32, torch.float32]
    assert_matches_fp64((out, *grads), inputs)


def test_is_a_well_formed_torch_operator():
    inputs = make_inputs(32, torch.float32)[:5]
    for index in (0, 3, 4):
        inputs[index].requires_grad_()
    results = torch.library.opcheck(torch.ops.mmhand.deform_attn.default, tuple(inputs))
    assert set(results.values()) == {"SUCCESS"}


def test_a_nan_position_reaches_the_output_and_nothing_else():
    inputs = make_inputs(32, torch.float32)[:5]
    inputs[3][0, 4, 0, 0, 0] = torch.nan
    assert deformable_attention(*inputs).isnan().any(-1).nonzero().tolist() == [[0, 4]]


def test_refuses_maps_that_do_not_fit_the_values():
    value, *others = make_inputs(32, torch.float32)[:5]
    with pytest.raises(ValueError, match="do not fit 30 tokens"):
        deformable_attention(value[:, :30], *others)


def test_keeps_torchs_thread_count():
    code = """
import torch
from mmhand.ops import deformable_attention
from tests.ops.cases import make_inputs
for threads in (1, 2):
    torch.set_num_threads(threads)
    deformable_attention(*make_inputs(32, torch.float32)[:5])
    print(torch.get_num_threads())
"""
    assert run_python("-c", code, cwd=ROOT, OMP_NUM_THREADS="2").stdout.split() == ["1", "2"]


def test_the_triton_kernel_matches_mmcv_in_the_interpreter():
    pytest.importorskip("triton")
    code = """
import torch
from mmhand.ops import deform_attn_triton as kernels
from tests.ops.cases import *
for dim, dtype, queries in ((32, torch.float32, 37), (13, torch.float16, 5), (1, torch.bfloat16, 5)):
    inputs = make_inputs(dim, dtype, queries)
    assert_matches_fp64((kernels.forward(*inputs[:5]), *kernels.backward(*inputs)), inputs)
"""
    run_python("-c", code, cwd=ROOT, TRITON_INTERPRET="1")


@pytest.mark.parametrize("capability", [86, 90])
@pytest.mark.parametrize("backward", [False, True])
@pytest.mark.parametrize("dtype", ["fp32", "bf16", "fp16"])
def test_the_triton_kernel_compiles(capability, backward, dtype):
    triton = pytest.importorskip("triton")
    from triton.backends.compiler import GPUTarget

    from mmhand.ops.deform_attn_triton import block_sizes, deform_attn_kernel

    constants = dict(HEADS=8, DIM=32, LEVELS=4, POINTS=4, BACKWARD=backward, **block_sizes(32))
    signature = dict.fromkeys(deform_attn_kernel.arg_names, "*fp32")
    signature.update(dict.fromkeys(constants, "constexpr"), tokens="i32", queries="i32")
    signature.update(
        value_ptr=f"*{dtype}", out_ptr=f"*{dtype}", shapes_ptr="*i64", starts_ptr="*i64"
    )
    source = triton.compiler.ASTSource(deform_attn_kernel, signature, constants)
    compiled = triton.compile(source, target=GPUTarget("cuda", capability, 32))
    assert f"sm_{capability}" in compiled.asm["ptx"]
    assert compiled.asm["cubin"]
