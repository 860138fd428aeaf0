"""A model as ONNX, with its classes and preprocessing recorded in the file."""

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
from mmhand.apis.onnx_files import FEATURES, FORMAT_VERSION, METADATA_KEY, open_session
from mmhand.errors import InputError
from mmhand.files import PathLike
from mmhand.outputs import Outputs

_log = logging.getLogger(__name__)
_OPSET = 18
_TOLERANCE = 2e-3
_LEAST_TRACED_PX = 300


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

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model

    def forward(self, image: Tensor) -> tuple[Tensor, Tensor]:
        preprocessor = self.model.data_preprocessor
        wants_rgb = getattr(preprocessor, "swaps_channels", preprocessor._channel_conversion)
        image = image.float() if wants_rgb else image.float().flip(-1)
        inputs = (image.permute(0, 3, 1, 2) - preprocessor.mean) / preprocessor.std
        scores, corners = self.model.traceable_candidates(inputs)
        return corners, scores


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
    from mmhand.detection import MGHAD, DenseRegionDetector

    if not isinstance(loaded.model, MGHAD | DenseRegionDetector):
        raise InputError(
            f"{loaded.path}: only mmhand's detectors are exported; MMDeploy has mmdet's own models"
        )
    frame = _blotches(_frame_size(loaded))[0].numpy()
    packed = loaded.packed_frame(frame)
    tested = tuple(packed["inputs"].shape[:0:-1])
    whole = np.multiply(frame.shape[1::-1], packed["data_samples"].get("scale_factor") or 1)
    only_resized = np.allclose(whole, tested, atol=1)
    width, height = size or tested
    if (width, height) != tested:
        sizes = width, height, *tested
        _log.warning("%s: exported at %dx%d as asked, and not at %dx%d", loaded.path, *sizes)

    # A graph for any size is checked at another than it was traced at. Tracing takes a side of one
    # cell for fixed, so there even the coarsest map has several.
    traced = size or (max(width, _LEAST_TRACED_PX) + 37, max(height, _LEAST_TRACED_PX))
    sizes_drawn = iter([traced, (width, height)])

    def draw() -> dict[str, Tensor]:
        return {"image": _blotches(next(sizes_drawn))}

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
        "max_detections": loaded.model.max_per_img,
    }
    any_size = ({1: torch.export.Dim.DYNAMIC, 2: torch.export.Dim.DYNAMIC},)
    return _Export(
        _Detector(loaded.model),
        draw,
        ["boxes", "scores"],
        preprocessing,
        difference,
        None if size else any_size,
    )


def _largest_difference(first: Sequence[np.ndarray], second: Sequence[np.ndarray]) -> float:
    return float(np.abs(first[0] - second[0]).max())


class _Recognizer(nn.Module):
    """One clip, padded to the model's length, to (1, classes) probabilities, and its frames' features."""

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model

    def forward(
        self, frames: Tensor, real: Tensor, motion_buffers: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        encode = (
            self.model.image_features if self.model.takes == "images" else self.model.frame_features
        )
        features = encode(frames)
        logits = self.model.encode_clips(features[None], real[None], motion_buffers)["logits"]
        return logits.softmax(1), features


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
        ["scores", FEATURES],
        preprocessing,
        _largest_difference,
    )


class _Tracks(nn.Module):
    """(frames, 2 hands, channels) to a timeline's `frame_answers`, or a gesture's (1, classes)."""

    def __init__(self, model: Any, labels_frames: bool) -> None:
        super().__init__()
        self.model, self.labels_frames = model, labels_frames
        model.skips_absent_hands = False
        if labels_frames:  # ONNX cannot invert a matrix
            inverse = model.familiarity.inverse_covariance()
            model.familiarity.inverse_covariance = lambda: inverse

    def forward(self, tracks: Tensor) -> Tensor | tuple[Tensor, ...]:
        if not self.labels_frames:
            return self.model.logits(tracks.permute(1, 2, 0)[None]).softmax(1)
        reach = self.model.backbone.reach  # past its ends, a recording stands still
        before, after = (end.expand(reach, -1, -1) for end in (tracks[:1], tracks[-1:]))
        answers = self.model.frame_answers(torch.cat([before, tracks, after]))
        return tuple(each[reach:-reach] for each in answers)


def _from_tracks(loaded: LoadedModel) -> _Export:
    from mmhand.motion.hand_tracks import CHANNELS, IN_VIEW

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
        "tracks": "what `pipeline` makes; the motion is mmhand.motion.hand_tracks.hand_tracks",
        "size": None,
        "clip_length": length,
        "frame_rate": steps[0].frame_rate,
    }
    if loaded.labels_frames:
        preprocessing["timelines"] = ["left", "right"] if model.per_hand else ["either"]
        preprocessing |= {k: v for k, v in vars(model.labeller()).items() if k != "classes"}
    return _Export(
        _Tracks(model, loaded.labels_frames),
        draw,
        ["scores", *["strangeness"] * loaded.labels_frames],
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

    `size` is a detector's width and height; by default it takes any. Returns the input's size if
    that is fixed, and the difference, in scores and in shares of the longer side.
    """
    if torch.__version__ < "2.9":  # before that, its default exporter lacks some of our operators
        raise InputError(f"exporting needs torch 2.9 or later, and this is {torch.__version__}")
    with Outputs(out.parent, inputs=[checkpoint, config], overwrite=overwrite) as outputs:
        outputs.check(out)
        loaded = load_model(checkpoint, config, device="cpu", precision="fp32")
        if size and (loaded.scope != "mmdet" or min(size) < 1):
            raise InputError("--size is a detector's width and height, in pixels")
        if getattr(loaded.model, "takes", None) == "tracks":
            export = _from_tracks(loaded)
        else:
            export = _detector(loaded, size) if loaded.scope == "mmdet" else _recognizer(loaded)
        with outputs.file(out) as partial:
            fixed_size = None if export.dynamic_shapes else export.preprocessing["size"]
            return fixed_size, _write(loaded, export, partial)


@torch.no_grad()
def _write(loaded: LoadedModel, export: _Export, partial: Path) -> float:
    import onnx

    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        traced, checked = export.draw(), export.draw()
    expected = export.module.eval()(*checked.values())
    expected = [each.numpy() for each in (expected if isinstance(expected, tuple) else [expected])]

    description = {
        "format_version": FORMAT_VERSION,
        "classes": loaded.classes,
        "opposites": loaded.labels.get("opposites", []),
        "training_clips": {k: v for k, v in loaded.labels.items() if k == "clip_duration_s"},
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
        if FEATURES in export.outputs:  # it was one only to get its name
            graph.graph.value_info.append(graph.graph.output.pop())
        onnx.helper.set_model_props(graph, {METADATA_KEY: json.dumps(description)})
        onnx.save(graph, partial)
        session = open_session(partial.read_bytes(), "cpu")
        actual = session.run(None, {name: tensor.numpy() for name, tensor in checked.items()})
        difference = export.difference(expected, actual)
        if not difference <= _TOLERANCE:
            raise InputError(
                f"{loaded.path}: as ONNX it differs from PyTorch by {difference:.2g}, so it was not written"
            )
    return difference
