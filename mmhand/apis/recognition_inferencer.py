"""A timeline model, or a recogniser that is slid along, on videos of any length."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from mmhand.apis.inferencer import Inferencer, saved_in, unique_stems
from mmhand.apis.sliding import Windows
from mmhand.apis.video_inputs import VideoOptions, estimate_poses, open_source
from mmhand.apis.whole_recordings import Timeline, WholeRecording
from mmhand.errors import InputError
from mmhand.files import PathLike, write_json
from mmhand.media.array_video import ArrayVideo
from mmhand.media.pose_sources import find_own_poses
from mmhand.media.poses import Poses, is_pose_file
from mmhand.media.video import FRAME_FOLDER_FPS, Video
from mmhand.results.result_files import rounded
from mmhand.results.segments import ACTION_SCORE, Segment, action_segments
from mmhand.results.sources import Source, find_sources

Input = PathLike | np.ndarray


class RecognitionInferencer(Inferencer):
    """Takes the argument names of mmdet's DetInferencer, and videos in place of images."""

    scope = "mmaction"

    def windows(self, video: Video | None, poses: Poses) -> Windows | WholeRecording:
        if video is None and self.loaded.sees_video:
            raise InputError(f"{self.loaded.path}: needs the video, not only its poses")
        if self.loaded.labels_frames:
            return WholeRecording(self.loaded, video, poses)
        return Windows(self.loaded, video, poses)

    def segments(self, timeline: Timeline, poses: Poses, score_threshold: float) -> list[Segment]:
        edges_s, scores, found = timeline
        if found is None:
            return list(action_segments(edges_s, scores, self.classes, poses, score_threshold))
        return [segment for segment in found if (segment.score or 0) >= score_threshold]

    def _predict(self, video: Video | None, poses: Poses, threshold: float) -> Any:
        timeline = self.windows(video, poses).timeline()
        total, segments = timeline.scores.sum(0), self.segments(timeline, poses, threshold)
        label = int(total.argmax()) if total.any() else -1
        sample = self.loaded.video_sample(total / max(total.sum(), 1e-9), label)
        sample.set_metainfo(
            {"segments": segments, "edges_s": timeline.edges_s, "scores": timeline.scores}
        )
        return sample

    def __call__(
        self,
        inputs: Input | Sequence[Input],
        *,
        pred_score_thr: float = ACTION_SCORE,
        return_datasamples: bool = True,
        print_result: bool = False,
        out_dir: PathLike = "",
        no_save_pred: bool = True,
        poses: PathLike | None = None,
        pose_model: PathLike | None = None,
        fps: float = FRAME_FOLDER_FPS,
        mirrored: bool = False,
    ) -> dict[str, list[Any]]:
        """`inputs` is a video, a pose file, a folder, an array or a list of them.

        An array is (frames, height, width, 3) uint8 BGR. It and a folder of frames are filmed at
        `fps`. Poses come from `poses`, a pose file or a folder, or from beside the video, and are
        otherwise estimated. `mirrored` is for selfie video.

        Returns ``predictions``: for each video an ActionDataSample (or a dict) with the whole
        video's ``pred_score`` and ``pred_label`` (-1 if no hand was seen), its ``segments``, and
        its ``scores`` (steps, classes) between the times ``edges_s``.
        """
        files = [Path(poses)] if poses and is_pose_file(Path(poses)) else []
        folders = [Path(poses)] if poses and not files else []
        options = VideoOptions(
            pose_model=pose_model, pose_folders=folders, folder_fps=fps, mirrored=mirrored
        )
        given = list(inputs) if isinstance(inputs, list | tuple) else [inputs]
        items = [item for each in given for item in _items(each, out_dir, files, folders)]
        names = [item.path if isinstance(item, Source) else None for item in items]
        records, predictions = unique_stems(names, Path(out_dir, "preds"), ".json"), []
        with saved_in("" if no_save_pred else out_dir) as save:
            for item, name in zip(self._tracked(items), names):
                sample = self._predict(*_opened(item, options, files), pred_score_thr)
                sample.set_metainfo({"filename": name and str(name)})
                plain = {"label": int(sample.pred_label[0]), "scores": sample.pred_score.tolist()}
                plain["segments"] = rounded(sample.segments)
                plain["timeline"] = rounded({"edges_s": sample.edges_s, "scores": sample.scores})
                predictions.append(sample if return_datasamples else plain)
                save(records, write_json, plain)
                if print_result:
                    print(plain["segments"])
        return {"predictions": predictions, "visualization": []}


def _items(
    given: Any, out_dir: PathLike, pose_files: list[Path], pose_folders: list[Path]
) -> Iterator[Source | np.ndarray]:
    if isinstance(given, np.ndarray):
        yield given
        return
    out = Path(out_dir) if out_dir else None
    for source in find_sources([Path(given)], out, stills="frames", pose_folders=pose_folders):
        yield source._replace(poses=tuple(pose_files)) if pose_files and source.video else source


def _opened(
    item: Source | np.ndarray, options: VideoOptions, pose_files: list[Path]
) -> tuple[Video | None, Poses]:
    video: Video | None
    if isinstance(item, Source):
        video, found = open_source(item, options)
    else:
        video = ArrayVideo(item[..., ::-1], options.folder_fps)
        found = options.as_filmed(find_own_poses(video, pose_files))
    if found.poses is None and video:
        return video, estimate_poses(video, options, video.path.name, found.stale)
    assert found.poses is not None
    return video, found.poses
