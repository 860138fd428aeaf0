# MG-HAD+ and BMP+ against the papers' methods and their baselines, at the tiny size.
# docs/results.md has the results, and docs/experiments.md explains the keys.
_COST = {"CPU seconds": "cost/cpu_seconds"}


def _detector(name: str, config: str, epochs: int, **changes: object) -> dict:
    options: dict = {"train_cfg.max_epochs": epochs}
    if config == "mghad_tiny":  # the paper's focal loss, in place of that config's
        options["model.bbox_head.loss_cls"] = dict(_delete_=True, type="FocalLoss", loss_weight=2.0)
    parts = {"Resize": dict(scale=(128, 96)), "PipelineSwitchHook": dict(switch_epoch=epochs // 2)}
    return dict(name=name, config=config, options=options, parts=parts, **changes)


def _recogniser(name: str, config: str, *, papers: bool = False, **options: object) -> dict:
    """The paper takes its priors over the whole action, and does not reverse time."""
    parts = {"mmhand.DecodeClip": dict(size=(48, 36))}
    if papers:
        parts["mmhand.MotionPriors"] = dict(method="paper", span="action")
        parts["mmhand.TimeReversal"] = dict(prob=0.0)
    options["train_cfg.max_epochs"] = 8
    return dict(name=name, config=config, options=options, parts=parts)


_PAPERS_PARTS = ("model.decoder.type", "model.decoder.dimension_weights", "model.dn_cfg.type")
_STYLES = {"ratcheted": "ratchet", "smooth": "twist", "circles": "circle"}

tables = {
    "plus-detection": dict(
        title="Detectors on `mmhand prepare synthetic-kitchens`",
        columns={
            **{name: f"fha/{name}_mAP" for name in ("mixed", "coarse", "rare", "unseen")},
            **_COST,
        },
        rows=[
            _detector("DINO", "mghad_tiny", 4, drop=_PAPERS_PARTS),
            _detector("MG-HAD", "mghad_tiny", 4),
            _detector("MG-HAD+, half the time", "mghad_plus_tiny", 2),
            _detector("MG-HAD+", "mghad_plus_tiny", 4),
        ],
    ),
    "plus-direction": dict(
        title="Top-1 on opposite pairs of `mmhand prepare synthetic-tools`",
        columns={**dict.fromkeys(_STYLES, "acc/opposite_top1"), **_COST},
        tests={column: dict(ann_file=f"val_{style}.csv") for column, style in _STYLES.items()},
        rows=[
            _recogniser("HTT", "bmp_tiny", papers=True, **{"model.neck": None}),
            _recogniser("HTT + BMP, as in the paper", "bmp_tiny", papers=True),
            _recogniser("HTT + BMP, robust priors and time reversal", "bmp_tiny"),
            _recogniser("BMP+", "bmp_plus_tiny"),
        ],
    ),
}
