import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from mmhand.ops.recolour import recolour

shifts = st.integers(-25, 25)


@pytest.mark.parametrize(
    ("device", "dtype"),
    [
        ("cpu", torch.float32),
        ("cpu", torch.float64),  # the GPU's path
        pytest.param("cuda", torch.float32, marks=pytest.mark.gpu),
    ],
)
@given(down=shifts, right=shifts)
def test_each_kernel_gives_the_formula(device, dtype, down, right):
    generator = torch.Generator().manual_seed(0)
    clip = torch.randint(256, (2, 11, 42, 3), dtype=torch.uint8, generator=generator)[:, :, ::2]
    numbers = torch.randn(3, 6, generator=generator, dtype=torch.float64)
    coloured = torch.einsum("cd,thwd->thwc", numbers[:, :3], clip.double()) + numbers[:, 3]
    padded = torch.nn.functional.pad(
        coloured.clamp(0, 255) * numbers[:, 4] + numbers[:, 5], (0, 0, *[25] * 4)
    )
    expected = padded.roll((down, right), (1, 2))[:, 25:-25, 25:-25]
    out = torch.full(clip.shape, torch.nan, dtype=dtype, device=device)
    recolour(clip.to(device), out, numbers.to(out), (down, right))
    torch.testing.assert_close(out.cpu().double(), expected, atol=1e-3, rtol=0)
