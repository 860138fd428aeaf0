"""Repairs to the released OpenMMLab packages, made as each faulty module is imported.

The start-up hook loads this folder under the name ``_mmhand_repairs``, so its files import each
other relatively, and nothing else of mmhand until an operator is called.
"""
