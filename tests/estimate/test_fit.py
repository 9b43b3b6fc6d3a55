import re
from unittest import mock

import jax
import numpy as np

import jaxbandit as jb
from jaxbandit.estimate.rare import fit, ways
from jaxbandit.estimate.rare.mixture import Mixture
from jaxbandit.problems.outcomes import factors


def test_every_matrix_product_of_the_fit_and_its_gradient_has_full_precision():
    problem = jb.Problem(jb.Bernoulli([0.6, 0.4]))
    model = ways.ArmModel(factors(problem), problem.correct(), np.array([50.0, 50.0]))
    tilts, texts = ways.likely(model), []
    failures = fit.Failures(np.array([[[20.0, 25], [50, 50], [50, 50]]]), np.int32([1]), np.zeros(1))

    def only_lowered(function, inputs):
        texts.append(jax.jit(function).lower(*inputs).as_text())
        return lambda start, *others: start

    with mock.patch.object(fit, "compiled", only_lowered):
        fit.fit(Mixture.even(tilts), model, failures, tilts)
    products = re.findall(r"stablehlo\.dot.*", texts[0])
    # The loss has two, and its gradient has more.
    assert len(products) > 2
    assert [product for product in products if "precision = [HIGHEST, HIGHEST]" not in product] == []
