# The detectors on real pictures, each given about the same CPU time. docs/results.md has the results.
_PAPERS_PARTS = ("model.decoder.type", "model.decoder.dimension_weights", "model.dn_cfg.type")


def _row(name: str, config: str, pictures: int | None, epochs: int, **changes: object) -> dict:
    options: dict = {"train_cfg.max_epochs": epochs, "default_hooks.checkpoint.interval": epochs}
    if config == "mghad_dinov2":  # each run pays for its own features
        options["model.backbone.share_cache"] = False
    else:
        changes["parts"] = {"PipelineSwitchHook": dict(switch_epoch=epochs // 2)}
    title = f"{pictures or 'all'} pictures: {name}"
    train_data = dict(at_most=pictures)
    return dict(name=title, config=config, options=options, train_data=train_data, **changes)


def _detrs(pictures: int | None, epochs: int) -> list[dict]:
    return [
        _row("DINO", "mghad_tiny", pictures, epochs, drop=_PAPERS_PARTS),
        _row("MG-HAD, as mghad_tiny", "mghad_tiny", pictures, epochs),
        _row("MG-HAD+", "mghad_plus_tiny", pictures, epochs),
    ]


_NO_FLIP = {"mmhand.LabelAwareFlip": dict(prob=0.0)}  # which halves the features to compute

tables = {
    "real-boxes": dict(
        title="Detectors on prepared boxes",
        columns={
            "fine mAP": "fha/fine_mAP",
            "fine AP50": "fha/fine_mAP_50",
            "coarse mAP": "fha/coarse_mAP",
            "CPU seconds": "cost/cpu_seconds",
        },
        rows=[
            *_detrs(100, 55),
            _row("mghad_dinov2 as shipped", "mghad_dinov2", 100, 20),
            *_detrs(None, 17),
            _row("mghad_dinov2 in their time", "mghad_dinov2", None, 4, parts=_NO_FLIP),
            _row("mghad_dinov2 as shipped", "mghad_dinov2", None, 20),
        ],
    )
}
