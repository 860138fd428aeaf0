"""The steps from a video or its poses to a model's input. The wings register them."""
