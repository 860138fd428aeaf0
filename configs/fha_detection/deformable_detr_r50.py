_base_ = "mmdet::deformable_detr/deformable-detr_r50_16xb2-50e_coco.py"

load_from = "mmdet::deformable_detr/deformable-detr_r50_16xb2-50e_coco.py"
data = "data/fha_kitchens"
