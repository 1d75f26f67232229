"""Tables and figures drawn from a grid of runs."""
