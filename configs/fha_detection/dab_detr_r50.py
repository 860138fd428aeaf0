_base_ = "mmdet::dab_detr/dab-detr_r50_8xb2-50e_coco.py"

load_from = "mmdet::dab_detr/dab-detr_r50_8xb2-50e_coco.py"
data = "data/fha_kitchens"
