"""ConvMF's and ATRank's networks against the plain formulas, differentiated by JAX."""

import numpy as np
import pytest
from scipy import sparse

from atrbm.baselines.neural import atrank, attention, convmf, loops, text_cnn

jax = pytest.importorskip("jax")
optax = pytest.importorskip("optax")
jnp = jax.numpy


def shaken(net, rng):
    """Parameters far from their start, where no term is too small to matter."""
    return {name: (v + rng.normal(0, 0.1, v.shape)).astype("f4") for name, v in net.items()}


def assert_close(found, expected, name):
    np.testing.assert_allclose(found, expected, atol=2e-4 * abs(expected).max(), err_msg=name)


def plain_cnn(net, texts, kept):
    x, taps, pooled = net["words"][texts], iter(jnp.split(net["taps"], 12, axis=1)), []
    for size in text_cnn.WINDOWS:
        count = texts.shape[1] - size + 1
        pooled.append(sum(x[:, k : k + count] @ next(taps) for k in range(size)).max(axis=1))
    pooled = jax.nn.relu(jnp.hstack(pooled) + net["filter_bias"])
    hidden = jnp.tanh(pooled @ net["hidden"] + net["hidden_bias"])
    return jnp.tanh((hidden * kept) @ net["out"] + net["out_bias"])


def test_the_cnn_trains_as_with_padding_and_automatic_gradients():
    rng = np.random.default_rng(0)
    texts = rng.integers(1, 40, (20, 9)) * (np.arange(9) < np.arange(20)[:, None] % 10)
    targets, kept = rng.normal(size=(20, 50)).astype("f4"), rng.random((20, 200), "f4")
    net = shaken(text_cnn.initial(rng, 60, 50), rng)
    assert_close(text_cnn.Reading(net, texts, kept).output, plain_cnn(net, texts, kept), "output")

    optimiser, expected = optax.rmsprop(1e-3), jax.tree.map(jnp.array, net)
    state, start = optimiser.init(expected), jax.tree.map(np.copy, net)
    squares = jax.tree.map(np.zeros_like, net)
    gradient = jax.jit(jax.grad(lambda net, x: ((plain_cnn(net, x, kept) - targets) ** 2).mean()))
    for batch in (texts, texts.clip(0, 20), texts):  # the second leaves some words out
        text_cnn.train_step(net, squares, batch, targets, kept)
        updates, state = optimiser.update(gradient(expected, batch), state)
        expected = optax.apply_updates(expected, updates)
    for name in net:
        assert_close(net[name] - start[name], 1.0 * expected[name] - start[name], name)


def plain_atrank(net, tags, window, candidates, sees, causal):
    def bucket(days):
        return sum(days >= 2**power for power in range(13))

    def embed(items):
        has = (tags[items] > 0)[..., None]
        mean = (net["tags"][tags[items]] * has).sum(-2) / jnp.maximum(has.sum(-2), 1)
        return jnp.concatenate([net["items"][items], mean], axis=-1)

    def block(name, queries, keys, mask, bias):
        def dense(part, x):
            return x @ net[f"{name} {part}"] + net[f"{name} {part} bias"]

        def norm(part, x):
            x = jax.nn.standardize(x, epsilon=1e-6)
            return x * net[f"{name} {part}"] + net[f"{name} {part} bias"]

        inputs = {"query": queries, "key": keys, "value": keys}
        heads = [jax.nn.relu(dense(n, x)).reshape(*x.shape[:2], 8, 16) for n, x in inputs.items()]
        mixed = jax.nn.dot_product_attention(*heads, bias=bias, mask=mask[:, None])
        x = norm("first", queries + mixed.reshape(queries.shape))
        return norm("second", x + dense("out", jax.nn.relu(dense("in", x))))

    items, age, user = window
    x, mask, bias = embed(items), user[:, :, None] == user[:, None, :], None
    if causal:
        bias = net["time bias"][bucket(age[:, None, :] - age[:, :, None])].transpose(0, 3, 1, 2)
        mask = np.tril(mask)
    else:
        x += net["time"][bucket(age)]
    candidate = embed(candidates)
    taste = block("cross", candidate, block("self", x, x, mask, bias), sees, None)
    return net["bias"][candidates, 0] + (taste * candidate).sum(axis=-1)


@pytest.mark.slow
@pytest.mark.parametrize("causal", [True, False])
def test_atranks_scores_and_gradient(causal):
    rng = np.random.default_rng(1)
    tags = rng.integers(1, 7, (30, 3)) * (rng.random((30, 3)) < 0.6)
    days = np.cumsum(rng.exponential(30, 200) * (rng.random(200) < 0.5))
    stream = rng.integers(30, size=200), days, np.sort(rng.integers(7, size=200))
    epoch = atrank.causal_batches if causal else atrank.own_batches
    window, positives, sees = next(epoch(stream, rng))
    batch = window, np.hstack([positives, positives[::-1]]), np.hstack([sees, sees])
    net, counts = shaken(attention.initial(rng, 30, 6), rng), batch[2].any(axis=-1)

    def loss(net):
        scores = plain_atrank(net, tags, *batch, causal)
        labels = np.arange(scores.shape[1]) < scores.shape[1] // 2
        return (optax.sigmoid_binary_cross_entropy(scores, labels) * counts).mean(), scores

    slopes, scores = jax.jit(jax.grad(loss, has_aux=True))(net)
    network = attention.Network(net, tags, causal)
    assert_close(network.scores(*batch)[0][counts], scores[counts], "scores")
    network.add_gradient(*batch)
    for name in net:
        assert_close(network.slopes[name], slopes[name], name)


def test_adamw_is_optaxs():
    rng, optimiser = np.random.default_rng(0), optax.adamw(3e-3, weight_decay=0.5)
    ours = np.zeros((4, 37), "f4")
    ours[0] = expected = rng.normal(size=37).astype("f4")
    state = optimiser.init(expected)
    for step in range(1, 30):
        ours[1] = slopes = (rng.normal(size=37) * (rng.random(37) < 0.5)).astype("f4")
        loops.adamw(ours, step, 3e-3, 0.5)
        updates, state = optimiser.update(slopes, state, expected)
        expected = optax.apply_updates(expected, updates)
    np.testing.assert_allclose(ours[0], expected, atol=1e-5)
    assert not ours[1].any()


def test_a_product_of_any_shape_and_layout():
    rng = np.random.default_rng(0)
    for rows, inner, columns in rng.integers(1, 80, (60, 3)):
        A, B = rng.random((rows, inner), "f4"), rng.random((inner, columns), "f4")
        for layout in (np.ascontiguousarray, np.asfortranarray):
            np.testing.assert_allclose(loops.times(layout(A), layout(B)), A @ B, rtol=1e-5)


def test_a_sweep_solves_each_rows_own_ridge_regression(monkeypatch):
    monkeypatch.setattr(convmf, "AT_ONCE", 30)
    rng = np.random.default_rng(0)
    R = rng.normal(size=(40, 25)) * (rng.random((40, 25)) < np.linspace(0, 1, 40)[:, None])
    others, priors = rng.normal(size=(25, 6)).astype("f4"), rng.normal(size=(40, 6)).astype("f4")
    solved = convmf.ridge_rows(sparse.csr_array(R, dtype="f4"), others, priors, 4.0)
    for ratings, prior, found in zip(R, priors, solved, strict=True):
        design = np.vstack([others[ratings != 0], 2 * np.eye(6)])
        expected = np.linalg.lstsq(design, np.append(ratings[ratings != 0], 2 * prior))[0]
        np.testing.assert_allclose(found, expected, atol=1e-4)
