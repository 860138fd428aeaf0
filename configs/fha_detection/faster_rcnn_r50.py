_base_ = "mmdet::faster_rcnn/faster-rcnn_r50_fpn_1x_coco.py"

load_from = "mmdet::faster_rcnn/faster-rcnn_r50_fpn_1x_coco.py"
data = "data/fha_kitchens"
auto_scale_lr = dict(enable=True)  # the rate is for eight GPUs
