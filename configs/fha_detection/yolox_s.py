_base_ = "mmdet::yolox/yolox_s_8xb8-300e_coco.py"

load_from = "mmdet::yolox/yolox_s_8xb8-300e_coco.py"
data = "data/fha_kitchens"
auto_scale_lr = dict(enable=True)  # the rate is for eight GPUs
