_base_ = "mmdet::dino/dino-4scale_r50_8xb2-12e_coco.py"

load_from = "mmdet::dino/dino-4scale_r50_8xb2-12e_coco.py"
data = "data/fha_kitchens"
