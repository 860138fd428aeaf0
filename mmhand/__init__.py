"""What hands do in video: MG-HAD and HTT + BMP on OpenMMLab."""

from mmhand.compat.import_hook import install_repairs

__version__ = "0.1.0"

install_repairs()
