"""Side-by-side measurements. Run `python -m benchmarks --help` from the repository root."""
