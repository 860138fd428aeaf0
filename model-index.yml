Import:
  - configs/mghad/metafile.yml
  - configs/bmp/metafile.yml
