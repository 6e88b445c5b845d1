"""The attacks by name: play one many times, and report on it."""
