"""The transformer that HTT runs twice: within short windows, and over a whole clip."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn


def sinusoidal_positions(length: int, dims: int, device: torch.device) -> Tensor:
    """(length, dims)."""
    rates = 10000 ** -(torch.arange(0, dims, 2, device=device) / dims)
    angles = torch.arange(length, device=device)[:, None] * rates
    return torch.stack([angles.sin(), angles.cos()], -1).flatten(1)


class _Layer(nn.Module):
    def __init__(self, dims: int, num_heads: int, ffn_dims: int) -> None:
        super().__init__()
        self.num_heads = num_heads
        self.qkv = nn.Sequential(nn.LayerNorm(dims), nn.Linear(dims, 3 * dims))
        self.out = nn.Linear(dims, dims)
        self.ffn = nn.Sequential(
            nn.LayerNorm(dims), nn.Linear(dims, ffn_dims), nn.ReLU(), nn.Linear(ffn_dims, dims)
        )

    def forward(self, tokens: Tensor, real: Tensor) -> Tensor:
        q, k, v = self.qkv(tokens).unflatten(-1, (3, self.num_heads, -1)).permute(2, 0, 3, 1, 4)
        attended = F.scaled_dot_product_attention(q, k, v, real[:, None, None])
        tokens = tokens + self.out(attended.transpose(1, 2).flatten(2))
        return tokens + self.ffn(tokens)


class TemporalEncoder(nn.Module):
    """Pre-norm layers with sinusoidal positions and no dropout."""

    def __init__(self, dims: int, num_layers: int, num_heads: int, ffn_dims: int) -> None:
        super().__init__()
        self.layers = nn.ModuleList(_Layer(dims, num_heads, ffn_dims) for _ in range(num_layers))
        self.norm = nn.LayerNorm(dims)

    def forward(self, tokens: Tensor, real: Tensor) -> Tensor:
        """`tokens` is (sequences, length, dims); `real` (sequences, length) is False on padding."""
        # A sequence of padding alone would otherwise attend to nothing, and give NaN.
        real = real | ~real.any(1, keepdim=True)
        tokens = tokens + sinusoidal_positions(tokens.shape[1], tokens.shape[2], tokens.device)
        for layer in self.layers:
            tokens = layer(tokens, real)
        return self.norm(tokens)
