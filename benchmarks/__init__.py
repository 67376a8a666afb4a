"""Time agglo beside its peers: `python -m benchmarks [--quick] [SUITE ...]`."""
