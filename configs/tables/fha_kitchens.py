# The tables of the FHA-Kitchens paper. `paper` holds the paper's own figures, in percent.
# docs/experiments.md explains the keys.
_MAPS = {"mixed": "fha/mixed_mAP", "coarse": "fha/coarse_mAP", "fine": "fha/fine_mAP"}
_MIXED = {"mixed": "fha/mixed_mAP"}
_TOP = {"top-1": "acc/top1", "top-5": "acc/top5"}

_R101 = {
    "model.backbone.depth": 101,
    "load_from": "mmdet::faster_rcnn/faster-rcnn_r101_fpn_1x_coco.py",
}
_YOLOX_X = {
    "model.backbone": dict(deepen_factor=1.33, widen_factor=1.25),
    "model.neck": dict(in_channels=[320, 640, 1280], out_channels=320, num_csp_blocks=4),
    "model.bbox_head": dict(in_channels=320, feat_channels=320),
    "load_from": "mmdet::yolox/yolox_x_8xb8-300e_coco.py",
}
_NO_QUERIES = {"model.decoder.type": "mmhand.DinoDecoder"}
_NO_DENOISING = {"model.dn_cfg.coarse_to": "mixed"}  # which is DINO's own label noise


def _row(name: str, config: str, paper: list, options: dict | None = None, **more: object) -> dict:
    return dict(name=name, config=config, paper=paper, options=options or {}, **more)


def _schedule(epochs: int, drop: int) -> dict:
    scheduler = dict(type="MultiStepLR", by_epoch=True, milestones=[drop], gamma=0.1)
    return {"train_cfg.max_epochs": epochs, "param_scheduler": [scheduler]}


def _ablation(name: str, config: str, paper: list, queries: bool, denoising: bool) -> dict:
    options = {**({} if queries else _NO_QUERIES), **({} if denoising else _NO_DENOISING)}
    return _row(
        name, config, paper, options, drop=[] if queries else ["model.decoder.dimension_weights"]
    )


def _generalisation(title: str, groups: dict, paper: list, within: bool) -> dict:
    """Within a parent verb, each row leaves one group out; across them, it trains on one."""
    rows = []
    for (name, verbs), figures in zip(groups.items(), paper):
        others = [verb for other in groups.values() if other is not verbs for verb in other]
        kept = dict(verbs=others, without_verbs=verbs) if within else dict(verbs=verbs)
        label = f"w/o {name}" if within else name
        rows.append(
            _row(label, "faster_rcnn_r50", figures, data=dict(labels="coarse"), train_data=kept)
        )
    return dict(
        title=title,
        columns=dict.fromkeys(groups, "fha/coarse_mAP"),
        tests={name: dict(verbs=verbs) for name, verbs in groups.items()},
        deltas="unseen" if within else "seen",
        rows=rows,
    )


_BACKBONES = {"R50": "mghad_r50_12e", "Swin-L": "mghad_swinl_12e"}
_MGHAD = _row("MG-HAD R50, 12 epochs", "mghad_r50_12e", [57.0, 75.6, 56.8])
_DINO = _row("DINO R50, 12 epochs", "dino_r50", [54.7, 76.3, 54.5])
_TSN_101 = (
    "mmaction::recognition/tsn/tsn_imagenet-pretrained-r101_8xb32-1x1x8-100e_kinetics400-rgb.py"
)
_SLOWFAST_101 = "mmaction::recognition/slowfast/slowfast_r101_8xb8-8x8x1-256e_kinetics400-rgb.py"
_RECOGNISERS = [
    ("TSN R50", "tsn_r50", {}, [30.37, 74.26], [29.11, 73.84]),
    (
        "TSN R101",
        "tsn_r50",
        {"model.backbone.depth": 101, "load_from": _TSN_101},
        [30.80, 73.42],
        [30.38, 74.26],
    ),
    ("SlowFast R50", "slowfast_r50", {}, [33.33, 70.46], [27.85, 68.35]),
    (
        "SlowFast R101",
        "slowfast_r50",
        {
            "model.backbone": dict(slow_pathway=dict(depth=101), fast_pathway=dict(depth=101)),
            "load_from": _SLOWFAST_101,
        },
        [36.71, 67.93],
        [31.22, 69.62],
    ),
    ("Video Swin-B", "video_swin_b", {}, [37.13, 70.89], [34.18, 66.67]),
]
# mmaction2 publishes no weights for these two, which the paper pre-trained.
_LARGE_VITS = [("L", 1024, 24, [32.92, 68.75]), ("H", 1280, 32, [34.58, 68.33])]
_NTU_WEIGHTS = "mmaction::skeleton/stgcn/stgcn_8xb16-{}-u100-80e_ntu{}-xsub-keypoint-{}.py"
_SKELETON_FIGURES = {
    "joint-2d": ([22.78, 47.68], [20.68, 48.10]),
    "joint-3d": ([22.36, 52.32], [21.10, 47.68]),
    "joint-motion-2d": ([8.02, 19.83], [9.28, 20.25]),
    "joint-motion-3d": ([10.97, 23.63], [11.81, 26.16]),
    "bone-2d": ([22.36, 49.79], [24.05, 57.81]),
    "bone-3d": ([24.05, 52.32], [24.05, 51.05]),
    "bone-motion-2d": ([10.55, 23.21], [9.28, 23.21]),
    "bone-motion-3d": ([13.50, 26.16], [12.24, 27.00]),
}

tables = {
    "fha-2": dict(
        title="Detectors trained on one granularity",
        columns=_MIXED,
        rows=[
            _row(f"{name}, {labels}", config, [figure], options, data=dict(labels=labels))
            for name, config, options, figures in [
                ("Faster R-CNN R50", "faster_rcnn_r50", {}, (65.2, 48.5)),
                ("Faster R-CNN R101", "faster_rcnn_r50", _R101, (66.1, 50.0)),
                ("YOLOX-s", "yolox_s", {}, (71.8, 46.9)),
                ("YOLOX-x", "yolox_s", _YOLOX_X, (75.6, 49.8)),
                ("Deformable DETR R50", "deformable_detr_r50", {}, (73.0, 52.4)),
                ("DINO R50", "dino_r50", {}, (75.2, 53.5)),
            ]
            for labels, figure in zip(("coarse", "fine"), figures)
        ],
    ),
    "fha-3": dict(
        title="DETRs at 12 epochs",
        columns=_MAPS,
        rows=[
            _row("DETR", "detr_r50", [42.3, 72.8, 41.9], _schedule(12, 11)),
            _row("Deformable DETR", "deformable_detr_r50", [49.4, 70.9, 49.1], _schedule(12, 11)),
            _row("DAB-DETR", "dab_detr_r50", [52.1, 73.1, 51.8], _schedule(12, 11)),
            _row("DDQ", "ddq_r50", [53.8, 67.8, 53.7]),
            _DINO,
            _MGHAD,
        ],
    ),
    "fha-4": dict(
        title="Detectors at their own schedules",
        columns=_MAPS,
        rows=[
            _row(
                "Faster R-CNN, 108 epochs",
                "faster_rcnn_r50",
                [48.3, 22.3, 48.6],
                _schedule(108, 99),
            ),
            _row(
                "YOLOX-x, 100 epochs",
                "yolox_s",
                [50.7, 70.8, 50.5],
                {
                    **_YOLOX_X,
                    "train_cfg.max_epochs": 100,
                    "param_scheduler.1": dict(T_max=85, end=85),
                    "param_scheduler.2": dict(begin=85, end=100),
                },
            ),
            _row("DETR, 150 epochs", "detr_r50", [50.6, 73.1, 50.3]),
            _row("Deformable DETR, 50 epochs", "deformable_detr_r50", [53.7, 72.6, 53.4]),
            _row("DAB-DETR, 50 epochs", "dab_detr_r50", [54.7, 75.2, 54.5]),
            _row("DINO R50, 24 epochs", "dino_r50", [56.3, 74.5, 56.0], _schedule(24, 20)),
            _DINO,
            _ablation(
                "DINO Swin-L, 12 epochs", "mghad_swinl_12e", [56.3, 76.3, 56.1], False, False
            ),
            _row("MG-HAD R50, 24 epochs", "mghad_r50_24e", [57.7, 75.3, 57.5]),
            _MGHAD,
            _row("MG-HAD Swin-L, 12 epochs", "mghad_swinl_12e", [59.4, 77.6, 59.2]),
        ],
    ),
    "fha-5": dict(
        title="MG-HAD's two parts",
        columns=_MIXED,
        rows=[
            _ablation(f"{backbone}, {name}", config, [figures[index]], queries, denoising)
            for index, (backbone, config) in enumerate(_BACKBONES.items())
            for name, queries, denoising, figures in [
                ("neither", False, False, (54.7, 56.3)),
                ("denoising", False, True, (56.6, 58.2)),
                ("queries", True, False, (56.4, 58.7)),
                ("both", True, True, (57.0, 59.4)),
            ]
        ],
    ),
    "fha-6": dict(
        title="The recognition track",
        columns=_TOP,
        rows=[
            *(
                _row(name, config, figures, options)
                for name, config, options, figures, _ in _RECOGNISERS
            ),
            *(
                _row(f"{name}, from scratch", config, figures, options, from_scratch=True)
                for name, config, options, _, figures in _RECOGNISERS
            ),
            _row("VideoMAE V2 ViT-B", "videomae_v2_b", [21.67, 57.08]),
            *(
                _row(
                    f"VideoMAE V2 ViT-{size} (no published weights)",
                    "videomae_v2_b",
                    figures,
                    {
                        "model.backbone": dict(embed_dims=width, depth=depth, num_heads=16),
                        "model.cls_head.in_channels": width,
                        "load_from": None,
                    },
                )
                for size, width, depth, figures in _LARGE_VITS
            ),
            _row("Hiera-B (no published weights)", "hiera_b", [27.00, 69.20]),
        ],
    ),
    "fha-7": dict(
        title="ST-GCN on hand joints",
        columns=_TOP,
        rows=[
            _row(
                f"{feature}, NTU{classes}",
                "stgcn_hands",
                figures,
                {"load_from": _NTU_WEIGHTS.format(feature[:-3], classes, feature[-2:])},
                parts={
                    "mmhand.LoadSkeletons": dict(
                        dims=int(feature[-2]), bones="bone" in feature, motion="motion" in feature
                    )
                },
            )
            for feature, both in _SKELETON_FIGURES.items()
            for classes, figures in zip((60, 120), both)
        ],
    ),
    "fha-8": _generalisation(
        "Generalisation within Cut",
        {verb: [verb] for verb in ("cut-slice", "cut-off", "cut-down", "cut-dice")},
        [
            [33.3, 65.0, 56.0, 60.9],
            [57.1, 48.0, 54.8, 62.8],
            [57.3, 64.4, 41.3, 63.5],
            [57.5, 64.9, 58.7, 41.1],
        ],
        within=True,
    ),
    "fha-9": _generalisation(
        "Generalisation within Hold",
        {verb: [verb] for verb in ("hold-up", "hold-in", "hold-around")},
        [[44.0, 53.5, 71.7], [44.3, 7.3, 69.1], [52.3, 52.8, 47.8]],
        within=True,
    ),
    "fha-10": _generalisation(
        "Generalisation within Take",
        {verb: [verb] for verb in ("pick-up", "grab", "catch")},
        [[0.4, 47.1, 46.6], [19.0, 4.5, 39.0], [19.1, 46.0, 15.6]],
        within=True,
    ),
    "fha-11": _generalisation(
        "Generalisation across parent verbs",
        {
            "Cut": [
                "chop",
                "chop-dice",
                "cut",
                "cut-*",
                "julienne",
                "slice-along",
                "stick-to",
                "stick-with",
            ],
            "Hold": ["hold", "hold-*"],
            "Take": ["catch", "grab", "grab-*", "pick-up", "take-out", "take-up"],
        },
        [[37.4, 29.5, 29.2], [48.7, 52.3, 41.8], [14.0, 13.2, 41.2]],
        within=False,
    ),
    "fha-12": dict(
        title="The weight of the action dimension",
        columns=_MIXED,
        rows=[
            _row(
                f"{backbone}, w_a = {w}",
                config,
                [figure],
                {
                    "model.decoder.dimension_weights": (
                        round((1 - w) / 2, 2),
                        w,
                        round((1 - w) / 2, 2),
                    )
                },
            )
            for (backbone, config), figures in zip(
                _BACKBONES.items(), [(54.9, 57.0, 55.6, 56.0, 54.7), (57.2, 59.4, 58.2, 57.4, 57.1)]
            )
            for w, figure in zip((0.5, 0.6, 0.7, 0.8, 0.9), figures)
        ],
    ),
    "fha-13": dict(
        title="Label noise, without the new queries",
        columns=_MAPS,
        rows=[
            _row(
                f"fine to {fine_to}, coarse to {coarse_to}",
                "mghad_r50_12e",
                figures,
                {**_NO_QUERIES, "model.dn_cfg": dict(fine_to=fine_to, coarse_to=coarse_to)},
                drop=["model.decoder.dimension_weights"],
            )
            for fine_to, coarse_to, figures in [
                ("mixed", "mixed", [54.7, 76.3, 54.5]),
                ("mixed", "fine", [56.6, 75.9, 56.4]),
                ("coarse", "fine", [56.1, 75.5, 55.8]),
                ("coarse", "mixed", [55.8, 74.5, 55.6]),
            ]
        ],
    ),
}
