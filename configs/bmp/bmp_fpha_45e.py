# FPHA's hand types are not public, so that branch is off. `poses="measured"` uses its sensors.
_base_ = "../_base_/bmp.py"

model = dict(hand_type_head=None, cls_head=dict(num_classes=45), loss_proxy=dict(num_classes=45))

_dataset = dict(type="mmhand.FPHADataset", data_root="data/fpha", poses="estimated")
train_dataloader = dict(dataset=dict(_dataset, split="train"))
val_dataloader = dict(dataset=dict(_dataset, split="test"))
test_dataloader = val_dataloader
