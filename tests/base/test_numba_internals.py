"""These fail when a numba release drops a private name. test_jit.py covers those of the cache."""

import numba
import numpy as np
import pytest
from numba.extending import intrinsic

from stormtree.base.numba_internals import NO_REFERENCE_COUNTS, item_pointer


def test_the_option_that_turns_off_reference_counts_is_obeyed():
    with pytest.raises(Exception, match="NRT"):
        numba.njit(**NO_REFERENCE_COUNTS)(lambda: np.empty(1))()


def test_an_item_is_found_by_its_address():
    @intrinsic
    def item(_, array, index):
        def build(context, builder, signature, values):
            return builder.load(item_pointer(context, builder, signature.args, values))

        return array.dtype(array, index), build

    assert numba.njit(lambda array: item(array, (1, 2)))(np.arange(6.0).reshape(2, 3)) == 5
