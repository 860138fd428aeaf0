"""Scores a recogniser as `mmhand predict` uses it: slid along whole recordings."""

from typing import Any

from mmengine import Config
from mmengine.runner import Runner

from mmhand.annotations.measured_poses import clip_poses
from mmhand.annotations.recordings import Recording, recordings_of
from mmhand.apis.loading import LoadedModel
from mmhand.engine.checkpoints import describe_model, read_checkpoint
from mmhand.engine.metrics import TabulatingMetric
from mmhand.engine.precision import bare_model, uses_bf16
from mmhand.files import PathLike
from mmhand.media.video import open_video
from mmhand.recipes.walking import LOADERS, datasets_in
from mmhand.results.segments import ACTION_SCORE


def untrimmed_recordings(cfg: Config, runner: Runner) -> list[Recording]:
    """Those of a recogniser's list of clips. There are none if each video is one clip, if only
    some clips are tested, or without the poses that `predict` needs.
    """
    configs = list(datasets_in(cfg, LOADERS[2]))
    is_one_list = [each.get("type") for each in configs] == ["mmhand.HandClipDataset"]
    if not is_one_list or configs[0].get("indices"):
        return []
    dataset = runner.test_dataloader.dataset
    annotations = getattr(dataset, "annotations", None)
    if annotations is None or not all(c.label and c.poses.exists() for c in annotations.clips):
        return []
    recordings = recordings_of(annotations)
    return recordings if len(recordings) < len(annotations.clips) else []


def score_slid(
    metric: TabulatingMetric, recordings: list[Recording], runner: Runner, checkpoint: PathLike
) -> dict[str, Any]:
    """With the model and the pipeline that `runner` has just tested."""
    from mmhand.apis.recognition_inferencer import RecognitionInferencer

    dataset, description = runner.test_dataloader.dataset, describe_model(runner.cfg)
    labels = read_checkpoint(checkpoint)["meta"]["dataset_meta"]
    # The runner's hook has set the model's precision, but only for its own forward pass.
    model = bare_model(runner).eval()
    bf16 = uses_bf16(description["precision"], next(model.parameters()).device)
    loaded = LoadedModel(
        model=model,
        scope="mmaction",
        pipeline=dataset.pipeline,
        steps=description["pipeline"],
        labels=labels,
        path=str(checkpoint),
        bf16=bf16,
        identity="",
    )
    inferencer = RecognitionInferencer(weights=loaded)
    metric.dataset_meta = dataset.metainfo
    for recording in recordings:
        clip, video = recording.whole, None
        if inferencer.loaded.sees_video:
            video = open_video(clip.video, folder_fps=clip.folder_fps)
        timeline = inferencer.windows(video, poses := clip_poses(clip)).timeline()
        segments = inferencer.segments(timeline, poses, ACTION_SCORE)
        metric.process(None, [{"recording": recording, "poses": poses, "segments": segments}])
    scores = {f"{metric.prefix}/{k}": v for k, v in metric.compute_metrics(metric.results).items()}
    runner.logger.info(
        "Slid along whole recordings: " + "  ".join(f"{k}: {v:.4f}" for k, v in scores.items())
    )
    return scores
