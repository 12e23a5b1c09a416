"""`fit_many` on a GPU, beside batched PyTorch under a CUDA graph. Needs CuPy and PyTorch."""

import sys
from collections.abc import Callable
from functools import partial
from importlib.util import find_spec

import numpy as np
from workloads import best_time, pseudo_likelihood, wide

import atrbm
from atrbm.rbm import RBM, backend, fit_many
from atrbm.rbm.gpu_checks import check_backend


def narrow(models: int) -> list[np.ndarray]:
    """Generated users of the sizes of MovieLens's, because a GPU image's Python cannot load it."""
    rng = np.random.default_rng(0)
    sizes = rng.lognormal(np.log(40), 1.2, models).clip(1, 1227).astype(int)
    return [(rng.random((size, 20)) < 0.135).astype("f4") for size in sizes]


def torch_trainer(Xs: list[np.ndarray], device: str) -> Callable[[], list]:
    """CD-1 with momentum on models sorted by falling size; a step skips those that are done."""
    import torch

    rows, n = np.array([len(X) for X in Xs]), Xs[0].shape[1]
    X = torch.nn.utils.rnn.pad_sequence([torch.tensor(X, device=device) for X in Xs], True)
    real = torch.arange(X.shape[1], device=device) < torch.tensor(rows, device=device)[:, None]
    model = torch.arange(len(Xs), device=device)[:, None]

    def train() -> list:
        theta = [torch.zeros(len(Xs), k, n, device=device) for k in (n, 1, 1)]
        speeds = [torch.zeros_like(part) for part in theta]
        theta[0].normal_(0, 0.01)
        for epoch in range(20):
            order = (torch.rand(real.shape, device=device) - 2.0 * real).argsort(dim=1)
            for start in range(0, X.shape[1], 32):
                k, batch = int((rows > start).sum()), slice(start, start + 32)
                W, a, b = (part[:k] for part in theta)
                v0, mask = X[model[:k], order[:k, batch]], real[:k, batch, None]
                weight = 0.1 * mask / mask.sum(1, keepdim=True)
                h0 = torch.baddbmm(b, v0, W).sigmoid()
                v1 = torch.baddbmm(a, h0.bernoulli(), W.mT).sigmoid().bernoulli()
                h1 = torch.baddbmm(b, v1, W).sigmoid()
                momentum = 0.5 if epoch < 5 else 0.9
                v, h = torch.cat([v0 * weight, -v1 * weight], 1), torch.cat([h0, h1], 1)
                W += speeds[0][:k].baddbmm_(v.mT, h, beta=momentum)
                a += speeds[1][:k].mul_(momentum).add_(v.sum(1, keepdim=True))
                b += speeds[2][:k].mul_(momentum).add_(((h0 - h1) * weight).sum(1, keepdim=True))
        return theta

    return train


def compare(name: str, Xs: list[np.ndarray]) -> None:
    import torch

    cupy = backend.get("cupy")
    Xs = sorted(Xs, key=len, reverse=True)
    train, graph = torch_trainer(Xs, "cuda"), torch.cuda.CUDAGraph()
    train()
    with torch.cuda.graph(graph):
        W, a, b = train()

    def seconds(work: Callable[[], object]) -> float:
        return best_time(lambda: (work(), cupy.cuda.Device().synchronize()))

    ours = partial(fit_many, backend="cupy", dtype="float32")
    theirs, copied = seconds(graph.replay), seconds(partial(ours, Xs))
    resident = seconds(partial(ours, [cupy.asarray(X) for X in Xs]))
    peers = [RBM(*(p.cpu().numpy() for p in (W[i], a[i, 0], b[i, 0]))) for i in range(20)]
    fits = [pseudo_likelihood(rbms, Xs[:20]) for rbms in (peers, ours(Xs[:20]))]
    print(
        f"{name}, {len(Xs)} models, {torch.cuda.get_device_name()}: PyTorch {theirs:.4f} s; "
        f"fit_many {resident:.4f} s ({theirs / resident:.1f}×), {copied:.4f} s with transfers; "
        f"pseudo-log-likelihood of training rows {fits[0]:.2f} and {fits[1]:.2f}"
    )


if __name__ == "__main__":
    try:
        check_backend("cupy")
    except atrbm.AtrbmError as error:
        print(f"GPU: not run; {error}")
        sys.exit()
    if not find_spec("torch"):
        print("GPU: not run; the peer needs PyTorch")
        sys.exit()
    compare("narrow", narrow(6090))
    compare("wide", wide(240))
