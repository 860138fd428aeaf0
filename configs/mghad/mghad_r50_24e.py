_base_ = "mghad_r50_12e.py"

train_cfg = dict(max_epochs=24)
param_scheduler = [dict(type="MultiStepLR", by_epoch=True, milestones=[20], gamma=0.1)]
