"""A model as ONNX, with its classes and preprocessing recorded in the file."""

import functools
import json
import logging
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from mmhand.apis.loading import LoadedModel, load_model
from mmhand.errors import InputError
from mmhand.files import PathLike
from mmhand.outputs import Outputs

FORMAT_VERSION = 1

_log = logging.getLogger(__name__)
_OPSET = 18
_TOLERANCE = 2e-3


class _Export(NamedTuple):
    """`draw` makes inputs of the right shapes; `difference` compares two lists of outputs."""

    module: nn.Module
    draw: Callable[[], dict[str, Tensor]]
    outputs: list[str]
    preprocessing: dict[str, Any]
    difference: Callable[[Sequence[np.ndarray], Sequence[np.ndarray]], float]
    dynamic_shapes: Any = None


class _Detector(nn.Module):
    """(1, height, width, 3) uint8 RGB to each query's box (1, N, 4) and scores (1, N, classes)."""

    def __init__(self, model: Any, size: tuple[int, int]) -> None:
        from mmdet.structures import DetDataSample

        super().__init__()
        self.model, self.size = model, size
        self.samples = [
            DetDataSample(metainfo={"img_shape": size[::-1], "batch_input_shape": size[::-1]})
        ]

    def forward(self, image: Tensor) -> tuple[Tensor, Tensor]:
        preprocessor = self.model.data_preprocessor
        wants_rgb = getattr(preprocessor, "swaps_channels", preprocessor._channel_conversion)
        image = image.float() if wants_rgb else image.float().flip(-1)
        inputs = (image.permute(0, 3, 1, 2) - preprocessor.mean) / preprocessor.std
        logits, boxes = self.model._forward(inputs, self.samples)
        centres, sides = (boxes[-1] * boxes.new_tensor(self.size * 2)).chunk(2, -1)
        return torch.cat([centres - sides / 2, centres + sides / 2], -1), logits[-1].sigmoid()


def _blotches(size: Sequence[int]) -> Tensor:
    """(1, height, width, 3) uint8, and smooth: in pure noise, many tokens would tie for a query."""
    picture = nn.functional.interpolate(torch.rand(1, 3, 6, 8) * 255, size[::-1], mode="bilinear")
    return picture.permute(0, 2, 3, 1).to(torch.uint8).contiguous()


def _settings(loaded: LoadedModel, kind: str) -> dict[str, Any] | None:
    """Those of the test pipeline's step of that type, for the metadata."""
    steps = [step for step in loaded.steps if step["type"] == kind]
    return {k: v for k, v in steps[0].items() if k not in ("type", "_scope_")} if steps else None


def _frame_size(loaded: LoadedModel) -> list[int]:
    """That of the training frames. An older checkpoint's is the shape that its pipeline fits."""
    scale = (_settings(loaded, "Resize") or {}).get("scale")
    fitted = sorted(scale, reverse=True) if isinstance(scale, list | tuple) else [1920, 1080]
    return list(loaded.labels.get("frame_size") or fitted)


def _detector(loaded: LoadedModel, size: Sequence[int] | None) -> _Export:
    from mmhand.apis.detection_inferencer import DetectionInferencer
    from mmhand.detection import MGHAD, DenseRegionDetector

    if not isinstance(loaded.model, MGHAD | DenseRegionDetector):
        raise InputError(
            f"{loaded.path}: only mmhand's detectors are exported; MMDeploy has mmdet's own models"
        )
    frame = _blotches(_frame_size(loaded))[0].numpy()
    packed = DetectionInferencer(weights=loaded).packed(frame)
    tested = tuple(packed["inputs"].shape[:0:-1])
    whole = np.multiply(frame.shape[1::-1], packed["data_samples"].get("scale_factor") or 1)
    only_resized = np.allclose(whole, tested, atol=1)
    width, height = size or tested
    if (width, height) != tested:
        sizes = width, height, *tested
        _log.warning("%s: exported at %dx%d as asked, and not at %dx%d", loaded.path, *sizes)

    def draw() -> dict[str, Tensor]:
        return {"image": _blotches([width, height])}

    def difference(first: Sequence[np.ndarray], second: Sequence[np.ndarray]) -> float:
        """Tokens that all but tie may swap queries, so the few worst queries are set aside."""
        boxes, scores = (np.abs(a - b).max(-1) for a, b in zip(first, second))
        return float(np.quantile(np.maximum(boxes / max(width, height), scores), 0.9))

    made = "resized to" if only_resized else "as `pipeline` makes it, of"
    preprocessing = {
        "image": f"uint8 RGB, {made} {width}x{height}; normalisation is inside the graph",
        "size": [width, height],
        "training_resize": _settings(loaded, "Resize"),
        "frame_size": _frame_size(loaded),
    }
    return _Export(
        _Detector(loaded.model, (width, height)),
        draw,
        ["boxes", "scores"],
        preprocessing,
        difference,
    )


def _use_plain_attention(export: _Export, inputs: dict[str, Tensor]) -> None:
    """ONNX has no deformable attention, but has the `grid_sample` that mmcv builds it from."""
    from mmcv.ops.multi_scale_deform_attn import multi_scale_deformable_attn_pytorch

    from mmhand.detection.attention import FusedDeformableAttention

    def sample(sizes: list[list[int]], value: Tensor, *others: Tensor) -> Tensor:
        return multi_scale_deformable_attn_pytorch(value, sizes, *others[2:])

    model: Any = export.module.model
    sizes = [
        list(level.shape[2:])
        for level in model.extract_feat(inputs["image"].permute(0, 3, 1, 2).float())
    ]
    for module in model.modules():
        if isinstance(module, FusedDeformableAttention):
            module.sample = functools.partial(sample, sizes)  # type: ignore[assignment]


def _largest_difference(first: Sequence[np.ndarray], second: Sequence[np.ndarray]) -> float:
    return float(np.abs(first[0] - second[0]).max())


class _Recognizer(nn.Module):
    """One clip, padded to the model's length, to (1, classes) probabilities."""

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model

    def forward(self, frames: Tensor, real: Tensor, motion_buffers: Tensor | None = None) -> Tensor:
        encode = (
            self.model.image_features if self.model.takes == "images" else self.model.frame_features
        )
        return self.model.encode_clips(encode(frames)[None], real[None], motion_buffers)[
            "logits"
        ].softmax(1)


def _recognizer(loaded: LoadedModel) -> _Export:
    from mmhand.apis.sliding import packed_example
    from mmhand.recognition import HTTRecognizer

    sampling = _settings(loaded, "mmhand.SampleClip")
    if not isinstance(loaded.model, HTTRecognizer) or sampling is None:
        raise InputError(
            f"{loaded.path}: of the recognisers, only mmhand.HTTRecognizer is exported"
        )
    # A step that does not fix the size shows itself by following the video's.
    example, other = (packed_example(loaded, size) for size in ((640, 360), (480, 480)))
    shape, sees_images = example["inputs"].shape[1:], loaded.model.takes == "images"
    if shape != other["inputs"].shape[1:]:
        raise InputError(f"{loaded.path}: its pipeline gives frames of no fixed size")
    sampler = next(step for step in loaded.pipeline.transforms if hasattr(step, "clip_length"))
    length = sampler.clip_length

    def draw() -> dict[str, Tensor]:
        inputs = {"joints": torch.randn(length, *shape)}
        if sees_images:
            inputs = {"frames": torch.randint(256, (length, *shape)).to(example["inputs"].dtype)}
        inputs["real"] = torch.arange(length) <= torch.randint(length, ())
        if loaded.model.with_neck:
            buffers = example["data_samples"].motion_buffers[:1]
            inputs["motion_buffers"] = torch.randn_like(buffers).cumsum(-1) / 10
        return inputs

    preprocessing = {
        "frames": "uint8 RGB; normalisation is inside the graph" if sees_images else None,
        "joints": None if sees_images else "mmhand.motion.features.joint_features",
        "real": "False on padding",
        "size": [shape[1], shape[0]] if sees_images else None,
        "clip_length": length,
        "frame_rate": sampler.frame_rate,
        "motion_priors": _settings(loaded, "mmhand.MotionPriors"),
    }
    return _Export(
        _Recognizer(loaded.model),
        draw,
        ["scores"],
        preprocessing,
        _largest_difference,
    )


class _Tracks(nn.Module):
    """(frames, 2 hands, channels) to a timeline's (frames, timelines, classes) probabilities, or
    a gesture's (1, classes).
    """

    def __init__(self, model: Any, labels_frames: bool) -> None:
        super().__init__()
        self.model, self.labels_frames = model, labels_frames
        model.skips_absent_hands = False

    def forward(self, tracks: Tensor) -> Tensor:
        batch = tracks.permute(1, 2, 0)[None]
        if not self.labels_frames:
            return self.model.logits(batch).softmax(1)
        reach = self.model.backbone.reach  # past its ends, a recording stands still
        padded = torch.cat(
            [
                batch[..., :1].expand(-1, -1, -1, reach),
                batch,
                batch[..., -1:].expand(-1, -1, -1, reach),
            ],
            3,
        )
        return self.model.scores(padded)[0, :, reach:-reach].transpose(0, 1)


def _from_tracks(loaded: LoadedModel) -> _Export:
    from mmhand.timeline.hand_tracks import CHANNELS, IN_VIEW

    model, steps = loaded.model, loaded.pipeline.transforms
    length = next((step.frames for step in steps if hasattr(step, "frames")), None)

    def draw() -> dict[str, Tensor]:
        frames = length or int(torch.randint(100, 200, ()))
        channels = CHANNELS + model.backbone.appearance_dims
        tracks = torch.randn(2, channels) / 2 + torch.randn(frames, 2, channels).cumsum(0) / 50
        tracks[..., IN_VIEW] = torch.rand(frames, 2) < 0.9
        tracks[: frames // 4, 0] = 0  # as for a hand that was never seen
        return {"tracks": tracks}

    preprocessing = {
        "tracks": "what `pipeline` makes; the motion is mmhand.timeline.hand_tracks.hand_tracks",
        "size": None,
        "clip_length": length,
        "frame_rate": steps[0].frame_rate,
    }
    if loaded.labels_frames:
        preprocessing["timelines"] = ["left", "right"] if model.per_hand else ["either"]
        preprocessing["change_costs"] = model.change_costs().round(4).tolist()
    return _Export(
        _Tracks(model, loaded.labels_frames),
        draw,
        ["scores"],
        preprocessing,
        _largest_difference,
        None if length else ({0: torch.export.Dim.DYNAMIC},),
    )


def export_onnx(
    checkpoint: PathLike,
    out: Path,
    *,
    config: PathLike | None = None,
    size: Sequence[int] | None = None,
    overwrite: bool = False,
) -> tuple[list[int] | None, float]:
    """Write `out` if ONNX Runtime agrees with PyTorch on an input other than the traced one.

    `size` is a detector's width and height; by default, what its pipeline makes of a training
    frame. Returns the input's size, and the difference, in scores and in shares of its longer side.
    """
    if torch.__version__ < "2.9":  # before that, its default exporter lacks some of our operators
        raise InputError(f"exporting needs torch 2.9 or later, and this is {torch.__version__}")
    with Outputs(out.parent, inputs=[checkpoint, config], overwrite=overwrite) as outputs:
        outputs.check(out)
        loaded = load_model(checkpoint, *filter(None, [config]), device="cpu", precision="fp32")
        if size and (loaded.scope != "mmdet" or min(size) < 1):
            raise InputError("--size is a detector's width and height, in pixels")
        if getattr(loaded.model, "takes", None) == "tracks":
            export = _from_tracks(loaded)
        else:
            export = _detector(loaded, size) if loaded.scope == "mmdet" else _recognizer(loaded)
        with outputs.file(out) as partial:
            return export.preprocessing["size"], _write(loaded, export, partial)


@torch.no_grad()
def _write(loaded: LoadedModel, export: _Export, partial: Path) -> float:
    import onnx
    import onnxruntime

    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        traced, checked = export.draw(), export.draw()
    expected = export.module.eval()(*checked.values())
    expected = [each.numpy() for each in (expected if isinstance(expected, tuple) else [expected])]
    if loaded.scope == "mmdet":
        _use_plain_attention(export, traced)

    description = {
        "format_version": FORMAT_VERSION,
        "classes": loaded.classes,
        "opposites": loaded.labels.get("opposites", []),
        "preprocessing": {**export.preprocessing, "pipeline": loaded.steps},
    }
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        torch.onnx.export(
            export.module,
            tuple(traced.values()),
            str(partial),
            verbose=False,
            opset_version=_OPSET,
            external_data=False,
            input_names=list(traced),
            output_names=export.outputs,
            dynamic_shapes=export.dynamic_shapes,
        )
        graph = onnx.load(partial)
        for node in graph.graph.node:
            # The exporter notes each node's source line, with this machine's paths.
            del node.metadata_props[:]
        onnx.helper.set_model_props(graph, {"mmhand": json.dumps(description)})
        onnx.save(graph, partial)
        session = onnxruntime.InferenceSession(str(partial), providers=["CPUExecutionProvider"])
        actual = session.run(None, {name: tensor.numpy() for name, tensor in checked.items()})
        difference = export.difference(expected, actual)
        if not difference <= _TOLERANCE:
            raise InputError(
                f"{loaded.path}: as ONNX it differs from PyTorch by {difference:.2g}, so it was not written"
            )
    return difference
