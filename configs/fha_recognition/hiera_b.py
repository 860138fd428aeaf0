# timm's Hiera, shaped for video. Neither timm nor mmaction2 has its Kinetics weights, so it
# starts from scratch unless `load_from` names some.
_base_ = "videomae_v2_b.py"

load_from = None
model = dict(
    backbone=dict(
        _delete_=True,
        type="mmhand.Hiera",
        embed_dim=96,
        num_heads=1,
        stages=(2, 3, 16, 3),
        img_size=(16, 224, 224),
        patch_kernel=(3, 7, 7),
        patch_stride=(2, 4, 4),
        patch_padding=(1, 3, 3),
        q_stride=(1, 2, 2),
        mask_unit_size=(1, 8, 8),
        sep_pos_embed=True,
    )
)
