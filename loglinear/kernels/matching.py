"""The cost of matching each pixel of one image with pixels along its row in another."""

import numpy as np

from .compiling import kernel
from .lanes import count_bits


@kernel
def match_rows(
    codes: np.ndarray,
    colours: np.ndarray,
    shifts: np.ndarray,
    by_bits: np.ndarray,
    by_colour: np.ndarray,
    costs: np.ndarray,
) -> None:
    """Fill `costs` (row, column, shift), matching column `x` of image 0 with column `x - shift` of image 1.

    `codes` is (image, row, column) and `colours` is (image, row, column, channel). The tables give the cost
    of so many differing bits, and of a summed difference in colour. Past the border, its column stands in.
    """
    width = costs.shape[1]
    for row in range(len(costs)):
        for column in range(width):
            for number, shift in enumerate(shifts):
                other, gap = np.uint32(min(max(column - shift, 0), width - 1)), 0.0
                for channel in range(colours.shape[3]):
                    gap += abs(colours[0, row, column, channel] - colours[1, row, other, channel])
                bits = count_bits(codes[0, row, column] ^ codes[1, row, other])
                costs[row, column, number] = (
                    by_bits[np.uint32(bits)] + by_colour[np.uint32(min(gap, len(by_colour) - 1))]
                )
