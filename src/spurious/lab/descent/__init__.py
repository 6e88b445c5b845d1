"""Functions on which full-batch descent goes wrong, and bounds on its risk."""
