# timeline_pose, with frozen DINOv2-S features of each hand's crop and of the frame. They tell
# tools apart, and carry the timeline where a hand is unseen.
_base_ = "timeline_pose.py"

model = dict(backbone=dict(appearance_dims=2 * 384), stops_at_gaps=False)

_load = dict(
    type="mmhand.LoadAppearance", frame_rate="auto", encoder="vit_small_patch14_dinov2.lvd142m"
)
train_pipeline = [_load, dict(type="mmhand.RandomStretch"), dict(type="mmhand.PackTracks")]
test_pipeline = [_load, dict(type="mmhand.PackTracks")]
train_dataloader = dict(dataset=dict(pipeline=train_pipeline))
val_dataloader = dict(dataset=dict(pipeline=test_pipeline))
test_dataloader = val_dataloader
