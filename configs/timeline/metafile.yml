# No model has Weights. docs/timeline.md has the results.
Collections:
  - Name: Timelines

Models:
  - Name: timeline_pose
    In Collection: Timelines
    Config: configs/timeline/timeline_pose.py
  - Name: timeline_rgb
    In Collection: Timelines
    Config: configs/timeline/timeline_rgb.py
  - Name: gesture_pose
    In Collection: Timelines
    Config: configs/timeline/gesture_pose.py
