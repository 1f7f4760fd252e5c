import numpy as np
from numba import njit
from scipy import stats

from loglinear.kernels.bit_spins import PLANES
from loglinear.kernels.choices import pick
from loglinear.kernels.elementary import exp2, log2
from loglinear.kernels.streams import as_logits, close_stream, open_stream, random_words
from loglinear.kernels.vectors import load, store
from loglinear.runtime.seeds import new_streams
from loglinear.sampling.lattice_chains import binary_digits


def mapped(function, values, dtype):
    @njit
    def apply(values, out):
        for first in range(0, len(values), 8):
            store(out, first, function(load(values, first, 8)))

    out = np.empty(len(values), dtype)
    apply(values, out)
    return out


def test_streams_are_xoshiro256_plus_plus():
    @njit
    def fill(saved, out):
        stream = open_stream(saved)
        for first in range(0, out.size, 8):
            words, stream = random_words(stream)
            store(out, first, words)
        close_stream(saved, stream)

    def rotate(x, k):
        return (x << k | x >> (64 - k)) % 2**64

    saved = new_streams(np.random.default_rng(0), ())
    out = np.empty((5, 2, 8), np.uint64)
    s = saved[1, :, 3].tolist()
    fill(saved, out)
    for word in out[:, 1, 3].tolist():
        assert word == (rotate((s[0] + s[3]) % 2**64, 23) + s[0]) % 2**64
        t = (s[1] << 17) % 2**64
        s[2] ^= s[0]
        s[3] ^= s[1]
        s[1] ^= s[2]
        s[0] ^= s[3]
        s[2] ^= t
        s[3] = rotate(s[3], 45)
    assert saved[1, :, 3].tolist() == s


def test_exp2_and_log2():
    x = np.linspace(-1000, 1000, 80_008)
    np.testing.assert_allclose(mapped(exp2, x, np.float64), np.exp2(x), rtol=1e-14)
    y = np.geomspace(1e-12, 1e12, 80_000).astype(np.float32)
    np.testing.assert_allclose(mapped(log2, y, np.float32), np.log2(y.astype(float)), rtol=1e-7, atol=2e-7)


def test_logits_are_logistic_to_the_far_tails():
    bits = np.r_[0:8, -(2**31) : -(2**31) + 8, np.linspace(-(2**31), 2**31 - 1, 2**16)].astype(np.int32)
    logits = mapped(as_logits, bits, np.float32).astype(float)
    np.testing.assert_allclose([logits[0], logits[8]], [-33, 33], rtol=1e-6)
    assert stats.kstest(logits[16:] * np.log(2), "logistic").statistic < 1e-4


def test_binary_digits_lose_nothing():
    chances = np.array([0, 1e-15, 0.25, 1 / 3, 0.5, 0.999, 1 - 1e-16, 1])
    digits = binary_digits(chances)
    rebuilt = 0.5 ** np.arange(1, PLANES + 1) @ (digits[:PLANES] > 0) + digits[PLANES] * 2.0 ** (-64 - PLANES)
    np.testing.assert_allclose(rebuilt, chances, rtol=0, atol=2.0**-72)


def test_a_label_of_probability_zero_is_never_picked():
    choose = njit(lambda weights, uniform: pick(weights, len(weights), uniform))
    assert choose(np.array([0.1] * 10 + [0]), 1 - 2.0**-53) == choose(np.array([0.1] * 10 + [0]), 1.0) == 9
    assert choose(np.array([0.0, 1.0]), 0.0) == 1
    assert choose(np.array([1.0, 0.0, 1.0]), 0.5) == 2
