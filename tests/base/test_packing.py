import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from stormtree.base.packing import pack, pack_text, unpack


@given(
    st.sampled_from([(3_000,), (2, 1_500), (1_500, 2)]),
    st.sampled_from([1, 300, 70_000]),
    st.sampled_from([1, 10, 10**6, 7]),
    st.floats() | st.integers(-(2**31), 2**31 - 1),
    st.integers(0, 2_999),
)
def test_arrays_cross_between_bolts_bit_for_bit(shape, span, over, odd, place):
    array = (np.arange(3_000) * 37 % span / over).astype(float if type(odd) is float else np.int32)
    array[place] = odd
    for packed in (pack([array.reshape(shape)]), pack_text([array.reshape(shape)])):
        (found,) = unpack(packed)
        assert (found.dtype, found.shape, found.tobytes()) == (array.dtype, shape, array.tobytes())
        assert found.flags.writeable
