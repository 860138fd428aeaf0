"""CUDA graphs: a part of a model, forward and backward, for the price of one launch."""

import functools
import logging
import threading
import weakref
from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import torch
from torch import Tensor, nn
from torch.autograd.function import once_differentiable
from torch.utils.checkpoint import checkpoint

from mmhand.acceleration.agreement import require_agreement
from mmhand.acceleration.notices import say_off
from mmhand.acceleration.replayable import Replayable

Tensors = Sequence[Tensor]

# Inputs of further shapes run eagerly.
_MAX_GRAPHS = 128


class _Scope(nn.Module):
    """Lets ``functional_call`` stand other tensors in for a module's parameters."""

    def __init__(self, owner: nn.Module) -> None:
        super().__init__()
        self.owner = owner

    def forward(self, work: Callable[[], None]) -> None:
        work()


class _Graph:
    """One shape's recording, and the fixed tensors that it reads and writes."""

    def __init__(self) -> None:
        self.forward, self.backward = torch.cuda.CUDAGraph(), torch.cuda.CUDAGraph()
        self.inputs: Tensors = ()
        self.outputs: Tensors = ()
        self.output_grads: dict[int, Tensor] = {}  # by place among the outputs
        self.grads: dict[int, Tensor] = {}  # by place among the inputs and parameters

    @torch.no_grad()
    def fill(self, inputs: Tensors) -> None:
        for fixed, given in zip(self.inputs, inputs):
            fixed.copy_(given)

    def run(self, inputs: Tensors) -> tuple[Tensor, ...]:
        self.fill(inputs)
        self.forward.replay()
        return tuple(output.clone() for output in self.outputs)

    def run_backward(self, output_grads: Tensors | dict[int, Tensor]) -> None:
        """Fills `grads`."""
        for place, fixed in self.output_grads.items():
            fixed.copy_(output_grads[place])
        self.backward.replay()


class _Claim:
    """Lives from a replayed forward pass to its backward pass, which needs its activations."""


class _Replay(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, graph: _Graph, claim: _Claim, *tensors: Tensor) -> tuple[Tensor, ...]:
        ctx.graph, ctx.claim = graph, claim
        outputs = graph.run(tensors)
        ctx.mark_non_differentiable(
            *(output for place, output in enumerate(outputs) if place not in graph.output_grads)
        )
        return outputs

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, *output_grads: Tensor) -> tuple[Tensor | None, ...]:
        if ctx.claim is None:
            raise RuntimeError("a second backward pass needs `cuda_graphs=False` in the model")
        graph, ctx.claim = ctx.graph, None
        graph.run_backward(output_grads)
        # Copies: autograd keeps what it is given, and the next replay writes here again.
        copies = dict(zip(graph.grads, torch._foreach_mul(list(graph.grads.values()), 1)))
        return None, None, *map(copies.get, range(len(ctx.needs_input_grad) - 2))


class Graphs:
    """Records a function once for each shape of its inputs, and replays it from then on.

    The function takes tensors and returns a tuple of them. It must not wait for the device or copy
    from the host. Unlike ``torch.cuda.make_graphed_callables``, all shapes share one set of buffers
    and activations, so many shapes take the memory of the largest.

    The first recording, for training and for inference, is replayed and compared with the eager
    result. After a difference, or an error in any recording, the function runs eagerly for good.

    Args:
        part: what the log calls it.
        patience: how many times a shape runs eagerly before it is worth recording.
    """

    def __init__(self, part: str, patience: int = 0) -> None:
        self._part, self._patience, self._has_failed = part, patience, False
        self._seen: Counter[int] = Counter()
        self._lock = threading.Lock()
        self._claim: Callable[[], _Claim | None] = lambda: None
        self._forget()

    def __reduce__(self) -> tuple[type, tuple[str, int]]:
        """A copy of a model has other weights, and starts with no graphs."""
        return Graphs, (self._part, self._patience)

    def __len__(self) -> int:
        return len(self._graphs)

    def _forget(self) -> None:
        self._graphs: dict[Hashable, _Graph] = {}
        self._buffers: dict[Hashable, Tensor] = {}
        self._largest, self._addresses = 0, [0]
        self._pool: Any = None
        self._checked: set[Hashable] = set()

    def __call__(
        self,
        function: Callable[..., Tensors],
        inputs: Tensors,
        replayable: Replayable,
        settings: Hashable = None,
    ) -> Tensors:
        """`function(*inputs)`, whose work depends on `replayable`, `settings` and nothing else."""
        is_usable = not self._has_failed and self._claim() is None
        if not is_usable or not self._lock.acquire(blocking=False):
            return function(*inputs)
        try:
            graph = self._graph_for(function, inputs, replayable, settings)
            if graph is None:
                return function(*inputs)
            if not graph.grads:
                return graph.run(inputs)
            claim = _Claim()
            self._claim = weakref.ref(claim)
            return _Replay.apply(graph, claim, *inputs, *replayable.parameters)
        finally:
            self._lock.release()

    def _graph_for(
        self,
        function: Callable[..., Tensors],
        inputs: Tensors,
        replayable: Replayable,
        settings: Hashable,
    ) -> _Graph | None:
        learns = torch.is_grad_enabled()
        wanted = tuple(learns and each.requires_grad for each in (*inputs, *replayable.parameters))
        device = inputs[0].device.type
        precision = torch.get_autocast_dtype(device), torch.is_autocast_enabled(device)
        shapes = tuple((each.shape, each.dtype) for each in inputs)
        tf32 = torch.backends.cuda.matmul.fp32_precision
        key = shapes, wanted, precision, tf32, replayable.settings, settings
        moved = replayable.addresses != self._addresses
        if key in self._graphs and not moved:
            return self._graphs[key]
        self._seen[hash(key)] += 1
        if self._seen[hash(key)] <= self._patience:
            return None
        if len(self) >= _MAX_GRAPHS and not moved:
            say_off("A CUDA graph for new shapes", f"{_MAX_GRAPHS} are recorded already")
            return None

        # A smaller shape fits into the blocks that a larger one left, but not the other way round.
        size = max(each.numel() for each in inputs) * (2 if any(wanted) else 1)
        if moved or size > self._largest:
            torch.cuda.synchronize()
            self._forget()
            torch.cuda.empty_cache()
            self._largest, self._addresses = size, replayable.addresses
        kind = any(wanted), precision
        try:
            with (
                torch.inference_mode(False),
                torch.set_grad_enabled(learns),
                torch.autocast(device, *precision, cache_enabled=False),
            ):
                graph = self._record(function, inputs, replayable, kind not in self._checked)
        except Exception as error:  # if it is the function's own, the eager call raises it again
            self._has_failed = True
            self._forget()
            cause = (str(error).strip() or type(error).__name__).splitlines()[0].rstrip(".")
            part = f"The CUDA graph of {self._part}"
            say_off(part, f"it failed, and that part now runs eagerly: {cause}", logging.WARNING)
            return None
        self._checked.add(kind)
        self._graphs[key] = graph
        return graph

    def _fixed(self, role: str, tensors: dict[int, Tensor]) -> dict[int, Tensor]:
        """For each tensor one like it, in memory that every shape's graph uses for that role."""
        fixed = {}
        for place, tensor in tensors.items():
            slot = role, place, tensor.dtype
            if slot not in self._buffers or len(self._buffers[slot]) < tensor.numel():
                self._buffers[slot] = tensor.new_empty(tensor.numel())
            strides = torch.empty_like(tensor, device="meta").stride()
            fixed[place] = self._buffers[slot].as_strided(tensor.shape, strides)
        return fixed

    def _record(
        self,
        function: Callable[..., Tensors],
        inputs: Tensors,
        replayable: Replayable,
        is_first: bool,
    ) -> _Graph:
        graph, owner, parameters = _Graph(), replayable.owner, replayable.parameters
        graph.inputs = list(self._fixed("input", dict(enumerate(inputs))).values())
        graph.fill(inputs)
        # New leaves: the old ones tie autograd to the default stream, which cannot be recorded.
        leaves = [
            tensor.detach().requires_grad_(given.requires_grad and torch.is_grad_enabled())
            for tensor, given in zip((*graph.inputs, *parameters), (*inputs, *parameters))
        ]
        learning = _needing_grads(leaves)

        def forward() -> Tensors:
            return function(*leaves[: len(inputs)])

        def backward(outputs: dict[int, Tensor], grads: dict[int, Tensor]) -> dict[int, Tensor]:
            with torch.autocast(inputs[0].device.type, enabled=False):
                found = torch.autograd.grad(
                    [*outputs.values()], [*learning.values()], [*grads.values()], allow_unused=True
                )
            return {place: grad for place, grad in zip(learning, found) if grad is not None}

        def eagerly() -> tuple[dict[int, Tensor], dict[int, Tensor], dict[int, Tensor]]:
            """The outputs, random gradients of them, and the gradients that follow from those."""
            results = forward()
            outputs = _needing_grads(results)
            pulls = {place: torch.randn_like(output) for place, output in outputs.items()}
            grads = backward(outputs, pulls) if outputs else {}
            return {place: each.detach() for place, each in enumerate(results)}, pulls, grads

        def check_and_record() -> None:
            # Each side starts from the same random state, and leaves the run's own as it was.
            with torch.random.fork_rng([inputs[0].device]):
                outputs, pulls, grads = eagerly()  # also loads libraries and compiles kernels
            torch.cuda.empty_cache()
            record()
            with torch.random.fork_rng([inputs[0].device]):
                require_agreement("output", outputs, dict(enumerate(graph.run(inputs))))
                if pulls:
                    graph.run_backward(pulls)
                    require_agreement("gradient", grads, graph.grads)

        def record() -> None:
            self._pool = self._pool or torch.cuda.graph_pool_handle()
            with _recording(graph.forward, self._pool):
                results = forward()
                graph.outputs = list(self._kept("output", dict(enumerate(results))).values())
            if outputs := _needing_grads(results):
                graph.output_grads = self._fixed("output grad", outputs)
                with _recording(graph.backward, self._pool):
                    graph.grads = self._kept("grad", backward(outputs, graph.output_grads))

        names = {id(parameter): f"owner.{name}" for name, parameter in owner.named_parameters()}
        stand_ins = {names[id(old)]: new for old, new in zip(parameters, leaves[len(inputs) :])}
        stream = _side_stream(inputs[0].device)
        stream.wait_stream(torch.cuda.current_stream())
        try:
            with torch.cuda.stream(stream):
                work = check_and_record if is_first else record
                torch.func.functional_call(_Scope(owner), stand_ins, (work,))
        finally:
            torch.cuda.current_stream().wait_stream(stream)
        return graph

    @torch.no_grad()
    def _kept(self, role: str, tensors: dict[int, Tensor]) -> dict[int, Tensor]:
        fixed = self._fixed(role, tensors)
        torch._foreach_copy_([*fixed.values()], [*tensors.values()])
        return fixed


def recomputed(function: Callable[[Tensor], Tensor], tensor: Tensor) -> Tensor:
    """`function(tensor)`, run again for its gradients. It must draw no random numbers, since a
    graph cannot save the generator's state."""
    return checkpoint(function, tensor, use_reentrant=False, preserve_rng_state=False)


def _needing_grads(tensors: Tensors) -> dict[int, Tensor]:
    return {place: tensor for place, tensor in enumerate(tensors) if tensor.requires_grad}


@functools.cache
def _side_stream(device: torch.device) -> torch.cuda.Stream:
    return torch.cuda.Stream(device)


@contextmanager
def _recording(graph: torch.cuda.CUDAGraph, pool: Any) -> Iterator[None]:
    """``torch.cuda.graph``, without waiting for the device and emptying its caches each time."""
    # As torch.compile does: cuBLAS's scratch memory must be the graph's, or it may be freed under it.
    torch._C._cuda_clearCublasWorkspaces()
    # Relaxed, since the data loader's and NCCL's threads go on calling CUDA.
    graph.capture_begin(pool, capture_error_mode="relaxed")
    try:
        yield
    finally:
        try:
            graph.capture_end()
        except RuntimeError:
            _leave_broken_recording(pool)
            raise
        finally:
            torch._C._cuda_clearCublasWorkspaces()


def _leave_broken_recording(pool: Any) -> None:
    """torch leaves its allocator and its generator recording. A whole recording resets the second."""
    with suppress(RuntimeError):
        torch._C._cuda_endAllocateToPool(torch.cuda.current_device(), pool)
    with suppress(RuntimeError), torch.cuda.graph(torch.cuda.CUDAGraph()):
        torch.zeros(1, device="cuda")
