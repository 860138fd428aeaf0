"""HTT + BMP on MMAction2. Importing this package registers its parts as ``mmhand.*``."""

import mmhand.engine  # noqa: F401  (registers the hf:// scheme that our configs use)
from mmhand.recognition.bmp_head import BMPHead
from mmhand.recognition.datasets import EgoBiDataset, FPHADataset, H2ODataset, HandClipDataset
from mmhand.recognition.heads import HandTypeHead, ObjectHead
from mmhand.recognition.hiera import build_hiera
from mmhand.recognition.joint_encoder import JointEncoder
from mmhand.recognition.metric import BidirectionalMetric
from mmhand.recognition.neck import BMPNeck
from mmhand.recognition.preprocessor import ClipDataPreprocessor
from mmhand.recognition.proxy_nca import ProxyNCALoss
from mmhand.recognition.recognizer import HTTRecognizer
from mmhand.recognition.transforms import (
    DecodeClip,
    LoadJoints,
    LoadSkeletons,
    MotionPriors,
    OpenClip,
    PackClipInputs,
    SampleClip,
    TimeReversal,
)

__all__ = [
    "BMPHead",
    "BMPNeck",
    "BidirectionalMetric",
    "ClipDataPreprocessor",
    "DecodeClip",
    "EgoBiDataset",
    "FPHADataset",
    "H2ODataset",
    "HTTRecognizer",
    "HandClipDataset",
    "HandTypeHead",
    "JointEncoder",
    "LoadJoints",
    "LoadSkeletons",
    "MotionPriors",
    "ObjectHead",
    "OpenClip",
    "PackClipInputs",
    "ProxyNCALoss",
    "SampleClip",
    "TimeReversal",
    "build_hiera",
]
