"""Faster ways to the same results: CUDA graphs, the canvas, folded convolutions and memory."""
