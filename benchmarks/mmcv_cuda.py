"""Builds mmcv's own CUDA kernels from the source in the mmcv-lite wheel, for an honest baseline."""

from pathlib import Path


def use_mmcvs_kernels() -> None:
    """Needs the CUDA toolkit and ninja. Otherwise a stock model would run on our kernel."""
    import mmcv
    from mmcv.utils import ext_loader
    from torch.utils.cpp_extension import load

    from mmhand.compat.import_hook import repairs_in_force

    if ext_loader.__name__ not in repairs_in_force:
        return  # a compiled mmcv
    extension = ext_loader.load_ext("_ext", [])
    source = Path(mmcv.__file__).parent / "ops" / "csrc"
    bindings = Path(__file__).with_name("mmcv_bindings.cpp")
    kernels = [
        source / "pytorch" / "cuda" / f"{name}_cuda.cu" for name in ("ms_deform_attn", "focal_loss")
    ]
    includes = [str(source / "common"), str(source / "common" / "cuda")]
    built = load("mmcv_baseline", [str(bindings), *map(str, kernels)], extra_include_paths=includes)
    for name in dir(built):
        if name.endswith(("_forward", "_backward")):
            # mmcv passes its last arguments by name, in the order of the kernel's own.
            function = getattr(built, name)
            setattr(extension, name, lambda *a, _call=function, **k: _call(*a, *k.values()))
