"""The process that runs one function of `worker_peers` under the interpreter of `--peers-python`.

It reads a pickled (function, arguments) from standard input, and writes the pickled result to standard
output. This module, `worker_peers` and `harness` must run on Python 3.13 without loglinear.
"""

import os
import pickle
import sys


def main() -> None:
    with os.fdopen(os.dup(sys.stdout.fileno()), "wb") as results:
        os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # A peer's output must not corrupt the result.
        function, arguments = pickle.load(sys.stdin.buffer)
        pickle.dump(function(*arguments), results)


if __name__ == "__main__":
    main()
