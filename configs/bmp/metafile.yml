# No model has Results or Weights: none was trained on a full data set.
Collections:
  - Name: HTT + BMP
    Paper:
      Title: Egocentric Hand Activity Video Dataset and Bidirectional Motion-Priors for Hand Action Recognition
      URL: https://github.com/kuai-lab/acess26_EgocHand_Activity

Models:
  - Name: bmp_egobi_45e
    In Collection: HTT + BMP
    Config: configs/bmp/bmp_egobi_45e.py
  - Name: bmp_fpha_45e
    In Collection: HTT + BMP
    Config: configs/bmp/bmp_fpha_45e.py
  - Name: bmp_h2o_45e
    In Collection: HTT + BMP
    Config: configs/bmp/bmp_h2o_45e.py
  - Name: bmp_pose
    In Collection: HTT + BMP
    Config: configs/bmp/bmp_pose.py
  - Name: bmp_tiny
    In Collection: HTT + BMP
    Config: configs/bmp/bmp_tiny.py
  - Name: bmp_plus
    In Collection: HTT + BMP
    Config: configs/bmp/bmp_plus.py
  - Name: bmp_plus_tiny
    In Collection: HTT + BMP
    Config: configs/bmp/bmp_plus_tiny.py
