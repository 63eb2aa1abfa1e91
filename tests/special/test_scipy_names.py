"""fastact.special gives out SciPy's other names, and needs SciPy for nothing else."""

import pytest
from fresh import run_fresh

from fastact import special


def test_every_other_public_name_is_scipys_own_object():
    theirs = pytest.importorskip("scipy.special")
    for name in set(theirs.__all__) - set(special.__all__):
        assert getattr(special, name) is getattr(theirs, name), name
    from fastact.special import cython_special, gammaln

    assert gammaln is theirs.gammaln and cython_special is theirs.cython_special
    assert not hasattr(special, "no_such_function") and not hasattr(special, "_ufuncs")


def test_scipy_is_imported_only_for_a_name_of_its_own():
    pytest.importorskip("scipy")
    run_fresh("""
        import sys
        from fastact.special import *
        assert expit([0])[0] == 0.5 and logsumexp([1]) == 1 and softmax([1]) == 1
        assert [name for name, module in list(sys.modules.items()) if hasattr(module, "erf")]
        assert "scipy.special" not in sys.modules
        from fastact.special import erf
        assert erf is sys.modules["scipy.special"].erf
    """)


def test_a_pickle_of_scipys_ufunc_does_not_need_fastact():
    pytest.importorskip("scipy")
    run_fresh("""
        import pickle, fastact, scipy.special
        for dumps in pickle.dumps, pickle._dumps:
            assert b"fastact" not in dumps(scipy.special.gammaln)
        from fastact.special import gammaln
        for ufunc in gammaln, scipy.special.erf:
            assert b"fastact" not in pickle.dumps(ufunc)
        assert fastact.special.erf is scipy.special.erf
    """)


def test_without_scipy():
    run_fresh("""
        import sys
        sys.modules["scipy"] = None
        import numpy as np, pytest
        from fastact import dispatch, special

        for name in special.__all__:
            with pytest.raises(TypeError, match="not complex128"):
                getattr(special, name)([1j])
        assert not hasattr(special, "gammaln")
        with pytest.raises(ImportError, match="pip install scipy"):
            from fastact.special import gammaln
        assert special.logsumexp(np.matrix([[0.0]])) == 0
        with special.patch() as handle:
            assert handle.names == ("numpy.logaddexp",) * dispatch.COMPILED
    """)
