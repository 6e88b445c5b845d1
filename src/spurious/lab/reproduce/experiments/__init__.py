"""One experiment to a file. Each defines `EXPERIMENT`."""
