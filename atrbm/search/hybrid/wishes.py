"""The paper's idea inside `hybrid`: a probability model over what the person's items carry."""

from collections.abc import Mapping

import numpy as np
from scipy import sparse
from scipy.special import softmax

from atrbm.data import Dataset

AFTER_A_TAG = 0.3  # the chance, before any rating, that a person is after one tag
LOYALTY = 0.98  # such a person's likes have that tag with this chance
DISLIKE = 2.0  # a lowest rating divides the odds of the item's tags by e to this power
FOLLOWED = 0.5  # how far a certain tag decides the mixture; the rest is taste in general
USUAL_ITEMS = 8  # a person's shares are drawn towards everyone's, as by so many ratings


class Shares:
    """How common each column of items × features is, among all ratings and among a person's."""

    def __init__(self, features: sparse.csr_array, counts: np.ndarray):
        self.features, self.totals = features, features.sum(axis=1) + 1e-3
        self.everyones = (counts @ features / counts.sum()).clip(1e-9)

    def ratios(self, rated: np.ndarray) -> np.ndarray:
        """For every item: the log of how much commoner its features are among the `rated` items."""
        own = self.features[rated].sum(axis=0) + USUAL_ITEMS * self.everyones
        lifts = own / (len(rated) + USUAL_ITEMS) / self.everyones
        return np.log((self.features @ lifts + 1e-3) / self.totals)


class Wishes:
    """What a person's items say of the tags and the years that they want."""

    def __init__(self, data: Dataset, content: Mapping[str, sparse.csr_array]):
        counts = np.bincount(data.item_codes, minlength=len(data.items)) + 0.1
        self.usual_tags = Shares(data.tag_matrix, counts)
        self.usual_years = Shares(content["years"], counts)
        self.tags, self.tag_shares = data.tag_matrix, self.usual_tags.everyones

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
