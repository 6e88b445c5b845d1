"""Which of a training run's progress is real: for any loop, and for `fit`."""
