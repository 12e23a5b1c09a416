"""CollaborativeRBM and its ranker, as a user meets them."""

import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest

import atrbm
from atrbm import AtrbmError, CollaborativeRBM, Diverged, Query
from atrbm.collaborative.options import VARIANTS, Options
from atrbm.collaborative.ratings import Ratings
from atrbm.collaborative.training import DAMPING, Momentum, initial_machine
from atrbm.data import simulate
from atrbm.rbm import backend
from atrbm.studies.ratings.fits import split


@pytest.fixture(scope="module")
def data():
    return simulate(users=160, items=200, mean_ratings=70)


@pytest.fixture(scope="module")
def parts(data):
    return split(data, 0)


def error(model, frame, method="mean-field"):
    return np.sqrt(np.mean((model.predict(frame, method) - frame.rating) ** 2))


def quick(variant="default", **options):
    return CollaborativeRBM(variant, **{"epochs": 3, "hidden": 8} | options)


@pytest.mark.parametrize("variant", VARIANTS)
@pytest.mark.slow
def test_each_variant_learns_more_than_its_biases(parts, variant):
    options = {"learning_rate": 0.02} if variant == "gaussian" else {}
    model = CollaborativeRBM(variant, **options).fit(parts.train)
    biases = CollaborativeRBM(variant, epochs=1, learning_rate=1e-9).fit(parts.train)
    assert error(biases, parts.test) < 0.95 * parts.test.rating.std()
    for method in ("mean-field", "exact"):
        assert error(model, parts.test, method) < 0.97 * error(biases, parts.test)


def test_held_out_ratings_change_nothing(parts):
    flipped = parts.test.assign(rating=6 - parts.test.rating)
    alone = quick().fit(parts.train).predict(parts.test)
    assert np.array_equal(alone, quick().fit(parts.train, validation=flipped).predict(flipped))

    told = quick().fit(parts.train, also_rated=parts.test).predict(parts.test)
    assert np.array_equal(told, quick().fit(parts.train, also_rated=flipped).predict(flipped))
    assert not np.array_equal(told, alone)


def test_only_the_seed_matters_not_the_order_of_rows(parts):
    first = quick().fit(parts.train).predict(parts.test)
    shuffled = quick().fit(parts.train.sample(frac=1, random_state=0))
    assert np.array_equal(first, pickle.loads(pickle.dumps(shuffled)).predict(parts.test))
    np.testing.assert_allclose(shuffled.predict(parts.test[::-7]), first[::-7], rtol=1e-6)
    assert not np.array_equal(first, quick(seed=1).fit(parts.train).predict(parts.test))


def test_early_stopping_keeps_the_best_epoch(parts):
    options = {"learning_rate": 0.3, "weight_decay": 0, "averaging": 0, "epochs": 100}
    model = CollaborativeRBM(patience=3, **options).fit(parts.inner, parts.validation)
    assert len(model.curve) == model.epoch + 3 < 100
    assert error(model, parts.validation) == pytest.approx(min(model.curve))


def test_gibbs_steps_rise():
    options = Options(max_gibbs_steps=5, rise_every=2)
    assert [options.gibbs_steps(epoch) for epoch in range(8)] == [1, 1, 3, 3, 5, 5, 5, 5]


def test_steps_have_momentum_and_decay_and_leave_other_rows_alone():
    frame = pd.DataFrame({"user_id": list("abcd"), "item_id": "x", "rating": [1, 2, 3, 4]})
    options = Options(hidden=1, batches=1, momentum=0.5, weight_decay=1.25, rating_decay=0.5)
    options = options.updated({"learning_rate": 0.1 * (1 + DAMPING)})  # 0.1 for one rating
    ratings = Ratings(frame, None, options, "numpy")
    machine = initial_machine(ratings, options, np.random.default_rng(0))
    machine.weights[:] = 1
    optimiser = Momentum(machine, ratings, options)
    for _ in range(2):
        optimiser.step({"weights": (np.array([2]), np.array([[5]], np.float32))})
    # The decay is 1.25 √4 + 0.5. Steps: 0.1 (5 − 3) = 0.2, then 0.1 + 0.1 (5 − 3 × 1.2) = 0.24.
    np.testing.assert_allclose(machine.weights[:, 0], [1, 1, 1.44, 1, 1], rtol=1e-6)


@pytest.mark.parametrize("dropout", [0, 0.3])
def test_batches_hold_each_rating_once_less_the_dropout(parts, dropout):
    ratings, rng = Ratings(parts.train, None, Options(), "numpy"), np.random.default_rng(0)
    cases = rng.permutation(len(ratings.cases))
    batches = list(ratings.batches(cases, 3, dropout, rng))
    found = [
        (item, user, stars)
        for batch, members in zip(batches, np.array_split(cases, 3), strict=True)
        for item, user, stars in zip(
            ratings.cases[members[batch.cells.case]],
            ratings.units[batch.cells.unit],
            ratings.stars[batch.level],
            strict=True,
        )
    ]
    given = set(parts.train[["item_id", "user_id", "rating"]].itertuples(index=False, name=None))
    assert len(set(found) & given) == len(found)
    assert len(found) / len(given) == pytest.approx(1 - dropout, abs=dropout / 10)
    total = sum(batch.rated.sum() for batch in batches)
    assert total == pytest.approx(ratings.rated.sum(), rel=0.03)


@pytest.mark.parametrize("variant", ["default", "factored"])
@pytest.mark.parametrize("method", ["mean-field", "exact"])
def test_unknown_users_and_items_fall_back_on_what_is_known(parts, variant, method):
    model = quick(variant).fit(parts.train)
    means = parts.train.groupby("item_id").rating.mean()
    pairs = pd.DataFrame({"user_id": "new", "item_id": [means.idxmin(), "new", means.idxmax()]})
    worst, unknown, best = model.predict(pairs, method)
    assert worst < unknown < best
    assert unknown == pytest.approx(parts.train.rating.mean(), abs=0.25)
    assert model.predict(pairs[:0], method).shape == (0,)


@pytest.mark.parametrize(("factor", "shift"), [(0.5, 0), (25, -25), (1, -3)])
def test_the_scale_does_not_matter(parts, factor, shift):
    scaled = parts.train.assign(rating=factor * parts.train.rating + shift)
    expected = factor * quick().fit(parts.train).predict(parts.test) + shift
    np.testing.assert_allclose(quick().fit(scaled).predict(parts.test), expected, atol=1e-3)


def test_a_continuous_scale_is_cut_into_levels(parts):
    noise = np.random.default_rng(0).normal(0, 0.1, len(parts.train))
    model = quick().fit(parts.train.assign(rating=parts.train.rating + noise))
    assert 5 < len(model.levels) <= 20
    assert error(model, parts.test) < 1.02 * error(quick().fit(parts.train), parts.test)
    np.testing.assert_allclose(model.predict_levels(parts.test).sum(axis=1), 1)


@pytest.mark.parametrize("variant", VARIANTS)
def test_one_rating_is_enough_and_ids_may_be_numbers(variant):
    model = quick(variant).fit(pd.DataFrame({"user_id": [7], "item_id": [8], "rating": [4.5]}))
    assert model.predict(pd.DataFrame({"user_id": ["7", 1], "item_id": 8})).tolist() == [4.5, 4.5]


def test_ids_are_the_same_as_floats_or_beside_a_missing_one_and_strange_ones_are_reported(parts):
    numbered = parts.train.assign(
        user_id=parts.train.user_id.str[1:], item_id=parts.train.item_id.str[1:]
    )
    model, pairs = quick().fit(numbered), numbered[:50]
    expected, floats = model.predict(pairs), pairs.astype(float)
    assert np.array_equal(model.predict(floats), expected)
    assert np.array_equal(model.predict(floats.astype(str)), expected)
    assert np.array_equal(quick().fit(numbered.astype(float)).predict(pairs), expected)
    floats.iloc[0, 1] = np.nan
    np.testing.assert_allclose(model.predict(floats)[1:], expected[1:], rtol=1e-6)
    with pytest.raises(AtrbmError, match=r"no item_id is known .* and no user_id is known"):
        model.predict(parts.test)
    with pytest.warns(UserWarning, match="no user_id is known"):
        model.predict(numbered.assign(user_id=parts.train.user_id))


@pytest.mark.slow
def test_memory_follows_the_ratings_not_users_times_items():
    ids = np.arange(40_000)
    frame = pd.DataFrame({"user_id": ids, "item_id": ids[::-1], "rating": ids % 5})
    tracemalloc.start()
    quick(epochs=1).fit(frame).predict(frame, "exact")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < len(ids) ** 2 / 20


@pytest.mark.parametrize(
    "options", [{"learning_rate": 1e6}, {"learning_rate": 30, "weight_decay": 0}]
)
def test_a_diverging_fit_raises_and_leaves_no_model(parts, options):
    model = quick(**options)
    with pytest.raises(Diverged, match="learning_rate below"):
        model.fit(parts.train)
    with pytest.raises(AtrbmError, match="not fitted"):
        model.predict(parts.test)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda f: CollaborativeRBM("deep"), "unknown variant"),
        (lambda f: quick(hiden=3), "unknown parameter 'hiden'"),
        (lambda f: quick(per="film"), "choose from item, user"),
        (lambda f: quick(epochs=2.5), "whole number above 0"),
        (lambda f: quick(dropout=1), "at least 0 and below 1"),
        (lambda f: quick(learning_rate=np.nan), "learning_rate must be"),
        (lambda f: quick(backend="tpu").fit(f), "unknown backend"),
        (lambda f: quick(patience=2).fit(f), "needs held-out ratings"),
        (lambda f: quick("plain").fit(f, also_rated=f), "only a conditional"),
        (lambda f: quick().fit("ml-1m"), "must be a DataFrame"),
        (lambda f: quick().fit(f[:0]), "at least one row"),
        (lambda f: quick().fit(f.assign(rating="good")), "finite number"),
        (lambda f: quick().fit(f.assign(user_id=None)), "has no user_id"),
        (lambda f: quick().fit(pd.concat([f, f[:1]])), "rated an item twice"),
        (lambda f: quick().fit(f, f.drop(columns="rating")), "validation must be"),
        (lambda f: quick().fit(f).predict(f[["user_id"]]), "columns user_id, item_id"),
        (lambda f: quick().fit(f).predict(f, "gibbs"), "unknown method"),
    ],
)
def test_bad_input_gets_one_line(parts, call, message):
    with pytest.raises(AtrbmError, match=message) as caught:
        call(parts.test)
    assert "\n" not in str(caught.value)


@pytest.mark.parametrize("variant", VARIANTS)
def test_the_gpu_agrees_with_the_cpu(parts, variant):
    try:
        backend.get("cupy")
    except AtrbmError:
        pytest.skip("not run: no GPU")
    cpu, gpu = (quick(variant, backend=name).fit(parts.train) for name in ("numpy", "cupy"))
    for method in ("mean-field", "exact"):
        assert abs(gpu.predict(parts.test, method) - cpu.predict(parts.test, method)).mean() < 0.02


def test_the_ranker_folds_in_users_that_it_never_saw(data):
    ranker = atrbm.make_model("CollaborativeRBM").fit(data.select(data.user_codes >= 30))
    stars, nothing = data.ratings.rating.to_numpy(), np.zeros(0, int)
    errors = {"history": [], "biases": [], "nothing": []}
    for user in range(30):
        rows = np.flatnonzero(data.user_codes == user)
        seen, rest = np.split(rows, [2 * len(rows) // 3])
        told, blank = ranker.rank(
            [Query(data.item_codes[r], stars[r], r, data.item_codes[rest]) for r in (seen, nothing)]
        )
        errors["history"] += [*told.stars - stars[rest]]
        errors["nothing"] += [*blank.stars - stars[rest]]
        errors["biases"] += [*blank.stars - stars[rest] - np.mean(blank.stars - stars[rest])]
    history, biases, nothing = (np.sqrt(np.mean(np.square(e))) for e in errors.values())
    assert history < 0.95 * biases < 0.95 * nothing < 0.95 * stars.std()
