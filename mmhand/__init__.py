"""What hands do in video: MG-HAD and HTT + BMP on OpenMMLab.

Every Python process imports this module through ``mmhand_repairs.pth``, so it stays tiny.
"""

from mmhand.compat import install_repairs

__version__ = "0.1.0"

install_repairs()
