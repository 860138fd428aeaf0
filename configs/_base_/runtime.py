# Hooks and logging for both wings. Each wing adds its host's scope and visualiser.
default_hooks = dict(
    timer=dict(type="IterTimerHook"),
    logger=dict(type="LoggerHook", interval=50),
    param_scheduler=dict(type="ParamSchedulerHook"),
    sampler_seed=dict(type="DistSamplerSeedHook"),
    checkpoint=dict(type="mmhand.SafeCheckpointHook", interval=1, max_keep_ckpts=3),
    precision=dict(type="mmhand.PrecisionHook", precision="auto"),
    cpu_memory=dict(type="mmhand.CpuMemoryHook"),
    epoch_seed=dict(type="mmhand.EpochSeedHook"),
    finite_loss=dict(type="mmhand.FiniteLossHook"),
)
env_cfg = dict(
    cudnn_benchmark=False,
    mp_cfg=dict(mp_start_method="fork", opencv_num_threads=0),
    dist_cfg=dict(backend="nccl"),
)
log_processor = dict(type="LogProcessor", window_size=50, by_epoch=True)
log_level = "INFO"
load_from = None
resume = False
val_cfg = dict(type="ValLoop")
test_cfg = dict(type="TestLoop")
