"""CUDA graphs imitated on the CPU: a replay repeats the recorded operators on the same tensors.

Like the real ones they skip all Python and refuse to wait for a value. They share no memory pool.
"""

import contextlib
import types

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

from mmhand.acceleration import graphs
from mmhand.detection import batched_loss, detector_graphs, head
from mmhand.ops.assignment import assign

_NEED_THE_HOST = ("_local_scalar_dense", "nonzero", "masked_select", "lift_fresh")

# One operator, as the matching kernel is on a GPU.
_library = torch.library.Library("imitation", "DEF")
_library.define("assign(Tensor costs, Tensor bounds, bool on_device) -> Tensor")
_library.impl("assign", lambda costs, bounds, _: assign(costs, bounds, False), "CPU")


class Graph(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.calls = []

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        assert operator.overloadpacket.__name__ not in _NEED_THE_HOST
        result = operator(*args, **kwargs or {})
        if not (operator.is_view or torch.Tag.inplace_view in operator.tags):
            with torch._C._DisableTorchDispatch():
                tensors = tree_map_only(
                    torch.Tensor, lambda t: t.data, (args, kwargs or {}, result)
                )
            self.calls.append((operator, *tensors))
        return result

    def capture_begin(self, pool, capture_error_mode):
        self._random_state = torch.get_rng_state()
        self.__enter__()

    def capture_end(self):
        self.__exit__(None, None, None)
        torch.set_rng_state(self._random_state)

    @torch.no_grad()
    @torch.autocast("cpu", enabled=False)
    def replay(self):
        for operator, args, kwargs, recorded in self.calls:
            for old, new in zip(tree_leaves(recorded), tree_leaves(operator(*args, **kwargs))):
                if isinstance(old, torch.Tensor) and old.data_ptr() != new.data_ptr():
                    old.copy_(new)


def imitate_graphs(monkeypatch):
    stream = types.SimpleNamespace(wait_stream=lambda _: None)
    fork_rng = torch.random.fork_rng
    for owner, name, imitation in (
        (torch.cuda, "CUDAGraph", Graph),
        (torch.cuda, "current_stream", lambda: stream),
        (torch.cuda, "stream", contextlib.nullcontext),
        (torch.cuda, "synchronize", lambda: None),
        (torch.cuda, "graph_pool_handle", object),
        (torch._C, "_cuda_clearCublasWorkspaces", lambda: None),
        (torch.random, "fork_rng", lambda devices, **options: fork_rng([], **options)),
        (graphs, "_side_stream", lambda _: stream),
        (detector_graphs, "can_replay", lambda _: True),
        (head, "can_replay", lambda _: True),
        (batched_loss, "assign", torch.ops.imitation.assign),
        (head, "stays_on_device", lambda _, boxes, queries: boxes <= queries),
    ):
        monkeypatch.setattr(owner, name, imitation, raising=owner is not torch._C)
