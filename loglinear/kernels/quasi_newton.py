"""The two-loop recursion of L-BFGS: Nocedal, "Updating quasi-Newton matrices with limited storage" (1980)."""

import numpy as np

from .compiling import inline, kernel
from .lanes import total
from .vectors import full, load_line, store

LANES = 16  # Of float32. Lengths are multiples of this.


@inline
def _update(vector: np.ndarray, keep: float, add: float, added: np.ndarray, following: np.ndarray) -> float:
    """`vector = keep * vector + add * added`, and in the same pass its product with `following`."""
    sums = full(LANES, np.float32(0))
    for at in range(0, len(vector), LANES):
        part = keep * load_line(vector, at) + add * load_line(added, at)
        store(vector, at, part)
        sums += part * load_line(following, at)
    return total(sums)


@kernel
def solve(
    vector: np.ndarray,
    moves: np.ndarray,
    changes: np.ndarray,
    products: np.ndarray,
    order: np.ndarray,
    scale: float,
    shares: np.ndarray,
) -> None:
    """Multiply `vector` by an inverse Hessian: `scale`, amended by the rows in `order`, newest first.

    Row `k` says that `moves[k]` changed the gradient by `changes[k]`; `products[k]` is their product.
    """
    product = _update(vector, 1.0, 0.0, vector, moves[order[0]])
    for age, row in enumerate(order):
        shares[row] = product / products[row]
        following = moves[order[age + 1]] if age + 1 < len(order) else changes[row]
        product = _update(vector, 1.0, -shares[row], changes[row], following)
    product, keep = product * scale, scale
    for age in range(len(order) - 1, -1, -1):
        row = order[age]
        add = shares[row] - product / products[row]
        product, keep = _update(vector, keep, add, moves[row], changes[order[max(age - 1, 0)]]), 1.0
