"""The method as rows of the paper's tables. No row reads another user's ratings."""

from typing import Self

from atrbm.method.algorithm import AtRBM


class Surrogate(AtRBM):
    """The row "AtRBM": Eq. 15 over every candidate, in either protocol."""

    learns_from = "nothing"

    def for_search(self) -> Self:
        """A row is the same in both protocols."""
        return self


class PlainSurrogate(Surrogate):
    """The row "RBM": the same with at(x) = x."""

    attention = False


class AtRBMIEDA(Surrogate):
    """Algorithm 1, in either protocol."""

    searching = True


class RBMIEDA(AtRBMIEDA):
    """Algorithm 1 with at(x) = x."""

    attention = False
