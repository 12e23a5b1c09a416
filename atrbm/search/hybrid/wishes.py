"""The paper's idea inside `hybrid`: a probability model over tags."""

import numpy as np
from scipy.special import softmax

from atrbm.data import Dataset

AFTER_A_TAG = 0.3  # the chance, before any rating, that a person is after one tag
LOYALTY = 0.98  # such a person's likes have that tag with this chance
DISLIKE = 2.0  # a lowest rating divides the odds of the item's tags by e to this power
FOLLOWED = 0.5  # how far a certain tag decides the mixture; the rest is taste in general


class Wishes:
    """Which tag a person is after, if any."""

    def __init__(self, data: Dataset):
        counts = data.item_counts + 0.1
        self.tags = data.tag_matrix
        self.tag_shares = (counts @ self.tags / counts.sum()).clip(1e-9)

    def chances(self, items: np.ndarray, opinions: np.ndarray, shown: np.ndarray) -> np.ndarray:
        """For each tag, the posterior chance that the person is after it.

        `opinions` of the rated `items` run from −1 to 1. A like from a page counts only as far as
        its tags were rare on the pages, or the search would talk itself into a tag.
        """
        tags = len(self.tag_shares)
        log_odds = np.full(tags, np.log(AFTER_A_TAG / (1 - AFTER_A_TAG) / max(tags, 1)))
        log_odds += DISLIKE * opinions.clip(max=0) @ self.tags[items]
        liked = items[opinions > 0]
        from_page = np.isin(liked, shown)
        page_shares = (self.tags[shown].sum(axis=0) + self.tag_shares) / (len(shown) + 1)
        for group, shares in (
            (liked[~from_page], self.tag_shares),
            (liked[from_page], page_shares),
        ):
            with_tag = self.tags[group].sum(axis=0)
            log_odds += with_tag * np.log(LOYALTY / shares + 1 - LOYALTY)
            log_odds += (len(group) - with_tag) * np.log(1 - LOYALTY)
        return softmax(np.append(log_odds, 0))[:-1] if len(liked) else np.zeros(tags)

    def by_tag(self, items: np.ndarray, opinions: np.ndarray, shown: np.ndarray) -> np.ndarray:
        """For every item: the log of how much likelier it is, given the tag that they are after."""
        weights = FOLLOWED * self.chances(items, opinions, shown)
        return np.log(1 - weights.sum() + self.tags @ (weights / self.tag_shares))
