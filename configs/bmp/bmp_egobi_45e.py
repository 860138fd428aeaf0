_base_ = "../_base_/bmp.py"

_dataset = dict(type="mmhand.EgoBiDataset", data_root="data/ego_bi", test_subject="hg")
train_dataloader = dict(dataset=dict(_dataset, split="train"))
val_dataloader = dict(dataset=dict(_dataset, split="test"))
test_dataloader = val_dataloader
