"""What the readers of drawn boxes share."""

from collections.abc import Sequence

from mmhand.annotations.records import Box, Region
from mmhand.labels.triplets import REGIONS


def labelled_region(label: str, box: Box) -> Region:
    return Region(label, None, box) if label in REGIONS else Region(None, label, box)


def left_out_as_unlabelled(images: Sequence[str]) -> str:
    return (
        f"{len(images)} frames have no box, such as {images[0]}, and are left out as "
        "unlabelled. If they show nothing to box, `mmhand prepare --empty-is-background` keeps them"
    )
