# The tables of the Ego-Bi paper. `paper` holds the paper's own figures, in percent but for
# Table 6. docs/experiments.md explains the keys.
_TOP1 = {"top-1": "acc/top1"}
_PAPERS = "bmp_egobi_45e"


def _inputs(name: str, paper: list, config: str = _PAPERS) -> dict:
    """T is the hand type, R the rotation prior and D the direction prior."""
    priors = [prior for prior in ("rotation", "direction") if prior[0].upper() in name]
    options = {"model.neck.priors": tuple(priors)} if priors else {"model.neck": None}
    if "T" not in name:
        options["model.hand_type_head"] = None
    return dict(name=name, config=config, paper=paper, options=options)


_COMBINATIONS = dict(
    title="Inputs of the global transformer",
    columns={**_TOP1, "macro precision": "acc/macro_precision", "macro F1": "acc/macro_f1"},
    rows=[
        _inputs("Base", [83.15, 82.15, 80.13]),
        _inputs("Base + T", [86.75, 82.68, 80.21]),
        _inputs("Base + R", [86.02, 82.26, 81.08]),
        _inputs("Base + D", [88.17, 83.15, 83.14]),
        _inputs("Base + T + R", [88.53, 86.02, 83.48]),
        _inputs("Base + T + D", [89.96, 86.93, 86.26]),
        _inputs("Base + T + R + D", [92.11, 88.17, 87.55]),
    ],
)
_WITHOUT_TYPES = ("Base", "Base + R", "Base + D")
_WINDOW_FIGURES = {8: (91.74, 92.11, 91.62), 16: (92.03, 92.11, 91.95), 32: (91.88, 92.04, 91.73)}

tables = {
    "egobi-3": _COMBINATIONS,
    "egobi-3-fpha": dict(
        title="Inputs on FPHA; the rows with hand types need labels that are not public",
        columns=_TOP1,
        rows=[
            _inputs(name, [x], "bmp_fpha_45e")
            for name, x in zip(_WITHOUT_TYPES, (91.65, 91.83, 92.52))
        ],
    ),
    "egobi-3-h2o": dict(
        title="Inputs on H2O's validation clips; the paper's Base figure fits its test clips",
        columns=_TOP1,
        rows=[
            _inputs(name, [x], "bmp_h2o_45e")
            for name, x in zip(_WITHOUT_TYPES, (85.12, 87.70, 89.34))
        ],
    ),
    "egobi-4": dict(
        title="31 hand types, by mmhand's own mapping, against 38",
        columns={**_TOP1, "opposite pairs": "acc/opposite_top1"},
        rows=[
            dict(
                name="31 types", config=_PAPERS, paper=[89.96, 68.15], data=dict(num_hand_types=31)
            ),
            dict(name="38 types", config=_PAPERS, paper=[92.11, 79.39]),
        ],
    ),
    "egobi-5": dict(
        title="Pose estimators",
        columns=_TOP1,
        rows=[
            dict(name="WiLoR", config=_PAPERS, paper=[92.11], data=dict(pose_folder="poses_wilor")),
            dict(name="MediaPipe", config=_PAPERS, paper=[90.83]),
            dict(
                name="WildHands",
                config=_PAPERS,
                paper=[91.62],
                data=dict(pose_folder="poses_wildhands"),
            ),
        ],
    ),
    "egobi-6": dict(
        title="The priors' separability over all opposite pairs, with no training",
        columns={"AUC": "auc", "d'": "d_prime"},
        scale=1,
        rows=[
            dict(
                name=f"{prior}, {method}",
                config=_PAPERS,
                paper=paper if method == "paper" else None,
                prior=prior,
                parts={"mmhand.MotionPriors": dict(method=method)},
            )
            for method in ("paper", "robust")
            for prior, paper in (("rotation", [0.822, 1.084]), ("direction", [0.840, 1.453]))
        ],
    ),
    "egobi-7": dict(
        title="Baselines",
        columns=_TOP1,
        rows=[
            dict(name="C2D", config="c2d_r50", paper=[58.64]),
            dict(name="SlowFast", config="slowfast_r50", paper=[67.14]),
            {**_inputs("Base", [83.15]), "name": "HTT"},
        ],
    ),
    "egobi-8": _COMBINATIONS,
    "egobi-9": dict(
        title="Leave one subject out",
        columns=_TOP1,
        rows=[
            dict(
                name="HTT + BMP",
                config=_PAPERS,
                paper=[91.14],
                folds={
                    subject: dict(test_subject=subject)
                    for subject in ("hg", "jl", "kl", "pc", "sp")
                },
            )
        ],
    ),
    "egobi-12": dict(
        title="Window and clip lengths",
        columns=_TOP1,
        rows=[
            dict(
                name=f"window {window}, clip {length}",
                config=_PAPERS,
                paper=[figure],
                options={"model.window": window},
                parts={"mmhand.SampleClip": dict(clip_length=length)},
                train_data=dict(seconds_per_sample=length / 30),
            )
            for window, figures in _WINDOW_FIGURES.items()
            for length, figure in zip((64, 128, 256), figures)
        ],
    ),
}
