"""A directed search for the row on which a function errs most.

Random rows leave most roundings to cancel. This one starts from rows on which they pile up, and
then keeps every change that makes the error larger.
"""

import numpy as np

POPULATION, CHILDREN = 16, 16


def starting_rows(rng, length, dtype):
    """Many equal entries; or a few that count, among crumbs of about half their last digit."""
    shape, crumb = (POPULATION * CHILDREN, length), np.log(np.finfo(dtype).eps / 2)
    column = (shape[0], 1)
    equal = np.broadcast_to(rng.uniform(-3, 0, column), shape)
    crumbs = crumb + rng.normal(0, 1, column) + rng.normal(0, 0.3, shape)
    rest = np.where(rng.random(column) < 0.5, equal, crumbs)
    is_special = rng.random(shape) < rng.uniform(1, 8, column) / length
    rows = np.where(is_special, rng.uniform(-4, 0.3, shape), rest)
    rows[:, 0] = 0
    return (rows + rng.choice([0, 0, 0.04, 17]) * rng.normal(size=column)).astype(dtype)


def mutated(rng, rows):
    """One entry moves, alone or with all its equals, by a last digit or by much more."""
    column = (len(rows), 1)
    place = rng.integers(rows.shape[1], size=column)
    moves = np.arange(rows.shape[1]) == place
    moves |= (rows == np.take_along_axis(rows, place, 1)) & (rng.random(column) < 0.5)
    size = np.exp(rng.uniform(np.log(np.finfo(rows.dtype).eps), 1, column))
    return (rows + moves * size * rng.normal(size=column)).astype(rows.dtype)


def worst_row(errors, rng, length, dtype, rounds):
    """`errors` gives the worst of each row. Returns the largest that was found, and its row."""
    rows = starting_rows(rng, length, dtype)
    for _ in range(rounds):
        families = errors(rows).reshape(POPULATION, CHILDREN)
        parents = rows.reshape(POPULATION, CHILDREN, length)[range(POPULATION), families.argmax(1)]
        rows = mutated(rng, np.repeat(parents, CHILDREN, 0))
        rows[::CHILDREN] = parents
    return families.max(), parents[families.max(1).argmax()]
