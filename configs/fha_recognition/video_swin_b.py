_base_ = (
    "mmaction::recognition/swin/swin-base-p244-w877_in1k-pre_8xb8-amp-32x2x1-30e_kinetics400-rgb.py"
)

# The suffix is doubled in mmaction2's metafile, where this name is looked up.
load_from = (
    "mmaction::recognition/swin/"
    "swin-base-p244-w877_in1k-pre_8xb8-amp-32x2x1-30e_kinetics400-rgb.py.py"
)
data = "data/fha_kitchens"
