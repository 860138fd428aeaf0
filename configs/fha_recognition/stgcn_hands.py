# ST-GCN with each hand as a person of 21 joints. NTU's weights fill all but the graph's own.
_base_ = "mmaction::skeleton/stgcn/stgcn_8xb16-joint-u100-80e_ntu60-xsub-keypoint-3d.py"

load_from = "mmaction::skeleton/stgcn/stgcn_8xb16-joint-u100-80e_ntu60-xsub-keypoint-3d.py"
data = "data/fha_kitchens"

_bones = [(joint, 0 if joint % 4 == 1 else joint - 1) for joint in range(1, 21)]
model = dict(
    backbone=dict(graph_cfg=dict(layout=dict(_delete_=True, num_node=21, inward=_bones, center=0)))
)

_open = dict(type="mmhand.OpenClip", source="poses")
_sample = dict(type="UniformSampleFrames", clip_len=100)
_finish = [
    dict(type="mmhand.LoadSkeletons", dims=3, bones=False, motion=False),
    dict(type="FormatGCNInput", num_person=2),
    dict(type="PackActionInputs"),
]
train_dataloader = dict(dataset=dict(dataset=dict(pipeline=[_open, _sample, *_finish])))
val_dataloader = dict(dataset=dict(pipeline=[_open, dict(_sample, test_mode=True), *_finish]))
test_dataloader = val_dataloader
