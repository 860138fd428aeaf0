"""MG-HAD on MMDetection. Importing this package registers its parts as ``mmhand.*``."""

import mmhand.engine  # noqa: F401  (registers the hf:// scheme that our configs use)
from mmhand.detection.dataset import FHAKitchensDataset
from mmhand.detection.decoder import DinoDecoder, MultiDimQueryDecoder
from mmhand.detection.denoising import CoarseFineCdnQueryGenerator
from mmhand.detection.dense_detector import DenseRegionDetector
from mmhand.detection.dense_head import DenseRegionHead
from mmhand.detection.detector import MGHAD, RegionDetector
from mmhand.detection.dinov2 import Dinov2
from mmhand.detection.encoder import DeformableEncoder
from mmhand.detection.flip import LabelAwareFlip
from mmhand.detection.head import MGHADHead
from mmhand.detection.image_loading import LoadImage
from mmhand.detection.metric import MultiGranularityMetric
from mmhand.detection.preprocessor import FramePreprocessor
from mmhand.detection.region_head import RegionHead
from mmhand.detection.sampler import RareClassSampler

__all__ = [
    "MGHAD",
    "CoarseFineCdnQueryGenerator",
    "DeformableEncoder",
    "DenseRegionDetector",
    "DenseRegionHead",
    "DinoDecoder",
    "Dinov2",
    "FHAKitchensDataset",
    "FramePreprocessor",
    "LabelAwareFlip",
    "LoadImage",
    "MGHADHead",
    "MultiDimQueryDecoder",
    "MultiGranularityMetric",
    "RareClassSampler",
    "RegionDetector",
    "RegionHead",
]
