"""Numba kernels on plain arrays. They trust their input and never allocate: callers do both."""
