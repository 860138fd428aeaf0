"""Either model as ONNX, with its classes and preprocessing recorded in the file."""

import functools
import json
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from mmhand.apis.loading import LoadedModel, load_model, pipeline_step
from mmhand.errors import InputError
from mmhand.files import PathLike, atomic_path

FORMAT_VERSION = 1

_OPSET = 18
_TOLERANCE = 2e-3


class _Export(NamedTuple):
    """`draw` makes inputs of the right shapes; `difference` compares two lists of outputs."""

    module: nn.Module
    draw: Callable[[], dict[str, Tensor]]
    outputs: list[str]
    preprocessing: dict[str, Any]
    difference: Callable[[Sequence[np.ndarray], Sequence[np.ndarray]], float]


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


def _detector(loaded: LoadedModel, size: Sequence[int] | None) -> _Export:
    from mmdet.datasets.transforms import Resize

    from mmhand.detection import MGHAD

    resize = pipeline_step(loaded, "Resize")
    if not isinstance(loaded.model, MGHAD) or not (resize or size):
        raise InputError(
            f"{loaded.path}: only mmhand.MGHAD is exported; MMDeploy has mmdet's own models"
        )
    if size is None:
        size = Resize(**resize or {})({"img": np.zeros((1080, 1920, 3), np.uint8)})["img_shape"][
            ::-1
        ]
    width, height = size

    def draw() -> dict[str, Tensor]:
        # Smooth blotches: in pure noise, many tokens would tie for the last query.
        blotches = nn.functional.interpolate(
            torch.rand(1, 3, 6, 8) * 255, (height, width), mode="bilinear"
        )
        return {"image": blotches.permute(0, 2, 3, 1).to(torch.uint8).contiguous()}

    def difference(first: Sequence[np.ndarray], second: Sequence[np.ndarray]) -> float:
        """Tokens that all but tie may swap queries, so the few worst queries are set aside."""
        boxes, scores = (np.abs(a - b).max(-1) for a, b in zip(first, second))
        return float(np.quantile(np.maximum(boxes / max(width, height), scores), 0.9))

    preprocessing = {
        "image": f"uint8 RGB, resized to {width}x{height}; normalisation is inside the graph",
        "size": [width, height],
        "training_resize": resize,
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


class _Recognizer(nn.Module):
    """One clip, padded to the model's length, to (1, classes) probabilities."""

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model

    def forward(self, frames: Tensor, real: Tensor, motion_buffers: Tensor | None = None) -> Tensor:
        encode = self.model.image_features if frames.dim() == 4 else self.model.frame_features
        return self.model.encode_clips(encode(frames)[None], real[None], motion_buffers)[
            "logits"
        ].softmax(1)


def _recognizer(loaded: LoadedModel) -> _Export:
    from mmhand.apis.recognition_inferencer import RecognitionInferencer
    from mmhand.recognition.joint_encoder import JOINT_FEATURES

    parts = RecognitionInferencer(weights=loaded)
    length = parts.sampling.clip_length
    if parts.sees_images and not parts.size:
        raise InputError(
            f"{loaded.path}: its DecodeClip has no size, so its input has no fixed shape"
        )

    def draw() -> dict[str, Tensor]:
        inputs = {"joints": torch.randn(length, JOINT_FEATURES)}
        if parts.size:
            inputs = {
                "frames": torch.randint(256, (length, *parts.size[::-1], 3), dtype=torch.uint8)
            }
        inputs["real"] = torch.arange(length) <= torch.randint(length, ())
        if loaded.model.with_neck:
            inputs["motion_buffers"] = torch.randn(1, 2, parts.priors.length).cumsum(-1) / 10
        return inputs

    preprocessing = {
        "frames": "uint8 RGB; normalisation is inside the graph" if parts.size else None,
        "joints": None if parts.size else "mmhand.motion.features.joint_features",
        "real": "False on padding",
        "size": parts.size,
        "clip_length": length,
        "frame_rate": parts.sampling.frame_rate,
        "motion_priors": pipeline_step(loaded, "mmhand.MotionPriors"),
    }
    return _Export(
        _Recognizer(loaded.model),
        draw,
        ["scores"],
        preprocessing,
        lambda a, b: float(np.abs(a[0] - b[0]).max()),
    )


@torch.no_grad()
def export_onnx(checkpoint: PathLike, out: Path, *, size: Sequence[int] | None = None) -> float:
    """Write `out` if ONNX Runtime agrees with PyTorch on an input other than the traced one.

    `size` is a detector's width and height; by default, what its pipeline makes of a 16:9 frame.
    Returns the difference, in scores and in shares of the image's longer side.
    """
    import onnx
    import onnxruntime

    loaded = load_model(checkpoint, device="cpu", precision="fp32")
    export = _detector(loaded, size) if loaded.scope == "mmdet" else _recognizer(loaded)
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
        "preprocessing": export.preprocessing,
    }
    with atomic_path(out) as partial, warnings.catch_warnings():
        warnings.simplefilter("ignore")
        options: dict[str, Any] = {"external_data": False} if torch.__version__ >= "2.5" else {}
        options.update(input_names=list(traced), output_names=export.outputs)
        torch.onnx.export(
            export.module,
            tuple(traced.values()),
            str(partial),
            verbose=False,
            opset_version=_OPSET,
            **options,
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
                f"{checkpoint}: as ONNX it differs from PyTorch by {difference:.2g}, so it was not written"
            )
    return difference
