"""An edit to training takes effect, whether or not the compiled kernel has run."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import atrbm
from atrbm.rbm import RBM, counter, fit_many, kernels, many, training
from atrbm.rbm.fast import guard

X = (np.random.default_rng(0).random((50, 12)) < 0.3) * 1.0
INITIAL = training._initial


def barely_other(rbm, v0, sample, training):
    rows = v0.shape[1]
    return RBM(*(part / (rows + 1e-9) for part in rbm))


def wider_start(seeds, data, hidden):
    return RBM(*(3 * part for part in INITIAL(seeds, data, hidden)))


@pytest.mark.parametrize(
    ("owner", "name", "value"),
    [
        (counter.Sampler, "visible", lambda self, probabilities: probabilities),
        (counter.Sampler, "hidden", lambda self, probabilities: probabilities),
        (training, "_initial", wider_start),
        (training, "_minibatches", lambda rows, size: []),
        (training.cd_gradient, "__code__", barely_other.__code__),  # as %autoreload does it
        (counter, "uniform", lambda key, counters: 0.5 + 0 * counters),
        (counter, "HIDDEN", 7),
        (kernels, "visible_means", lambda rbm, h: h @ rbm.weights.swapaxes(-1, -2)),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_patch_takes_effect_and_so_does_its_removal(owner, name, value):
    def weights(**options):
        return fit_many([X], **options)[0].weights

    before = weights()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(owner, name, value)
        np.testing.assert_array_equal(weights(), weights(engine="arrays"))
        assert abs(weights() - before).max() > 1e-3
    np.testing.assert_array_equal(weights(), before)


def test_the_unchanged_package_trains_by_the_kernel(monkeypatch):
    """After a change to the definition, make the kernel agree and then update `WRITTEN_FOR`."""
    assert guard.checksum_of_definition() == guard.WRITTEN_FOR
    monkeypatch.setattr(many, "_train_on_arrays", None)
    assert atrbm.AtRBM().fit(X).second.weights.shape == (12, 12)


EDITS = {  # the file, the text before which a factor is put, and the factor
    "the gradient": ("rbm/training.py", "v1.swapaxes(1, 2) @ h1)", "0.9"),
    "the second RBM alone": ("rbm/training.py", "kernels.visible_means(", "0.9"),
    "the last epoch alone": ("rbm/training.py", "training.rate * fullness", "(epoch < 19)"),
    "wide RBMs alone": ("rbm/training.py", "(h0 - h1).mean", "(h0.shape[2] < 10)"),
    "a conditional": ("rbm/kernels.py", "times(v, rbm.weights)", "0.9"),
    "the model's method": ("method/preference.py", "v0, sample, training)", "0.9"),
}
SCRIPT = """
import sys
from pathlib import Path
from IPython.extensions.autoreload import superreload
import numpy as np, atrbm

X = (np.random.default_rng(0).random((50, 12)) < 0.3) * 1.0
def weights(**options):
    return atrbm.AtRBM(**options).fit(X).second.weights

when, file, old, factor = sys.argv[1:]
path = Path("atrbm", file)
if when == "after a fit":
    weights()
text = path.read_text(encoding="utf-8")
assert text.count(old) == 1
path.write_text(text.replace(old, f"{factor} * {old}"), encoding="utf-8")
if when == "after a fit":
    superreload(sys.modules["atrbm." + file[:-3].replace("/", ".")])
assert Path(atrbm.__file__).parent.samefile("atrbm")
np.save("weights.npy", [weights(), weights(engine="arrays")])
"""


@pytest.mark.slow
@pytest.mark.parametrize("when", ["before the import", "after a fit"])
@pytest.mark.parametrize("edit", EDITS)
def test_an_edit_on_disk_takes_effect(edit, when, tmp_path):
    unedited = atrbm.AtRBM().fit(X).second.weights
    shutil.copytree(Path(atrbm.__file__).parent, tmp_path / "atrbm")
    command = [sys.executable, "-c", SCRIPT, when, *EDITS[edit]]
    subprocess.run(command, cwd=tmp_path, env=os.environ | {"PYTHONPATH": "."}, check=True)
    default, by_definition = np.load(tmp_path / "weights.npy")
    np.testing.assert_allclose(default, by_definition, atol=1e-10)
    assert abs(default - unedited).max() > 1e-4
