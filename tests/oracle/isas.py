"""The instruction sets that this machine can run."""

import fastact

FAMILIES = (("avx512", "avx2", "generic"), ("neon", "generic"))  # the best first


def available_isas():
    """The compiled backend's current one, then those below it. FASTACT_ISA selects each."""
    if "cython" not in fastact.available_backends():
        return ()
    with fastact.use_backend("cython"):
        best = fastact.info()["isa"]
    return next(family[family.index(best) :] for family in FAMILIES if best in family)
