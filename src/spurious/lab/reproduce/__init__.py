"""The paper's claims as experiments, and the sweeps that run them."""
