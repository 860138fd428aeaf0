"""A trained detector on images."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from mmhand.apis.inferencer import Inferencer, saved_in, unique_stems
from mmhand.errors import InputError
from mmhand.files import PathLike, write_json
from mmhand.media.images import list_images, read_image, write_image
from mmhand.reports.drawing import Overlay
from mmhand.results.regions import DetectedRegion, join_regions
from mmhand.results.result_files import rounded

Image = PathLike | np.ndarray


class DetectionInferencer(Inferencer):
    """Called as mmdet's DetInferencer is. Arrays are BGR, as there."""

    scope = "mmdet"

    def detect(self, frames: Iterable[np.ndarray], batch_size: int | None = 1) -> Iterator[Any]:
        """Stream the predictions for RGB frames. None chooses the batch's size."""
        return self.loaded.detect(frames, batch_size)

    @staticmethod
    def detections(sample: Any) -> np.ndarray:
        """(N, 6): corners, score and class id."""
        found = sample.pred_instances
        corners = np.reshape(found.bboxes.tolist(), (-1, 4))
        return np.column_stack([corners, found.scores.tolist(), found.labels.tolist()]).astype("f4")

    def regions(self, detections: np.ndarray, score_threshold: float) -> list[DetectedRegion]:
        names = [self.classes[int(label)] for label in detections[:, 5]]
        return join_regions(detections[:, :4], detections[:, 4], names, score_threshold)

    def __call__(
        self,
        inputs: Image | Sequence[Image],
        batch_size: int = 1,
        return_vis: bool = False,
        *,
        pred_score_thr: float = 0.3,
        return_datasamples: bool = True,
        print_result: bool = False,
        out_dir: PathLike = "",
        no_save_vis: bool = False,
        no_save_pred: bool = True,
    ) -> dict[str, list[Any]]:
        """`inputs` is an image, a folder or a list.

        Returns ``predictions``, a DetDataSample (or a dict) for each image, and
        ``visualization``, RGB arrays. ``pred_instances`` has every detection; ``regions`` has
        those above `pred_score_thr`, each one box with both labels.
        """
        if isinstance(inputs, str | Path) and Path(inputs).is_dir():
            inputs = list_images(Path(inputs))
        images = list(inputs) if isinstance(inputs, list | tuple) else [inputs]
        frames, to_draw = itertools.tee(map(_rgb, self._tracked(images)))
        pictures = unique_stems(images, Path(out_dir, "vis"), ".jpg")
        records = unique_stems(images, Path(out_dir, "preds"), ".json")
        result: dict[str, list[Any]] = {"predictions": [], "visualization": []}
        with saved_in(out_dir) as save:
            for sample, frame, image in zip(self.detect(frames, batch_size), to_draw, images):
                detections = self.detections(sample)
                regions = self.regions(detections, pred_score_thr)
                sample.set_metainfo(
                    {
                        "regions": regions,
                        "img_path": str(image) if isinstance(image, str | Path) else None,
                    }
                )
                plain = {key: values.tolist() for key, values in sample.pred_instances.items()}
                plain["regions"] = rounded(regions)
                result["predictions"].append(sample if return_datasamples else plain)
                if return_vis:
                    result["visualization"].append(Overlay(frame).regions(regions).frame)
                if out_dir and not no_save_vis:
                    save(pictures, write_image, Overlay(frame).regions(regions).frame)
                if not no_save_pred:
                    save(records, write_json, plain)
                if print_result:
                    print(plain["regions"])
        return result


def _rgb(image: Any) -> np.ndarray:
    if not isinstance(image, np.ndarray):
        return read_image(Path(image))
    if image.dtype != np.uint8 or image.shape[2:] != (3,):
        raise InputError(
            f"an image is (height, width, 3) uint8 BGR, not {image.shape} {image.dtype}"
        )
    return cv2.cvtColor(image, cv2.COLOR_BGR2RGB)
