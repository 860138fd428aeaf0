"""The documented home of `import_poses`, whose work is done a layer above, in `mmhand.tracking`."""

from mmhand.tracking.conventions import import_poses

__all__ = ["import_poses"]
