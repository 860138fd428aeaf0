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


def skip_trained_batches(loop: Any) -> None:
    """The stock loop draws a batch for each step that is done. Those become empty."""
    if not isinstance(loop, IterBasedTrainLoop) or loop.dataloader.batch_sampler is None:
        return
    loader, epoch, skipped = loop.dataloader, 0, loop.iter
    if isinstance(loader.sampler, InfiniteSampler):
        loader.sampler.indices = loader.sampler._indices_of_rank()  # workers have read ahead
    else:
        epoch, skipped = divmod(loop.iter, len(loader))
        getattr(loader.sampler, "set_epoch", int)(epoch)
    # A loader refuses a new sampler, and keeps the old one in its persistent workers.
    vars(loader).update(batch_sampler=_FromBatch(loader.batch_sampler, skipped), _iterator=None)
    batches = type(loop.dataloader_iterator)(loader)
    batches._epoch = epoch
    loop.dataloader_iterator = itertools.chain(itertools.repeat(None, loop.iter), batches)
