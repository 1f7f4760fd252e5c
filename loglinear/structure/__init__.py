"""Lowering: from features to plain arrays, and recognising the structure that makes kernels fast."""
