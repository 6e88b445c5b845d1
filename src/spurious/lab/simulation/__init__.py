"""The GD simulation: gradient descent acts out any analyst."""
