# No model has Results or Weights: none was trained on a full data set.
Collections:
  - Name: FHA-Kitchens recognition track
    Paper:
      Title: Multi-Granularity Hand Action Detection
      URL: https://github.com/superZ678/MG-HAD

Models:
  - Name: c2d_r50
    In Collection: FHA-Kitchens recognition track
    Config: configs/fha_recognition/c2d_r50.py
  - Name: hiera_b
    In Collection: FHA-Kitchens recognition track
    Config: configs/fha_recognition/hiera_b.py
  - Name: slowfast_r50
    In Collection: FHA-Kitchens recognition track
    Config: configs/fha_recognition/slowfast_r50.py
  - Name: stgcn_hands
    In Collection: FHA-Kitchens recognition track
    Config: configs/fha_recognition/stgcn_hands.py
  - Name: tsn_r50
    In Collection: FHA-Kitchens recognition track
    Config: configs/fha_recognition/tsn_r50.py
  - Name: video_swin_b
    In Collection: FHA-Kitchens recognition track
    Config: configs/fha_recognition/video_swin_b.py
  - Name: videomae_v2_b
    In Collection: FHA-Kitchens recognition track
    Config: configs/fha_recognition/videomae_v2_b.py
