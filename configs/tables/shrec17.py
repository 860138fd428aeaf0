# The Ego-Bi paper's claim on real people: do the priors help, above all with few clips?
# docs/results.md has the results. The HTT rows read joints, since SHREC'17 has no colour video.
_CLIPS = {"5 clips a class": 5, "20 clips a class": 20, "all clips": None}
# With few clips, an epoch shows each of them several times.
_HTT_EPOCH_SCALE = 50


def _htt(name: str, clips: int | None, **options: object) -> dict:
    """The paper takes its priors over the whole action, and does not reverse time."""
    parts = {
        "mmhand.MotionPriors": dict(method="paper", span="action"),
        "mmhand.TimeReversal": dict(prob=0.0),
    }
    train_data = dict(clips_per_class=clips, epoch_scale=_HTT_EPOCH_SCALE, seconds_per_sample=None)
    options["train_dataloader.batch_size"] = 32
    return dict(name=name, config="bmp_pose", options=options, parts=parts, train_data=train_data)


def _ours(name: str, clips: int | None, **options: object) -> dict:
    return dict(
        name=name, config="gesture_pose", options=options, train_data=dict(clips_per_class=clips)
    )


_COLUMNS = {
    "top-1": "acc/top1",
    "direction of the two turns": "acc/opposite_direction",
    "CPU seconds": "cost/cpu_seconds",
}

tables = {
    "shrec17-priors": dict(
        title="The motion priors on `mmhand prepare shrec17`",
        columns=_COLUMNS,
        rows=[
            row
            for size, clips in _CLIPS.items()
            for row in (
                _htt(f"{size}: HTT alone", clips, **{"model.neck": None}),
                _htt(f"{size}: HTT + BMP, as in the paper", clips),
                _ours(
                    f"{size}: gesture_pose without priors",
                    clips,
                    **{"model.backbone.priors": False},
                ),
                _ours(f"{size}: gesture_pose with priors", clips),
            )
        ],
    ),
    "shrec17-gestures": dict(
        title="gesture_pose on `mmhand prepare shrec17`",
        columns=_COLUMNS,
        rows=[_ours("10 clips a class", 10), _ours("all clips", None)],
    ),
}
