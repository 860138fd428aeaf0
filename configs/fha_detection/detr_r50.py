_base_ = "mmdet::detr/detr_r50_8xb2-150e_coco.py"

load_from = "mmdet::detr/detr_r50_8xb2-150e_coco.py"
data = "data/fha_kitchens"
