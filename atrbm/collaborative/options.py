"""The choices that make one collaborative RBM differ from another."""

from typing import Literal

from atrbm.parameters import Count, CountOrZero, Parametrised, Positive, PositiveOrZero, Share


class Options(Parametrised):
    """The defaults suit small, sparse data. docs/collaborative.md says how they were chosen."""

    # Model
    per: Literal["item", "user"] = "item"  # one RBM for each; the other side is its visible layer
    hidden: Count = 96
    hidden_units: Literal["binary", "gaussian"] = "binary"
    conditional: Literal["scaled", "plain", "off"] = "scaled"  # scaled: r has a fixed length
    rank: CountOrZero = 0  # W = A B of this rank; 0: not factored
    shared_levels: bool = True  # one weight for all rating levels, times the centred rating
    own_biases: bool = True  # each RBM adds biases of its own to the shared visible ones

    # Training
    epochs: Count = 40
    batches: Count = 4  # minibatches an epoch
    learning_rate: Positive = 0.045
    momentum: Share = 0.9
    weight_decay: PositiveOrZero = 4.0  # times √(ratings a case), as a case's noise grows so
    rating_decay: PositiveOrZero = 0.15  # more decay of a weight, for each rating that it sees
    conditional_decay: PositiveOrZero = 0.005  # D's, as a share of `weight_decay`
    reconstruction: Literal["mean", "sampled"] = "mean"  # the last step of a Gibbs chain
    max_gibbs_steps: Count = 1  # T runs 1, 3, 5, ... up to this
    rise_every: Count = 25  # epochs at each T
    dropout: Share = 0.0  # share of the ratings left out of each step
    averaging: Share = 0.8  # share of the running mean of the weights that an epoch keeps
    patience: CountOrZero = 0  # keep the best epoch, and stop this many later; 0: keep the last

    def gibbs_steps(self, epoch: int) -> int:
        """The T of CD-T in an epoch, counted from 0."""
        return min(1 + 2 * (epoch // self.rise_every), self.max_gibbs_steps)


# The slides' four models, at the slides' sizes. Only the step sizes and decays are tuned.
_PLAIN = Options(
    per="user",
    hidden=100,
    conditional="off",
    shared_levels=False,
    own_biases=False,
    epochs=20,
    batches=8,
    learning_rate=0.015,
    weight_decay=0.5,
    rating_decay=0.0,
    conditional_decay=0.05,
    reconstruction="sampled",
    max_gibbs_steps=5,
    rise_every=8,
    averaging=0.0,
)
_CONDITIONAL = _PLAIN.updated(
    {"hidden": 500, "conditional": "plain", "learning_rate": 0.01, "weight_decay": 1.5}
)
VARIANTS = {
    "default": Options(),
    "plain": _PLAIN,
    "gaussian": _PLAIN.updated(
        {"hidden_units": "gaussian", "learning_rate": 0.004, "momentum": 0.5, "weight_decay": 10.0}
    ),
    "conditional": _CONDITIONAL,
    "factored": _CONDITIONAL.updated({"rank": 30, "weight_decay": 10.0}),
}
