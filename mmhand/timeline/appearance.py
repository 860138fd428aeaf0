"""A frozen image model's features of each hand's crop and of the frame, computed once and kept."""

import functools
import hashlib
from contextlib import suppress
from dataclasses import replace
from typing import Any, Literal

import cv2
import numpy as np
import torch

from mmhand.engine.precision import has_fast_bf16
from mmhand.errors import InputError
from mmhand.files import atomic_path, feature_folder
from mmhand.media.poses import Poses
from mmhand.media.video import Video, fitted_size, open_video
from mmhand.motion.hand_tracks import in_view
from mmhand.pipelines.step import Results, poses_of
from mmhand.pipelines.track_steps import LoadTracks, Tracks
from mmhand.registry import TRANSFORMS

# A crop is this many times the hand's usual extent, so that it takes in what the hand holds.
_CROP_EXTENTS = 2.0
_DECODED_SIDE = 960
_PATCH = 14
_PICTURES_PER_BATCH = 16


@functools.cache
def _encoder(name: str, pretrained: bool) -> Any:
    import timm

    if ":" in name or not timm.is_model(name):
        raise InputError(f"timm has no model named {name!r}")
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)  # without its weights, it is still the same model each time
        try:
            model = timm.create_model(
                name, pretrained, num_classes=0, dynamic_img_size=True, dynamic_img_pad=True
            )
        except Exception as error:  # the hub's client has errors of its own
            cause = (str(error).strip() or type(error).__name__).splitlines()[0][:200]
            raise InputError(
                f"cannot get the weights of timm/{name} ({cause}). Fetch them into Hugging Face's "
                "cache on another machine, or train timeline_pose, which needs none."
            ) from None
    return model.to("cuda" if torch.cuda.is_available() else "cpu").eval()


def hand_squares(poses: Poses, times_s: np.ndarray) -> np.ndarray:
    """(times, 2, 3): each crop's centre and side as shares of the picture's width; NaN with no hand."""
    squares = np.full((len(times_s), 2, 3), np.nan)
    for hand in (0, 1):
        seen = np.isfinite(poses.keypoints_2d[:, hand, 0, 0])
        if seen.any():
            pixels, seen_s = poses.keypoints_2d[seen, hand], poses.timestamps_s[seen]
            side = _CROP_EXTENTS * np.median(np.ptp(pixels, axis=1).max(1))
            centres = [np.interp(times_s, seen_s, axis) for axis in pixels.mean(1).T]
            shown = in_view(seen_s, times_s, 1 / poses.fps)
            squares[shown, hand] = np.transpose([*centres, np.full(len(times_s), side)])[shown]
    squares /= poses.image_size[0]
    if poses.mirrored:  # the joints are of the picture flipped back
        squares[..., 0] = 1 - squares[..., 0]
    return squares


def _crop(frame: np.ndarray, square: np.ndarray, side: int) -> np.ndarray:
    x, y, extent = square * frame.shape[1]
    extent = max(round(extent), 1)
    return cv2.resize(
        cv2.getRectSubPix(frame, (extent, extent), (x, y)),
        (side, side),
        interpolation=cv2.INTER_AREA,
    )


@TRANSFORMS.register_module()
class LoadAppearance(LoadTracks):
    """`LoadTracks`, with the features of that hand's crop and of the frame after each track.

    They are kept in `feature_folder`, under a digest of all that they come from.

    Args:
        encoder: one of timm's vision transformers. Its weights are not in the checkpoint.
        picture_rate: about how many frames a second it is shown.
        crop_side, frame_side: pixels of a crop, and of the frame's longer side.
    """

    needs = {"poses", "video"}

    def __init__(
        self,
        frame_rate: float | Literal["auto"] = "auto",
        *,
        encoder: str = "vit_small_patch14_dinov2.lvd142m",
        pretrained: bool = True,
        picture_rate: float = 5.0,
        crop_side: int = 112,
        frame_side: int = 168,
    ) -> None:
        super().__init__(frame_rate)
        self.encoder, self.pretrained = encoder, pretrained
        self.stride = max(round(self.frame_rate / picture_rate), 1)
        self.crop_side, self.frame_side = crop_side, frame_side

    @torch.inference_mode()
    def _encoded(self, pictures: list[np.ndarray]) -> np.ndarray:
        model = _encoder(self.encoder, self.pretrained)
        device = next(model.parameters()).device
        mean, std = (torch.tensor(model.pretrained_cfg[k], device=device) for k in ("mean", "std"))
        inputs = (torch.from_numpy(np.stack(pictures)).to(device) / 255 - mean) / std
        with torch.autocast(device.type, torch.bfloat16, enabled=has_fast_bf16(device)):
            return model(inputs.permute(0, 3, 1, 2)).float().cpu().numpy()

    def _computed(self, video: Video, indices: np.ndarray, squares: np.ndarray) -> np.ndarray:
        """(indices, 2, 2 * dims) float16."""
        scale = self.frame_side / max(video.size) / _PATCH
        small = [max(round(side * scale), 1) * _PATCH for side in video.size]
        frames, parts = video.frames(indices, size=fitted_size(video.size, _DECODED_SIDE)), []
        for first in range(0, len(indices), _PICTURES_PER_BATCH):
            own = squares[first : first + _PICTURES_PER_BATCH]
            batch, shown = [next(frames) for _ in own], np.isfinite(own[..., 0])
            whole = self._encoded(
                [cv2.resize(f, small, interpolation=cv2.INTER_AREA) for f in batch]
            )
            hands = np.zeros((len(own), 2, whole.shape[1]))
            if crops := [_crop(batch[i], own[i, h], self.crop_side) for i, h in np.argwhere(shown)]:
                hands[shown] = self._encoded(crops)
            parts.append(np.dstack([hands, np.stack([whole, whole], 1)]).astype(np.float16))
        return np.concatenate(parts)

    def _kept_or_computed(
        self, video: Video, indices: np.ndarray, squares: np.ndarray
    ) -> np.ndarray:
        if not video.fingerprint:  # an array, which no later run could be known by
            return self._computed(video, indices, squares)
        settings = video.fingerprint, self.encoder, self.pretrained, self.crop_side, self.frame_side
        digest = hashlib.sha256(ascii(settings).encode() + indices.tobytes() + squares.tobytes())
        path = feature_folder("appearance") / f"{digest.hexdigest()[:32]}.npy"
        with suppress(OSError, ValueError, EOFError):
            return np.load(path, allow_pickle=False)
        features = self._computed(video, indices, squares)
        with suppress(OSError):  # a home that cannot be written only costs time
            path.parent.mkdir(parents=True, exist_ok=True)
            with atomic_path(path) as partial, partial.open("wb") as file:
                np.save(file, features)
        return features

    def load(self, results: Results) -> Tracks:
        tracks, clip = super().load(results), results["clip"]
        video = results.get("video") or open_video(clip.video, folder_fps=clip.folder_fps)
        shown = np.searchsorted(video.timestamps_s, tracks.times_s[:: self.stride] + 1e-3) - 1
        indices, repeats = np.unique(shown.clip(0), return_inverse=True)
        squares = hand_squares(poses_of(results), video.timestamps_s[indices])
        features = self._kept_or_computed(video, indices, squares)[repeats].astype(np.float32)
        return replace(tracks, appearance=features, appearance_stride=self.stride)
