"""The Hierarchical Temporal Transformer with the Bidirectional Motion Prior."""

from collections.abc import Sequence
from importlib import import_module
from typing import Any

import torch
import torch.nn.functional as F
from mmaction.models import BaseRecognizer, ResNet
from mmaction.registry import MODELS as HOST_MODELS
from mmaction.utils import SampleList
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from mmhand.acceleration.convolutions import fold_batch_norms, use_channels_last
from mmhand.acceleration.notices import say_off
from mmhand.errors import InputError
from mmhand.recognition.temporal import TemporalEncoder
from mmhand.registry import MODELS

# How many pixels go through the backbone at once when no gradient is kept.
_PIXELS_PER_CHUNK = {"cuda": 2**24, "cpu": 2**20}


def _for_any_size(backbone: dict[str, Any]) -> dict[str, Any]:
    """timm's vision transformers take only the size that they were trained at, unless told."""
    library, _, name = str(backbone.get("type")).partition(".")
    if library == "timm" and import_module("timm").is_model(name):
        timm = import_module("timm")
        if timm.models.is_model_in_modules(name, ["vision_transformer"]):
            return {"dynamic_img_size": True, "dynamic_img_pad": True, **backbone}
    return dict(backbone)


def _timm_width(backbone: Any) -> int:
    if hasattr(getattr(backbone, "feature_info", None), "channels"):  # `features_only`
        return backbone.feature_info.channels()[-1]
    return getattr(backbone, "head_hidden_size", backbone.num_features)


@MODELS.register_module()
class HTTRecognizer(BaseRecognizer):
    """A local transformer over short windows, and a global one over the clip (Eq. 18 and 19).

    `inputs` holds the frames of all clips end to end, and each data sample's ``clip_lengths``
    says how many belong to each of its clips, so padding never reaches the backbone.

    Args:
        backbone: gives each frame a vector or a feature map, `embed_dims` wide. One of timm's
            may have any width.
        cls_head: an mmaction2 head that takes the (clips, embed_dims) action token.
        neck: the motion prior, or None. So may `object_head` and `hand_type_head` be.
        loss_proxy: the loss on the neck's output; its ``embed_dims`` is filled in.
        window: frames in each window of the local transformer.
        fast_backbone: False leaves the backbone exactly as mmaction2 builds it.
    """

    def __init__(
        self,
        *,
        backbone: dict[str, Any],
        cls_head: dict[str, Any],
        neck: dict[str, Any] | None = None,
        object_head: dict[str, Any] | None = None,
        hand_type_head: dict[str, Any] | None = None,
        loss_proxy: dict[str, Any] | None = None,
        embed_dims: int = 512,
        num_layers: int = 2,
        num_heads: int = 8,
        ffn_dims: int = 2048,
        window: int = 16,
        fast_backbone: bool = True,
        data_preprocessor: dict[str, Any] | None = None,
    ) -> None:
        super().__init__(
            backbone=_for_any_size(backbone),
            cls_head={"in_channels": embed_dims, **cls_head},
            neck={"context_dims": embed_dims, **neck} if neck else None,
            data_preprocessor=data_preprocessor or {"type": "mmhand.ClipDataPreprocessor"},
        )
        self.embed_dims = embed_dims
        width = _timm_width(self.backbone) if self.backbone_from == "timm" else embed_dims
        self.project = nn.Identity() if width == embed_dims else nn.Linear(width, embed_dims)
        heads = {"objects": object_head, "hand_types": hand_type_head}
        self.frame_heads: Any = nn.ModuleDict(
            {k: HOST_MODELS.build({"in_channels": embed_dims, **v}) for k, v in heads.items() if v}
        )
        motion_dims = self.neck.out_dims if neck else 0
        self.loss_proxy = None
        if neck and loss_proxy:
            self.loss_proxy = HOST_MODELS.build({"embed_dims": motion_dims, **loss_proxy})

        self.window = window
        self.local_encoder = TemporalEncoder(embed_dims, num_layers, num_heads, ffn_dims)
        self.fuse = nn.Linear(embed_dims * (1 + len(self.frame_heads)) + motion_dims, embed_dims)
        self.action_token = nn.Parameter(torch.randn(1, 1, embed_dims) * 0.02)
        self.global_encoder = TemporalEncoder(embed_dims, num_layers, num_heads, ffn_dims)
        if fast_backbone:
            use_channels_last(self.backbone)
            if type(self.backbone) is ResNet:
                fold_batch_norms(self.backbone)
            elif self.takes == "images":
                say_off("Folding BatchNorm", "it is only for mmaction2's own ResNet")

    @property
    def takes(self) -> str:
        """What each frame is: "images" or "joints"."""
        return getattr(self.backbone, "takes", "images")

    def frame_features(self, frames: Tensor) -> Tensor:
        """(N, embed_dims) from (N, height, width, 3) images, or from (N, features) joints."""
        if self.takes == "joints":
            return self.backbone(frames).float()
        chunk = len(frames)
        if not self.training:
            pixels = _PIXELS_PER_CHUNK.get(frames.device.type, _PIXELS_PER_CHUNK["cuda"])
            chunk = max(pixels // (frames.shape[1] * frames.shape[2]), 1)
        return torch.cat([self.image_features(part) for part in frames.split(chunk)])

    def image_features(self, frames: Tensor) -> Tensor:
        """`frame_features` for one chunk of images, uint8 or normalised."""
        if frames.dtype == torch.uint8:
            frames = self.data_preprocessor.normalise(frames)
        maps = self.backbone(frames.permute(0, 3, 1, 2))
        maps = maps[-1] if isinstance(maps, tuple | list) else maps
        features = self.project(maps.mean((2, 3)) if maps.dim() == 4 else maps).float()
        if features.shape[1] != self.embed_dims:
            raise InputError(
                f"the backbone is {features.shape[1]} wide, so model.embed_dims must be that too"
            )
        return features

    def encode_clips(
        self, features: Tensor, real: Tensor, buffers: Tensor | None
    ) -> dict[str, Tensor]:
        """Everything after the backbone.

        Args:
            features: (clips, length, embed_dims).
            real: (clips, length), False on padding.
            buffers: (clips, 2, buffer length) motion buffers, if there is a neck.

        Returns:
            ``logits`` (clips, classes); each frame head's logits (clips, length, labels) under
            its name; and with a neck its ``context`` and its output, ``motion``.
        """
        clips, length, dims = features.shape
        spare = -length % self.window
        windows = F.pad(features, (0, 0, 0, spare)).view(-1, self.window, dims)
        local = self.local_encoder(windows, F.pad(real, (0, spare)).view(-1, self.window))
        parts, outputs = [local.view(clips, -1, dims)[:, :length]], {}
        for name, head in self.frame_heads.items():
            outputs[name], feature = head(parts[0])
            parts.append(feature)
        if self.with_neck:
            weights = real / real.sum(1, keepdim=True)
            outputs["context"] = (sum(parts) / len(parts) * weights[..., None]).sum(1)
            outputs["motion"] = self.neck(outputs["context"], buffers)
            parts.append(outputs["motion"][:, None].expand(-1, length, -1))
        fused = self.fuse(torch.cat(parts, -1)).float()
        tokens = torch.cat([self.action_token.expand(clips, -1, -1), fused], 1)
        action = self.global_encoder(tokens, F.pad(real, (1, 0), value=True))[:, 0]
        return {**outputs, "logits": self.cls_head(action).float()}

    def extract_feat(self, inputs: Tensor, data_samples: SampleList) -> dict[str, Tensor]:
        return self._encode_samples(self.frame_features(inputs), data_samples)

    def _encode_samples(self, features: Tensor, data_samples: SampleList) -> dict[str, Tensor]:
        """`encode_clips` over a batch, with the frame heads' logits for real frames alone."""
        lengths = [length for sample in data_samples for length in sample.clip_lengths]
        features = pad_sequence(list(features.split(lengths)), batch_first=True)
        real = torch.arange(max(lengths)) < torch.tensor(lengths)[:, None]
        buffers = joined(data_samples, "motion_buffers") if self.with_neck else None
        outputs = self.encode_clips(features, real.to(features.device), buffers)
        return {key: out[real] if key in self.frame_heads else out for key, out in outputs.items()}

    def forward(self, inputs: Tensor, data_samples: SampleList, mode: str = "tensor") -> Any:
        if mode == "tensor":
            return self.extract_feat(inputs, data_samples)["logits"]
        return super().forward(inputs, data_samples, mode)

    def loss(self, inputs: Tensor, data_samples: SampleList) -> dict[str, Tensor]:
        outputs = self.extract_feat(inputs, data_samples)
        per_clip = [sample for sample in data_samples for _ in sample.clip_lengths]
        labels = joined(per_clip, "gt_label")
        losses = {"loss_cls": self.cls_head.loss_cls(outputs["logits"], labels)}
        if self.loss_proxy is not None:
            losses["loss_proxy"] = self.loss_proxy(outputs["motion"], labels)
        for name, head in self.frame_heads.items():
            losses[f"loss_{name}"] = head.loss(outputs[name], joined(data_samples, f"gt_{name}"))
        return losses

    def predict(self, inputs: Tensor, data_samples: SampleList) -> SampleList:
        return self.predict_from(self.frame_features(inputs), data_samples)

    def predict_from(self, features: Tensor, data_samples: SampleList) -> SampleList:
        """`predict` from `frame_features`. A video's clips vote with the mean of their softmaxes."""
        outputs = self._encode_samples(features, data_samples)
        votes = {"pred_score": outputs["logits"].softmax(1)}
        if self.with_neck:
            votes["motion_embedding"] = outputs["motion"].float()
            if hasattr(self.neck, "gate"):
                votes["motion_gates"] = self.neck.gate(outputs["context"]).float().mean(-1)
        counts = [len(sample.clip_lengths) for sample in data_samples]
        for key, per_clip in votes.items():
            for sample, own in zip(data_samples, per_clip.split(counts)):
                sample.set_field(own.mean(0), key)
        for sample in data_samples:
            sample.set_pred_label(sample.pred_score.argmax(0, keepdim=True))
            if "motion_gates" in votes:
                sample.set_metainfo({"motion_priors": self.neck.priors})
        return data_samples


def joined(data_samples: Sequence[Any], field: str) -> Tensor:
    """One field of every sample, end to end."""
    if field not in data_samples[0]:
        raise ValueError(f"the model needs {field}, which the data pipeline does not give")
    return torch.cat([sample.get(field) for sample in data_samples])
