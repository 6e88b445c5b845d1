"""Watch a plain PyTorch loop with a monitor."""

from collections.abc import Callable, Iterable
from typing import Any

from spurious.core.errors import InputError, option
from spurious.core.extras import needs_extra
from spurious.tables.text import quote
from spurious.training.progress.monitor import Monitor

with needs_extra("torch"):
    import torch
    from torch.nn.modules.batchnorm import _BatchNorm
    from torch.utils.data import BatchSampler, DataLoader, SequentialSampler

__all__ = ["validate"]


def validate(
    monitor: Monitor,
    model: torch.nn.Module,
    validation: Any,
    loss: Callable[[Any, Any], torch.Tensor],
    *,
    training_loss: Any = None,
) -> float:
    """Record the model as the monitor's next checkpoint, and return the open rows' mean loss.

    `validation` is a pair of tensors (inputs, targets), or a DataLoader of such pairs.
    `loss(model(inputs), targets)` gives one loss for each row. Call this once before training,
    since the report's `gain` is measured from checkpoint 0.
    """
    _require_rowwise(model)
    device = next((parameter.device for parameter in model.parameters()), None)
    found = []
    with torch.no_grad():
        for batch in _batches(validation, monitor.rows):
            if not _is_pair(batch):
                raise InputError(
                    "each batch must be a pair of tensors (inputs, targets); for another form, "
                    "compute each row's loss yourself and pass them to the monitor's record"
                )
            inputs, targets = (part.to(device) for part in batch)
            losses, rows = loss(model(inputs), targets), len(targets)
            if not torch.is_tensor(losses) or losses.shape not in ((rows,), (rows, 1)):
                raise InputError(
                    f'{option("loss")} must give a tensor of one loss for each row; use reduction="'
                    "none\", and average over a row's tokens or outputs"
                )
            found.append(losses.reshape(-1))
    return monitor.record(torch.cat(found), training_loss=training_loss)


def _require_rowwise(model: torch.nn.Module) -> None:
    """A row's loss must not depend on its batch, nor the model absorb sealed rows."""
    for name, module in model.named_modules():
        part = f"the model's part {quote(name)}" if name else "the model"
        if module.training:
            raise InputError(f"{part} is in training mode; call model.eval() first")
        if isinstance(module, _BatchNorm) and module.running_mean is None:
            raise InputError(
                f"{part} normalises by its batch even in evaluation mode, which mixes sealed rows "
                "with open ones; build it with track_running_stats=True"
            )


def _is_pair(batch: Any) -> bool:
    return isinstance(batch, tuple | list) and len(batch) == 2 and all(map(torch.is_tensor, batch))


def _batches(validation: Any, rows: int) -> Iterable[Any]:
    if _is_pair(validation):
        given, batches = len(validation[1]), [validation]
    elif isinstance(validation, DataLoader):
        batching = validation.batch_sampler
        # Exact types, since a subclass may give any order.
        if not (
            type(batching) is BatchSampler
            and type(batching.sampler) is SequentialSampler
            and getattr(validation, "in_order", True)
        ):
            raise InputError(
                "the loader must give the rows in one order every time; use an indexed dataset and "
                "a batch_size, without shuffle, a sampler or in_order=False"
            )
        if batching.drop_last:
            raise InputError("the loader must give every row; use drop_last=False")
        given, batches = len(batching.sampler), validation
    else:
        raise InputError(
            f"{option('validation')} takes a DataLoader, or a pair of tensors (inputs, targets)"
        )
    if given != rows:
        raise InputError(f"the validation set has {given:,} rows, and the monitor is for {rows:,}")
    return batches
