# No model has Results or Weights: none was trained on a full data set.
Collections:
  - Name: MG-HAD
    Paper:
      Title: Multi-Granularity Hand Action Detection
      URL: https://github.com/superZ678/MG-HAD

Models:
  - Name: mghad_r50_12e
    In Collection: MG-HAD
    Config: configs/mghad/mghad_r50_12e.py
  - Name: mghad_r50_24e
    In Collection: MG-HAD
    Config: configs/mghad/mghad_r50_24e.py
  - Name: mghad_swinl_12e
    In Collection: MG-HAD
    Config: configs/mghad/mghad_swinl_12e.py
  - Name: mghad_tiny
    In Collection: MG-HAD
    Config: configs/mghad/mghad_tiny.py
  - Name: mghad_plus_r50_12e
    In Collection: MG-HAD
    Config: configs/mghad/mghad_plus_r50_12e.py
  - Name: mghad_plus_tiny
    In Collection: MG-HAD
    Config: configs/mghad/mghad_plus_tiny.py
  - Name: mghad_dinov2
    In Collection: MG-HAD
    Config: configs/mghad/mghad_dinov2.py
  - Name: mghad_dinov2_gpu
    In Collection: MG-HAD
    Config: configs/mghad/mghad_dinov2_gpu.py
