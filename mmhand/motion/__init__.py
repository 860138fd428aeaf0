"""Hand geometry and the two motion priors, in NumPy and SciPy."""

from mmhand.motion.buffers import hand_priors, motion_buffers, tool_priors
from mmhand.motion.direction import direction_prior
from mmhand.motion.rotation import rotation_prior

__all__ = ["direction_prior", "hand_priors", "motion_buffers", "rotation_prior", "tool_priors"]
