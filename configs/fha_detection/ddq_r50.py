_base_ = "mmdet::ddq/ddq-detr-4scale_r50_8xb2-12e_coco.py"

load_from = "mmdet::ddq/ddq-detr-4scale_r50_8xb2-12e_coco.py"
data = "data/fha_kitchens"
