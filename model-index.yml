Import:
  - configs/mghad/metafile.yml
  - configs/bmp/metafile.yml
  - configs/timeline/metafile.yml
  - configs/fha_detection/metafile.yml
  - configs/fha_recognition/metafile.yml
