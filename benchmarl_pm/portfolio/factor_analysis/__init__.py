"""Whether a factor ranks later returns: `analysis` joins its `correlations`, `quantiles` and `leaks`."""
