"""Models that label every frame. Importing this package registers its parts as ``mmhand.*``."""

import mmhand.engine  # noqa: F401  (registers the hooks that our configs use)
from mmhand.timeline.appearance import LoadAppearance
from mmhand.timeline.gesture_model import GestureModel
from mmhand.timeline.network import TrackNetwork
from mmhand.timeline.timeline_dataset import TimelineDataset
from mmhand.timeline.timeline_metric import TimelineMetric
from mmhand.timeline.timeline_model import TimelineModel
from mmhand.timeline.track_preprocessor import TrackPreprocessor
from mmhand.timeline.transforms import LoadTracks, PackTracks, RandomStretch, ResampleClip

__all__ = [
    "GestureModel",
    "LoadAppearance",
    "LoadTracks",
    "PackTracks",
    "RandomStretch",
    "ResampleClip",
    "TimelineDataset",
    "TimelineMetric",
    "TimelineModel",
    "TrackNetwork",
    "TrackPreprocessor",
]
