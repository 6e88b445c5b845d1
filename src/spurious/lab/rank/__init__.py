"""A score for oracles, by how far adaptive queries push their answers."""
