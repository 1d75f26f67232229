"""Settings in, a run folder out."""
