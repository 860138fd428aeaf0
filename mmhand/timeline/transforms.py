"""Registers the track pipeline's steps, and adds the one that makes tensors."""

import torch
from mmcv.transforms import BaseTransform
from mmengine.structures import BaseDataElement

from mmhand.pipelines.step import Results, poses_of
from mmhand.pipelines.track_steps import LoadTracks, RandomStretch, ResampleClip, Tracks
from mmhand.registry import TRANSFORMS

for _step in (LoadTracks, RandomStretch, ResampleClip):
    TRANSFORMS.register_module(module=_step)


@TRANSFORMS.register_module()
class PackTracks(BaseTransform):
    """``inputs`` is (frames, 2, channels), or a whole recording's `Tracks`."""

    def transform(self, results: Results) -> Results:
        tracks, sample = results["tracks"], BaseDataElement()
        about: Results = {
            key: results[key] for key in ("clip", "clip_name", "recording") if key in results
        }
        if is_whole := isinstance(tracks, Tracks):
            about["poses"] = poses_of(results)
        else:
            sample.gt_label = torch.as_tensor(
                results.get("frame_labels", [results.get("label", -1)])
            )
        for key, value in about.items():  # `set_metainfo` would copy them all
            sample.set_field(value, key, field_type="metainfo")
        return {"inputs": tracks if is_whole else torch.from_numpy(tracks), "data_samples": sample}
