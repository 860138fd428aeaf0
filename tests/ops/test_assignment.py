import itertools

import pytest
import torch

from mmhand.ops.assignment import assign
from tests.helpers import ROOT, run_python


def contested_costs(counts, queries, layers=3):
    """All boxes want the same few queries, so earlier matches must be undone."""
    generator = torch.Generator().manual_seed(queries)
    costs = torch.rand(sum(counts), layers, queries, generator=generator)
    costs += 2 * torch.rand(layers, queries, generator=generator)
    return costs, torch.tensor([0, *itertools.accumulate(counts)])


def assert_agrees_with_scipy(kernel, cases):
    for counts, queries in cases:
        costs, bounds = contested_costs(counts, queries)
        assert kernel(costs, bounds).cpu().equal(assign(costs, bounds, False))
    tied = kernel(torch.zeros(4, 1, 5), torch.tensor([0, 4]))
    assert sorted(tied[0].tolist()) == [0, 1, 2, 3]


@pytest.mark.parametrize(("boxes", "queries"), [(3, 5), (5, 3)])
def test_the_hosts_matching_is_the_cheapest_of_all(boxes, queries):
    costs, bounds = contested_costs([boxes], queries, layers=1)
    options = itertools.permutations([*range(queries), *[-1] * (boxes - queries)], boxes)
    best = min(options, key=lambda each: sum(costs[b, 0, q] for b, q in enumerate(each) if q >= 0))
    assert assign(costs, bounds, False).tolist() == [list(best)]


def test_the_triton_kernel_agrees_with_scipy_in_the_interpreter():
    pytest.importorskip("triton")
    code = """
from mmhand.ops.assignment_triton import assign
from tests.ops.test_assignment import assert_agrees_with_scipy
assert_agrees_with_scipy(assign, [((6, 0, 2), 900), ((9,), 9), ((0, 0), 4)])
"""
    run_python("-c", code, cwd=ROOT, TRITON_INTERPRET="1")


@pytest.mark.gpu
def test_the_triton_kernel_agrees_with_scipy():
    cases = [((6, 0, 2), 900), ((100, 1), 900), ((20, 20), 20), ((1,), 1), ((0, 0), 4)]
    assert_agrees_with_scipy(lambda costs, bounds: assign(costs.cuda(), bounds.cuda(), True), cases)


@pytest.mark.parametrize("capability", [86, 90])
def test_the_triton_kernel_compiles(capability):
    triton = pytest.importorskip("triton")
    from triton.backends.compiler import GPUTarget

    from mmhand.ops.assignment_triton import assign_kernel

    kinds = "*fp32", "*i64", "*i64", "i32", "i32", "i32", "constexpr"
    signature = dict(zip(assign_kernel.arg_names, kinds))
    source = triton.compiler.ASTSource(assign_kernel, signature, {"BLOCK": 1024})
    assert triton.compile(source, target=GPUTarget("cuda", capability, 32)).asm["cubin"]
