# H2O's hand types are not public, so that branch is off. Nor are its test labels: to predict
# that split, give `--cfg-options test_dataloader.dataset.split=test`.
_base_ = "../_base_/bmp.py"

model = dict(hand_type_head=None, cls_head=dict(num_classes=36), loss_proxy=dict(num_classes=36))

_dataset = dict(type="mmhand.H2ODataset", data_root="data/h2o", poses="estimated")
train_dataloader = dict(dataset=dict(_dataset, split="train"))
val_dataloader = dict(dataset=dict(_dataset, split="val"))
test_dataloader = val_dataloader
