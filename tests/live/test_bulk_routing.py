import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from worldstore.live.routing import among

EDGES = st.sampled_from([-(2**63), -1, 0, 1, 255, 256, 2**53, 2**53 + 1, 2**63 - 1, 2**63, 2**64 - 1, 2**64])


@pytest.mark.parametrize("dtype", [np.uint8, np.int64, np.uint64])
@given(cells=st.lists(EDGES), wanted=st.sets(EDGES | st.sampled_from([None, 1.0, 0.5]), max_size=4))
def test_a_whole_column_is_matched_as_its_cells_would_be(dtype, cells, wanted):
    cells = [cell for cell in cells if np.iinfo(dtype).min <= cell <= np.iinfo(dtype).max] * 40
    assert among(np.array(cells, dtype), wanted).tolist() == [cell in wanted for cell in cells]
