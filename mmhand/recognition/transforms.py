"""Registers the clip pipeline's steps, and adds those that make tensors."""

import numpy as np
import torch
from mmaction.structures import ActionDataSample
from mmcv.transforms import BaseTransform

from mmhand.pipelines import clip_steps
from mmhand.pipelines.clip_steps import (
    DecodeClip,
    LoadJoints,
    LoadSkeletons,
    OpenClip,
    SampleClip,
    TimeReversal,
)
from mmhand.pipelines.step import Results
from mmhand.registry import TRANSFORMS

for _step in (OpenClip, SampleClip, TimeReversal, DecodeClip, LoadJoints, LoadSkeletons):
    TRANSFORMS.register_module(module=_step)


@TRANSFORMS.register_module()
class MotionPriors(clip_steps.MotionPriors):
    """Its ``motion_buffers`` are a tensor, which mmaction2's own packing passes on as it is."""

    def transform(self, results: Results) -> Results:
        results = super().transform(results)
        return {**results, "motion_buffers": torch.from_numpy(results["motion_buffers"])}


@TRANSFORMS.register_module()
class PackClipInputs(BaseTransform):
    """Packs uint8 frames or joints, and each frame's targets, for `HTTRecognizer`."""

    def transform(self, results: Results) -> Results:
        sample = ActionDataSample()
        for key in ("clip", "clip_name", "clip_lengths", "frame_inds"):
            sample.set_field(results[key], key, field_type="metainfo")  # with no deep copy
        sample.set_gt_label(results["label"])
        times = results["timestamps_s"][results["frame_inds"]]
        hand_types = np.full(len(times), -1)
        for start_s, end_s, type_id in results["hand_types"]:
            hand_types[(times > start_s - 1e-3) & (times < end_s - 1e-3)] = type_id
        sample.gt_hand_types = torch.from_numpy(hand_types)
        sample.gt_objects = torch.from_numpy(np.tile(results["objects"], (len(times), 1)))
        if "motion_buffers" in results:
            sample.motion_buffers = results["motion_buffers"]
        inputs = np.asarray(results["imgs"] if "imgs" in results else results["joints"])
        return {"inputs": torch.from_numpy(inputs), "data_samples": sample}
