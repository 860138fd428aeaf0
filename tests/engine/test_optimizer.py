import pytest
import torch
from mmengine.optim import build_optim_wrapper
from torch import nn

from mmhand.acceleration.transfers import DelayedResult


def stepped(**options):
    torch.manual_seed(0)
    model = nn.ModuleDict({"backbone": nn.Conv2d(3, 4, 3), "head": nn.Conv2d(4, 2, 3)})
    model.to(memory_format=torch.channels_last)
    rates = {"custom_keys": {"backbone": {"lr_mult": 0.1}}}
    wrapper = build_optim_wrapper(
        model, dict(optimizer={"type": "AdamW", "lr": 0.1}, paramwise_cfg=rates, **options)
    )
    for _ in range(3):
        wrapper.update_params(
            model["head"](model["backbone"](torch.randn(2, 3, 8, 8))).square().mean()
        )
    return model.state_dict(), wrapper.optimizer.param_groups


def test_merged_fused_groups_take_the_stock_steps():
    (ours, merged), (stock, apart) = (
        stepped(constructor="mmhand.MergedGroupsConstructor"),
        stepped(),
    )
    assert (len(merged), len(apart), merged[0]["fused"]) == (2, 4, True)
    torch.testing.assert_close(ours, stock)


@pytest.mark.gpu
def test_a_late_call_gives_the_value_before():
    late = DelayedResult(lambda number: torch.tensor(number, device="cuda"))
    assert [late(number) for number in (1.0, 2.0, 3.0)] == [None, 1.0, 2.0]
