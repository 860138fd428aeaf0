"""A clip's colour change and normalisation in one pass, with a kernel for each device."""

import numba
import numpy as np
import torch
from torch import Tensor


@numba.njit(cache=True, fastmath=True, nogil=True)
def _recolour_rows(
    rows: np.ndarray, out: np.ndarray, first: int, to: int, width: int, numbers: np.ndarray
) -> None:
    """`numbers` has a row for each channel: three weights, offset, scale and shift."""
    rr, rg, rb, r_offset, r_scale, r_shift = numbers[0]
    gr, gg, gb, g_offset, g_scale, g_shift = numbers[1]
    br, bg, bb, b_offset, b_scale, b_shift = numbers[2]
    low, high = np.float32(0), np.float32(255)
    for y in range(len(rows)):
        row, into = rows[y, 3 * first :], out[y, 3 * to :]
        for x in range(width):
            r, g, b = np.float32(row[3 * x]), np.float32(row[3 * x + 1]), np.float32(row[3 * x + 2])
            red = min(max(rr * r + rg * g + rb * b + r_offset, low), high)
            green = min(max(gr * r + gg * g + gb * b + g_offset, low), high)
            blue = min(max(br * r + bg * g + bb * b + b_offset, low), high)
            into[3 * x] = red * r_scale + r_shift
            into[3 * x + 1] = green * g_scale + g_shift
            into[3 * x + 2] = blue * b_scale + b_shift


def _overlap(size: int, by: int) -> tuple[slice, slice]:
    """The part of an axis that stays in view, and where it lands."""
    by = min(max(by, -size), size)
    return slice(max(-by, 0), size - max(by, 0)), slice(max(by, 0), size + min(by, 0))


def recolour(clip: Tensor, out: Tensor, numbers: Tensor, shift_px: tuple[int, int]) -> None:
    """Write ``clamp(weights @ rgb + offset, 0, 255) * scale + shift``, moved down and right.

    Args:
        clip: (frames, height, width, 3) uint8.
        out: contiguous, of the same shape. What the move uncovers becomes 0.
        numbers: (3, 6): for each channel, three weights, offset, scale and shift.
    """
    (rows, to_rows), (columns, to_columns) = map(_overlap, clip.shape[1:3], shift_px)
    out[:, : to_rows.start] = out[:, to_rows.stop :] = 0
    out[:, :, : to_columns.start] = out[:, :, to_columns.stop :] = 0
    if out.device.type == "cpu" and out.dtype == torch.float32:
        place = columns.start, to_columns.start, columns.stop - columns.start
        table = numbers.float().numpy()
        for frame, into in zip(clip.contiguous().flatten(2).numpy(), out.flatten(2).numpy()):
            _recolour_rows(frame[rows], into[to_rows], *place, table)
    else:
        weights, (offset, scale, shift) = numbers[:, :3], numbers[:, 3:].T
        coloured = (clip[:, rows, columns].to(out.dtype) @ weights.T).add_(offset).clamp_(0, 255)
        out[:, to_rows, to_columns] = torch.addcmul(shift, coloured, scale)
