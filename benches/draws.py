"""Cases drawn at random. A fixed table gets tuned to, so each run has a seed of its own."""

import math
import os
import random

from case import ROW_VALUES, Case, K

SEED = int(os.environ.get("BENCHES_SEED") or random.randrange(10**6))  # set it to repeat a run
FITS_THE_CACHE = 16 * K, 300 * K  # elements


def random_rows(count: int) -> list[Case]:
    """Rows of 2 to 150,000 entries, half of them along an axis with up to 300 entries after it."""
    rng = random.Random(SEED)

    def log_uniform(low: float, high: float) -> int:
        return round(math.exp(rng.uniform(math.log(low), math.log(high))))

    def draw() -> Case:
        length, after = log_uniform(2, 150_000), rng.choice([1, log_uniform(2, 300)])
        if length * after > FITS_THE_CACHE[1]:
            return draw()
        before = max(1, log_uniform(*FITS_THE_CACHE) // (length * after))
        return Case(
            rng.choice(["softmax", "log_softmax"]),
            dtype=rng.choice(["float32", "float64"]),
            shape=(before, length, after) if after > 1 else (before, length),
            axis=1 if after > 1 else -1,
            layout=rng.choice(["", "16-byte aligned"]),
            values=rng.choice(ROW_VALUES),
        )

    return [draw() for _ in range(count)]
