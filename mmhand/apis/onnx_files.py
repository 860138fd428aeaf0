"""Opens mmhand's ONNX files in ONNX Runtime."""

import json
import os
from pathlib import Path
from typing import Any

from mmhand.cores import usable_cores
from mmhand.errors import InputError

FORMAT_VERSION = 1
METADATA_KEY = "mmhand"
# The tensor between a recogniser's backbone and the rest, where its graph can be cut in two.
FEATURES = "features"


def open_session(graph: bytes, device: str | None = None) -> Any:
    """From bytes, so that a graph cannot name other files to be read."""
    # Its builds report their use to their makers, unless this is set before it is imported.
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime

    kind, _, index = (device or "").partition(":")
    has_cuda = "CUDAExecutionProvider" in onnxruntime.get_available_providers()
    if kind not in ("", "cpu", *["cuda"] * has_cuda):
        raise InputError(f"cannot use the device {device!r}: this ONNX Runtime does not have it")
    on_cuda = [("CUDAExecutionProvider", {"device_id": index or "0"})]
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = usable_cores(physical=True), 4
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    providers = [*on_cuda * (has_cuda and kind != "cpu"), "CPUExecutionProvider"]
    return onnxruntime.InferenceSession(graph, options, providers)


def _implied_pipeline(settings: dict[str, Any]) -> list[dict[str, Any]]:
    """For a file that gives its steps' settings, and not the steps."""
    if "image" in settings:
        return [{"type": "Resize", **(settings["training_resize"] or {"scale": settings["size"]})}]
    size, priors = settings["size"], settings["motion_priors"]
    sampling = {key: settings[key] for key in ("clip_length", "frame_rate")}
    return [
        {"type": "mmhand.OpenClip", "source": "video" if size else "poses"},
        {"type": "mmhand.SampleClip", **sampling, "test_mode": True},
        {"type": "mmhand.DecodeClip", "size": size} if size else {"type": "mmhand.LoadJoints"},
        *([{"type": "mmhand.MotionPriors", **priors}] if priors is not None else []),
    ]


def read_description(session: Any, path: Path) -> dict[str, Any]:
    """The metadata, whose ``preprocessing`` always has a ``pipeline``."""
    text = session.get_modelmeta().custom_metadata_map.get(METADATA_KEY)
    if text is None:
        raise InputError(f"{path}: was not written by `mmhand export`, so its classes are unknown")
    description = json.loads(text)
    if (found := description["format_version"]) != FORMAT_VERSION:
        raise InputError(f"{path}: its format is {found}, and this mmhand reads {FORMAT_VERSION}")
    if "pipeline" not in (settings := description["preprocessing"]):
        settings["pipeline"] = _implied_pipeline(settings)
    return description


def split_at_features(graph: bytes, inputs: list[str]) -> tuple[bytes, bytes] | None:
    """A recogniser's backbone, which takes the first of `inputs`, and the rest of it."""
    import onnx.utils

    model = onnx.load_from_string(graph)
    if all(value.name != FEATURES for value in model.graph.value_info):
        return None
    extract = onnx.utils.Extractor(model).extract_model
    halves = extract(inputs[:1], [FEATURES]), extract([FEATURES, *inputs[1:]], ["scores"])
    return halves[0].SerializeToString(), halves[1].SerializeToString()
