"""Eqs. 8–15 and Algorithm 1, on numbers that can be checked by eye."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import sparse
from scipy.special import expit, logit

import atrbm
from atrbm.method import population
from atrbm.rbm import RBM


def by_hand(X, first=None, second=None, **parameters):
    model = atrbm.AtRBM(**parameters).for_user(np.array(X, float), 0)
    model.first, model.second = first, second
    return model


def test_attention_on_a_worked_example():
    # x = (1, 0) gives h = (½, ½), the biases make V(x) = (½, ½), and V Wᵀ = (0, ln 3).
    rbm = RBM(np.array([[0, 0], [2 * np.log(3), 0]]), np.array([0, -np.log(3)]), np.zeros(2))
    x = np.array([[1.0, 0.0]])
    np.testing.assert_allclose(by_hand(x, rbm).attention_weights(x), [[0.25, 0.75]])
    np.testing.assert_allclose(by_hand(x, rbm).attend(x), [[1.25, 0]])
    assert by_hand(x, attention=False).attend(x).tolist() == [[1, 0]]


def test_projection_when_the_printed_one_has_no_shape():
    rbm = RBM(np.array([[1.0], [2.0]]), np.zeros(2), np.zeros(1))
    assert atrbm.AtRBM().project(np.ones((1, 2)), rbm).tolist() == [[3, 6]]


def test_eq_14_under_both_readings():
    # With no weights, each of the 60 items adds σ(a) + ⅓ to a tag: the sums are 32, 38 and 50.
    rbm = RBM(np.zeros((3, 3)), logit([0.2, 0.3, 0.5]), np.zeros(3))
    X = [[1, 1, 0]] * 60
    scaled = by_hand(X, second=rbm, attention=False).probabilities()
    np.testing.assert_allclose(scaled, [0, 0.5, 1])
    printed = by_hand(X, second=rbm, attention=False, probability="printed").probabilities()
    np.testing.assert_allclose(printed, expit([32, 38, 50]), rtol=1e-15)


def test_eq_15():
    rbm = RBM(np.zeros((3, 1)), np.array([4.0, 1, 0]), np.zeros(1))  # the energy is −a·x
    model = by_hand(np.eye(3), second=rbm, attention=False)
    np.testing.assert_allclose(model.fitness(np.eye(3)), expit([1, 0.25, 0]))
    np.testing.assert_allclose(model.fitness(sparse.eye_array(3)), expit([1, 0.25, 0]))
    np.testing.assert_allclose(model.fitness(np.ones((2, 3))), expit([0.5, 0.5]))


def test_atrbm_prefers_the_planted_tags_and_ties_exactly():
    rng = np.random.default_rng(0)
    taste = np.repeat([0.6, 0.05], [3, 17])
    model = atrbm.AtRBM(seed=0).fit(rng.random((100, 20)) < taste)
    fitness = model.fitness(np.tile(np.eye(20), (7, 1))).reshape(7, 20)
    assert fitness[0, :3].min() > fitness[0, 3:].max()
    assert (fitness == fitness[0]).all()
    assert set(model.probabilities().argsort()[-3:]) == {0, 1, 2}
    with pytest.raises(atrbm.AtrbmError, match="items × 20"):
        model.fitness(np.ones((2, 3)))


def test_with_no_items_the_model_is_uniform():
    model = atrbm.AtRBM().fit(np.zeros((0, 4)))
    assert np.ptp(model.fitness(np.eye(4))) == np.ptp(model.probabilities()) == 0


def test_pearson_matches_numpy_and_constants_give_zero():
    a, b = (np.random.default_rng(0).random((2, 6, 30)) < 0.4) * 1.0
    np.testing.assert_allclose(population.pearson(a, b), np.corrcoef(a, b)[:6, 6:], atol=1e-12)
    real = b * np.linspace(0.1, 0.3, 30)
    found = population.pearson(a, sparse.csr_array(real))
    np.testing.assert_allclose(found, np.corrcoef(a, real)[:6, 6:], atol=1e-12)
    assert not population.pearson(np.array([[0.0] * 30, [1.0] * 30]), b).any()


def test_each_sample_takes_its_best_free_candidate():
    correlations = np.array([[0.1, 0.9, 0.5], [0.2, 0.8, 0.3]])
    assert population.screen(correlations, np.arange(3)).tolist() == [1, 2]
    assert population.screen(correlations, np.array([0, 1, 2, 1])).tolist() == [1, 3]


@pytest.mark.parametrize(
    ("rule", "agrees", "refits"),
    [
        ("managed", True, False),
        ("managed", False, True),
        ("always", True, True),
        ("never", False, False),
    ],
)
def test_model_management(rule, agrees, refits):
    model = atrbm.make_model("AtRBMIEDA", atrbm.Settings(refit=rule)).fit(atrbm.load("simulated"))
    query = atrbm.Query(np.arange(20), np.full(20, 5.0), np.zeros(20), np.arange(100, 300))
    (first,) = model.rank([query])
    assert np.isfinite(first.scores).sum() == 60

    energies = first.memory.user.energy(model.data.tag_matrix[20:40])
    stars = np.where((energies < np.median(energies)) == agrees, 5.0, 1.0)
    more = {
        "items": np.arange(40),
        "ratings": np.append(query.ratings, stars),
        "times": np.zeros(40),
    }
    (second,) = model.rank([replace(query, step=1, memory=first.memory, **more)])
    assert (second.memory.user is not first.memory.user) == refits
