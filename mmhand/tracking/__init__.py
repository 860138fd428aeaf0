"""Finding hands in a recording, following them through it, and telling left from right."""
