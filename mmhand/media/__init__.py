"""Video in and out, pose files and pose estimators."""
