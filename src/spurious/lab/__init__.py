"""The paper's constructions, a folder each, and the means to run them against any oracle."""
