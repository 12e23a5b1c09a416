"""CrowdRBM, and the data on which notebook 10 tries the paper's ideas."""

from dataclasses import replace

import numpy as np
import pytest

import atrbm
from atrbm.data import simulate
from atrbm.experiments.experiment import Experiment
from atrbm.models.splits import Protocol
from atrbm.studies.follow_up import chances

DATA = simulate(users=40, items=300, mean_ratings=80, tag_share=0.8, seed=2)
PROTOCOL = Protocol("ranking", atrbm.Settings())
QUERY = next(PROTOCOL.cases(DATA, "u0", [0])).query(0)


def scores(model, query=QUERY):
    return atrbm.make_model(model).fit(DATA).rank([query])[0]


def test_without_its_own_rbms_or_a_dislike_it_is_the_collaborative_rbm():
    assert np.allclose(scores("CrowdRBM(own_weight=0)").stars, scores("CollaborativeRBM").stars)
    fond = replace(QUERY, ratings=np.full(len(QUERY.items), 5.0))
    assert np.allclose(scores("CrowdRBM", fond).stars, scores("CollaborativeRBM", fond).stars)


def test_its_own_rbms_favour_the_tag_that_parts_likes_from_dislikes():
    rng = np.random.default_rng(0)
    likes, dislikes = (rng.random((2, 30, 6)) < 0.5).astype(float)
    likes[:, 0], dislikes[:, 0] = 1, 0
    likes[:, 1] = dislikes[:, 1] = 1  # common in D, and no sign of a like
    none, telling, common = atrbm.CrowdRBM().fit(likes, dislikes).fitness(np.eye(3, 6, -1))
    assert telling - none > 5 * abs(common - none)


def test_it_drives_algorithm_1_and_is_refused_on_clicks():
    search = atrbm.Search(atrbm.CrowdRBM, user="u0", data=DATA)
    assert np.isfinite(search.model.rank([search.query()])[0].scores).sum() == 60
    clicks = atrbm.Dataset.from_frames(DATA.ratings[["user_id", "item_id"]], DATA.items)
    with pytest.raises(atrbm.AtrbmError, match="clicks have no ratings"):
        atrbm.compare(clicks, ["CrowdRBM"])


def test_new_items_have_no_training_rating_and_leave_the_split_as_it_was():
    experiment = Experiment(DATA, n_runs=1)
    new = Experiment(chances.with_new_items(experiment, "all"), n_runs=1)
    train = PROTOCOL.training_data(new.data, new.users())
    for user in experiment.users():
        old, case = (next(PROTOCOL.cases(one.data, user, [0])) for one in (experiment, new))
        assert not np.isin(case.known.candidates, train.item_codes).any()
        assert sorted(DATA.items.title.iloc[old.known.candidates]) == sorted(
            new.data.items.title.iloc[case.known.candidates]
        )


@pytest.mark.slow
@pytest.mark.real_data
def test_it_is_well_ahead_of_the_papers_model_on_movielens():
    table = atrbm.compare("ml-latest-small", ["AtRBM", "CrowdRBM"], n_runs=1, jobs=1).table
    assert table.low[1] > 0.12
