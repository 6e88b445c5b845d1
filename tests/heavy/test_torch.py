"""The monitor's adapter, in a real PyTorch loop."""

import numpy as np
import pytest
import torch
from torch import nn
from torch.utils.data import ChainDataset, DataLoader, DistributedSampler, TensorDataset

from spurious import InputError, Monitor
from spurious.integrations.torch import validate

torch.set_num_threads(1)
ROWS = 1001
X = torch.randn(ROWS, 5, generator=torch.Generator().manual_seed(0))
Y = (X[:, 0] > 0).long()
DATA, LOSS = TensorDataset(X, Y), nn.CrossEntropyLoss(reduction="none")


def network(**norm):
    torch.manual_seed(0)
    layers = nn.Linear(5, 8), nn.BatchNorm1d(8, **norm), nn.Dropout(), nn.Linear(8, 2)
    return nn.Sequential(*layers).eval()


@pytest.mark.parametrize("validation", [(X, Y), DataLoader(DATA, 100)])
def test_it_records_each_rows_loss_and_leaves_the_model_alone(validation):
    monitor, model = Monitor(ROWS), network()
    steering = validate(monitor, model, validation, LOSS, training_loss=torch.tensor(0.5))
    losses, shown = LOSS(model(X), Y).detach().numpy(), monitor.open_rows()
    report = monitor.close(clip=50)
    assert steering == pytest.approx(losses[shown].mean())
    assert report.loss.value == pytest.approx(np.delete(losses, shown).mean())
    assert (report.training_losses, model[1].num_batches_tracked) == ((0.5,), 0)


@pytest.mark.parametrize("kind", [torch.float16, torch.bfloat16, torch.float64])
def test_the_monitor_takes_tensors_that_need_gradients(kind):
    losses = torch.full((ROWS, 1), 0.25, dtype=kind, requires_grad=True)
    assert Monitor(ROWS).record(losses, training_loss=losses.mean()) == 0.25
    with pytest.raises(InputError, match="one array or tensor"):
        Monitor(ROWS).record(list(losses[:, 0, None].expand(-1, 2)))


def test_a_model_that_mixes_rows_is_refused_before_it_sees_any():
    partly = network()
    partly[1].train()
    for model, words in (
        (network().train(), "the model is in training mode"),
        (partly, "part '1' is in training mode"),
        (network(track_running_stats=False), "normalises by its batch"),
    ):
        model.register_forward_pre_hook(lambda *_: pytest.fail("it saw the rows"))
        with pytest.raises(InputError, match=words):
            validate(Monitor(ROWS), model, (X, Y), LOSS)


@pytest.mark.parametrize(
    ("validation", "loss", "words"),
    [
        (DataLoader(DATA, 100, shuffle=True), LOSS, "one order"),
        (DataLoader(DATA, 100, sampler=DistributedSampler(DATA, 2, 0)), LOSS, "one order"),
        (DataLoader(DATA, batch_sampler=[range(ROWS)]), LOSS, "one order"),
        (DataLoader(DATA, 100, in_order=False), LOSS, "one order"),
        (DataLoader(ChainDataset([]), 100), LOSS, "one order"),
        (DataLoader(DATA, 100, drop_last=True), LOSS, "drop_last"),
        (DataLoader(TensorDataset(X[:99], Y[:99]), 100), LOSS, "99 rows"),
        (DataLoader(TensorDataset(X, Y, Y + 1.0), 100), LOSS, "pair of tensors"),
        (iter([(X, Y)]), LOSS, "DataLoader"),
        ((X, Y), nn.CrossEntropyLoss(), 'reduction="none"'),
        ((X, Y), lambda outputs, targets: (outputs[:, :1] - targets) ** 2, "for each row"),
    ],
)
def test_what_is_not_every_row_in_order_is_refused(validation, loss, words):
    monitor = Monitor(ROWS)
    with pytest.raises(InputError, match=words):
        validate(monitor, network(), validation, loss)
    assert monitor.checkpoints == 0
