# No model has Results or Weights: none was trained on a full data set.
Collections:
  - Name: FHA-Kitchens detection track
    Paper:
      Title: Multi-Granularity Hand Action Detection
      URL: https://github.com/superZ678/MG-HAD

Models:
  - Name: dab_detr_r50
    In Collection: FHA-Kitchens detection track
    Config: configs/fha_detection/dab_detr_r50.py
  - Name: ddq_r50
    In Collection: FHA-Kitchens detection track
    Config: configs/fha_detection/ddq_r50.py
  - Name: deformable_detr_r50
    In Collection: FHA-Kitchens detection track
    Config: configs/fha_detection/deformable_detr_r50.py
  - Name: detr_r50
    In Collection: FHA-Kitchens detection track
    Config: configs/fha_detection/detr_r50.py
  - Name: dino_r50
    In Collection: FHA-Kitchens detection track
    Config: configs/fha_detection/dino_r50.py
  - Name: faster_rcnn_r50
    In Collection: FHA-Kitchens detection track
    Config: configs/fha_detection/faster_rcnn_r50.py
  - Name: yolox_s
    In Collection: FHA-Kitchens detection track
    Config: configs/fha_detection/yolox_s.py
