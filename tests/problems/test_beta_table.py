import numpy as np
import pytest
from scipy import stats

from jaxbandit.problems.laws.beta import beta_tables


@pytest.mark.parametrize(("a", "b"), [(2999.7, 1e9), (1e9, 2999.7)])
def test_the_cells_follow_the_law_where_scipys_quantiles_fail(a, b):
    _, starts, _ = beta_tables(np.array([a]), np.array([b]))
    law = stats.beta(a, b)
    assert (abs(starts[1:-1] - law.mean()) < 8 * law.std() + 2**-24).all()
