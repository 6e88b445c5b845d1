"""Interactive fingerprinting, and the lower bounds that are built on it."""
