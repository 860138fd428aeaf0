"""Each repair, in a fresh process that never imports mmhand itself."""

import textwrap

import pytest

from tests.helpers import run_python


def fresh(code, *args, **options):
    return run_python("-c", textwrap.dedent(code), *args, **options)


def test_other_programs_pay_nothing():
    listing = "import sys; print(*sys.modules)"
    loaded = set(fresh(listing).stdout.split())
    assert {name for name in loaded if "mmhand" in name and "editable" not in name} == {
        "_mmhand_repairs",
        "_mmhand_repairs.import_hook",
    }
    assert loaded.isdisjoint({"torch", "numpy", "typing", "importlib.metadata"})


def test_the_repairs_can_be_turned_off():
    assert "mmcv._ext" in fresh("import mmcv.ops", check=False, MMHAND_NO_REPAIRS="1").stderr


def test_a_second_checkout_runs_its_own_code(tmp_path):
    (tmp_path / "mmhand").mkdir()
    (tmp_path / "mmhand" / "__init__.py").write_text("WHOSE = 'second'")
    code = "import mmengine.config, mmhand; print(mmhand.WHOSE)"
    assert fresh(code, cwd=tmp_path).stdout.strip() == "second"


def test_a_compiled_extension_is_left_in_charge(tmp_path):
    (tmp_path / "mmcv" / "utils").mkdir(parents=True)
    for name in ("__init__.py", "utils/__init__.py"):
        (tmp_path / "mmcv" / name).touch()
    (tmp_path / "mmcv" / "_ext.py").touch()
    (tmp_path / "mmcv" / "utils" / "ext_loader.py").write_text("load_ext = 'compiled'")
    code = "from mmcv.utils.ext_loader import load_ext; print(load_ext)"
    assert fresh(code, cwd=tmp_path).stdout.strip() == "compiled"


def test_mmcv_still_says_that_it_is_not_compiled():
    fresh("""
        import sys, mmcv.ops
        from mmcv.utils import collect_env
        from mmengine.utils.dl_utils import mmcv_full_available

        assert collect_env()["MMCV Compiler"] == "n/a"
        assert not mmcv_full_available() and not mmcv.utils.ext_loader.check_ops_exist()
        assert hasattr(sys.modules["pkgutil"], "find_loader") is (sys.version_info < (3, 14))
        assert "mmhand" not in sys.modules
    """)


def test_mmdet_imports_and_its_operators_work():
    fresh("""
        import mmdet.models, pytest, torch, torchvision
        from mmcv import ops
        from mmcv.ops.multi_scale_deform_attn import *
        from mmdet.models.losses.focal_loss import py_sigmoid_focal_loss, sigmoid_focal_loss

        def same(ours, reference, *inputs):
            upstream = torch.randn_like(reference)
            grads = (torch.autograd.grad(out, inputs, upstream) for out in (ours, reference))
            torch.testing.assert_close((ours, *next(grads)), (reference, *next(grads)), atol=1e-4, rtol=1e-4)

        torch.manual_seed(0)
        boxes = torch.tensor([[0, 0, 10, 10], [1, 1, 10, 10], [20, 20, 30, 30.0]])
        assert ops.nms(boxes, torch.tensor([0.5, 0.9, 0.7]), 0.5)[1].tolist() == [1, 2]

        maps, rois = torch.randn(1, 2, 9, 9, requires_grad=True), torch.tensor([[0, 1, 2, 13, 11.0]])
        reference = torchvision.ops.roi_align(maps, rois, 3, 0.5, aligned=True)
        same(ops.roi_align(maps, rois, 3, 0.5), reference, maps)

        logits, labels = torch.randn(5, 3, requires_grad=True), torch.tensor([0, 3, 2, 1, 3])
        one_hot = torch.nn.functional.one_hot(labels)[:, :3]
        same(sigmoid_focal_loss(logits, labels), py_sigmoid_focal_loss(logits, one_hot), logits)

        value, shapes = torch.randn(1, 12, 2, 8, requires_grad=True), torch.tensor([[3, 4]])
        at, weights = (torch.rand(1, 5, 2, 1, 2, *xy, requires_grad=True) for xy in ((2,), ()))
        ours = MultiScaleDeformableAttnFunction.apply(value, shapes, torch.tensor([0]), at, weights, 64)
        same(ours, multi_scale_deformable_attn_pytorch(value, shapes, at, weights), value, at, weights)

        with pytest.raises(NotImplementedError, match="softnms needs a compiled mmcv"):
            ops.soft_nms(boxes, torch.ones(3))
    """)


def test_mmaction_imports_beside_a_current_transformers(tmp_path):
    """The stand-in has a current version and, like it, lacks the helpers that mmaction2 wants."""
    (tmp_path / "transformers").mkdir()
    for name in ("__init__.py", "modeling_utils.py"):
        (tmp_path / "transformers" / name).touch()
    (tmp_path / "transformers-5.0.0.dist-info").mkdir()
    (tmp_path / "transformers-5.0.0.dist-info" / "METADATA").write_text(
        "Metadata-Version: 2.1\nName: transformers\nVersion: 5.0.0\n"
    )
    code = """
        import mmaction.models, numpy as np, pytest
        from mmaction.datasets.transforms import ColorJitter, PoseCompact

        with pytest.raises(ImportError, match="lacks DRN"):
            mmaction.models.localizers.DRN()
        joints = np.array([[[[10.0, 10], [50, 50]]]])
        assert PoseCompact(padding=0)(dict(keypoint=joints, img_shape=(99, 99)))["img_shape"] == (40, 40)
        red = np.array([[[255.0, 0, 0]]])
        assert ColorJitter.adjust_hue(red, -60.5 / 255).tolist() == [[[0, 0, 255]]]
        assert hasattr(np, "Inf") == (np.__version__ < "2")
    """
    fresh(code, cwd=tmp_path)


def test_configs_inherit_across_packages_and_find_our_types(tmp_path):
    (tmp_path / "stock.py").write_text("_base_ = 'mmdet::dino/dino-4scale_r50_8xb2-12e_coco.py'")
    (tmp_path / "tsn.py").write_text("_base_ = 'mmaction::_base_/models/tsn_r50.py'")
    (tmp_path / "ours.py").write_text("_base_ = 'mmhand::mghad/mghad_tiny.py'")
    code = """
        import sys
        from mmengine import Config, MODELS

        assert Config.fromfile("stock.py").model.type == "DINO"
        assert Config.fromfile("tsn.py").model.type == "Recognizer2D"
        model = MODELS.build(Config.fromfile("ours.py").model)
        assert type(model.backbone).__module__ == "mmdet.models.backbones.resnet"
        assert "mmaction" not in sys.modules
    """
    fresh(code, cwd=tmp_path)


def test_a_spawned_worker_is_repaired_too(tmp_path):
    (tmp_path / "spawn.py").write_text(
        textwrap.dedent("""
        import multiprocessing

        def work():
            from mmcv.ops import nms

        if __name__ == "__main__":
            worker = multiprocessing.get_context("spawn").Process(target=work)
            worker.start()
            worker.join()
            print(worker.exitcode)
        """)
    )
    assert run_python(tmp_path / "spawn.py").stdout.strip() == "0"


ANOTHER_PROGRAM = """
    import argparse, os, pickle, zipfile, numpy as np, pytest, torch
    from mmengine import ConfigDict
    from mmengine.model import BaseModel
    from mmengine.runner import Runner, CheckpointLoader

    class Line(BaseModel):
        def __init__(self):
            super().__init__()
            self.slope = torch.nn.Parameter(torch.ones(1))
        def forward(self, x, mode):
            return {"loss": (self.slope * x[0]).sum()}

    class Data(list):
        metainfo = {"parts": ConfigDict(hand=dict(joints=21))}

    class Call:
        def __init__(self, *call):
            self.call = call
        def __reduce__(self):
            return self.call

    def runner(epochs, **options):
        data = torch.utils.data.DataLoader(Data([{"x": torch.ones(1)}] * 2))
        optimiser = dict(optimizer=dict(type="SGD", lr=0.25))
        loop = dict(by_epoch=True, max_epochs=epochs)
        return Runner(Line(), ".", data, train_cfg=loop, optim_wrapper=optimiser, **options)
"""


@pytest.mark.parametrize(
    "start",
    [
        "",
        "import mmengine.runner, os; os.environ.pop('MMHAND_NO_REPAIRS'); import mmhand",
    ],
)
def test_another_programs_run_resumes_and_no_more_than_plain_data_is_let_in(tmp_path, start):
    """Also where MMEngine was imported before the repairs."""
    code = """
    runner(1).train()
    checkpoint = CheckpointLoader.load_checkpoint("epoch_1.pth")
    checkpoint["meta"].update(args=argparse.Namespace(lr=1), score=np.float32(0.5))
    torch.save(checkpoint, "saved.pth")
    # As NumPy 1 names its functions, in every published checkpoint.
    with zipfile.ZipFile("saved.pth") as new, zipfile.ZipFile("epoch_1.pth", "w") as old:
        for name in new.namelist():
            old.writestr(name, new.read(name).replace(b"numpy._core", b"numpy.core"))
    allowed = set(torch.serialization.get_safe_globals())
    assert runner(2, resume=True).train().slope.item() == 0
    assert set(torch.serialization.get_safe_globals()) == allowed

    for payload in (Call(os.mkdir, ("ran",)), Call(getattr, (np.ndarray, "dump"))):
        torch.save({"meta": payload}, "bad.pth")
        with pytest.raises(pickle.UnpicklingError):
            CheckpointLoader.load_checkpoint("bad.pth")
    assert not os.path.exists("ran")
    """
    code = start + textwrap.dedent(ANOTHER_PROGRAM + code)
    fresh(code, cwd=tmp_path, MMHAND_NO_REPAIRS="1" if start else "")


def test_a_program_keeps_its_own_choice_to_unpickle_and_our_commands_do_not_follow_it(tmp_path):
    code = """
    torch.hub.set_dir("hub")
    os.makedirs("hub/checkpoints")
    torch.save({"meta": Call(os.mkdir, ("ran",))}, "hub/checkpoints/bad.pth")
    from mmhand.engine.plain_loading import plain_checkpoints_only

    # The address is never visited: the file is in the cache.
    for name in ("hub/checkpoints/bad.pth", "http://localhost/bad.pth"):
        with plain_checkpoints_only(), pytest.raises(pickle.UnpicklingError):
            CheckpointLoader.load_checkpoint(name)
        assert not os.path.exists("ran")
        CheckpointLoader.load_checkpoint(name)
        os.rmdir("ran")
    """
    fresh(ANOTHER_PROGRAM + code, cwd=tmp_path, TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD="1")
