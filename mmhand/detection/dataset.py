"""FHA-Kitchens, and any other frames with regions."""

from collections import Counter
from collections.abc import Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, Literal

import numpy as np
from mmdet.datasets import BaseDetDataset

from mmhand.annotations.checks import check_images
from mmhand.annotations.formats import read_frames
from mmhand.annotations.records import Frame, Region, extended
from mmhand.engine.logging import report_problems
from mmhand.errors import InputError
from mmhand.labels.triplets import REGIONS, canonical_label, mirror_ids, parse_triplet
from mmhand.recipes.walking import walk
from mmhand.registry import DATASETS

Labels = Literal["mixed", "coarse", "fine"]


def _refuse_unfit_steps(pipeline: Sequence[Any]) -> None:
    for _, step in walk(list(pipeline)):
        if step.get("with_mask") or step.get("with_seg"):
            raise InputError("the model learns from masks, and mmhand's data has only boxes")
        if step.get("type") in ("RandomFlip", "mmdet.RandomFlip"):
            raise InputError(
                "RandomFlip would teach a left hand as a right one. Use mmhand.LabelAwareFlip, "
                "which `mmhand train` and `mmhand.apis.with_data` put in its place."
            )


@DATASETS.register_module()
class FHAKitchensDataset(BaseDetDataset):
    """Reads the authors' CSV or COCO JSON. Each boxed region gives a coarse and a fine instance.

    The classes come from the file, or from ``metainfo['classes']``, against which it is then
    matched by name. For testing, a class that is not among those is added after them, where
    the model can only miss it. For training, a frame with a labelled region that has no box is
    left out, since the region would be taught as background.

    Args:
        labels: which granularities to load.
        verbs: keep only frames with a region whose verb fits one of these, as in ``cut-*``.
        without_verbs: leave out frames with one that fits any of these.
        at_most: keep only so many frames, evenly spread. ``indices`` would take the first ones,
            which show one person.
    """

    def __init__(
        self,
        *,
        labels: Labels = "mixed",
        verbs: Sequence[str] = (),
        without_verbs: Sequence[str] = (),
        at_most: int | None = None,
        **stock_options: Any,
    ) -> None:
        if labels not in ("mixed", "coarse", "fine"):
            raise ValueError(f"labels is 'mixed', 'coarse' or 'fine', not {labels!r}")
        self.labels, self.verbs, self.without_verbs = labels, verbs, without_verbs
        self.at_most = at_most
        _refuse_unfit_steps(stock_options.get("pipeline", []))
        stock_options.setdefault("data_prefix", {"img": "images"})
        super().__init__(**stock_options)

    def _wanted(self, names: list[str]) -> list[str]:
        if self.labels == "mixed":
            return names
        return [name for name in names if (name in REGIONS) == (self.labels == "coarse")]

    def load_data_list(self) -> list[dict[str, Any]]:
        annotations = read_frames(Path(self.ann_file))
        if self.pipeline.transforms:
            check_images(annotations, Path(self.data_prefix["img"]))
        report_problems(annotations.problems)

        given = [canonical_label(name) for name in self._metainfo.get("classes") or ()]
        classes = given or self._wanted(annotations.classes)
        regions = (region for frame in annotations.frames for region in frame.regions if region.box)
        unknown = {name for region in regions for name in self._wanted(region.labels)} - set(
            classes
        )
        if unknown and not self.test_mode:
            raise InputError(f"{self.ann_file}: the model has no class for {sorted(unknown)[:5]}")
        classes = extended(classes, unknown)
        self._metainfo["classes"] = tuple(classes)
        self._ids = {name: index for index, name in enumerate(classes)}
        self._mirror_ids = np.array(mirror_ids(classes))

        infos = [
            self._info(index, frame)
            for index, frame in enumerate(annotations.frames, 1)
            if self._keeps(frame)
        ]
        if self.at_most is not None and self.at_most < len(infos):
            infos = [infos[step * len(infos) // self.at_most] for step in range(self.at_most)]
        if not infos:
            raise InputError(f"{self.ann_file}: has no usable frame")
        labels = [instance["bbox_label"] for info in infos for instance in info["instances"]]
        self._metainfo["boxes_per_class"] = np.bincount(labels, minlength=len(classes)).tolist()
        sizes = Counter((info["width"], info["height"]) for info in infos)
        self._metainfo["frame_size"] = list(sizes.most_common(1)[0][0])
        return infos

    def files(self) -> list[Path]:
        """All that it reads."""
        images = (self.get_data_info(index)["img_path"] for index in range(len(self)))
        return list(map(Path, (self.ann_file, *images)))

    def _keeps(self, frame: Frame) -> bool:
        def has_any(patterns: Sequence[str]) -> bool:
            triplets = (parse_triplet(region.fine or "") for region in frame.regions)
            return any(t and fnmatchcase(t.verb, pattern) for t in triplets for pattern in patterns)

        if (self.verbs and not has_any(self.verbs)) or (
            self.without_verbs and has_any(self.without_verbs)
        ):
            return False
        return self.test_mode or all(region.box for region in frame.regions)

    def _info(self, image_id: int, frame: Frame) -> dict[str, Any]:
        width, height = frame.size or (0, 0)
        return {
            "img_id": image_id,
            "img_path": str(Path(self.data_prefix["img"], frame.image)),
            "width": width,
            "height": height,
            "instances": [each for region in frame.regions for each in self._instances(region)],
        }

    def _instances(self, region: Region) -> list[dict[str, Any]]:
        if region.box is None:
            return []
        return [
            {
                "bbox": list(region.box),
                "bbox_label": self._ids[name],
                "ignore_flag": int(region.crowd),
            }
            for name in self._wanted(region.labels)
        ]

    def filter_data(self) -> list[dict[str, Any]]:
        if self.test_mode or not (self.filter_cfg or {}).get("filter_empty_gt"):
            return self.data_list
        return [info for info in self.data_list if info["instances"]]

    def prepare_data(self, idx: int) -> Any:
        info = self.get_data_info(idx)
        instances = info["instances"]
        try:
            packed = self.pipeline({**info, "mirror_ids": self._mirror_ids})
        except (AssertionError, OSError) as error:  # how mmcv reports an image that it cannot read
            raise InputError(f"{info['img_path']}: cannot be loaded ({error})") from error
        if self.test_mode and hasattr(packed.get("data_samples"), "set_metainfo"):
            # The metric gets the file's own boxes, whatever the pipeline did to its copy.
            packed["data_samples"].set_metainfo({"instances": instances})
        return packed
