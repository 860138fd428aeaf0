"""Lets an iteration-based run go on without loading every batch that it has trained on."""

import itertools
from collections.abc import Iterator
from typing import Any

from mmengine.dataset import InfiniteSampler
from mmengine.runner import IterBasedTrainLoop


class _FromBatch:
    """A batch sampler whose first pass leaves out its first `skipped` batches."""

    def __init__(self, batches: Any, skipped: int) -> None:
        self.sampler, self._batches, self._skipped = batches.sampler, batches, skipped

    def __len__(self) -> int:
        return len(self._batches)

    def __iter__(self) -> Iterator[list[int]]:
        skipped, self._skipped = self._skipped, 0  # here, and not where the loader asks in vain
        yield from itertools.islice(self._batches, skipped, None)


def _batches(loader: Any, endless: Any, done: int) -> Iterator[Any]:
    yield from itertools.repeat(None, done)
    epoch, skipped = 0, done
    if isinstance(loader.sampler, InfiniteSampler):
        loader.sampler.indices = loader.sampler._indices_of_rank()  # workers have read ahead
    else:
        epoch, skipped = divmod(done, len(loader))
        if hasattr(loader.sampler, "set_epoch"):
            loader.sampler.set_epoch(epoch)
    # A loader refuses a new sampler, and keeps the old one in its persistent workers.
    vars(loader).update(batch_sampler=_FromBatch(loader.batch_sampler, skipped), _iterator=None)
    batches = endless(loader)
    batches._epoch = epoch
    yield from batches


def skip_trained_batches(loop: Any) -> None:
    """The stock loop draws a batch for each step that is done. Those become empty."""
    if isinstance(loop, IterBasedTrainLoop) and loop.dataloader.batch_sampler is not None:
        endless = type(loop.dataloader_iterator)
        loop.dataloader_iterator = _batches(loop.dataloader, endless, loop.iter)
