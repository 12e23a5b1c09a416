# conda env create -f environment.yml && conda activate atrbm
# For a GPU, then: conda install -c conda-forge cupy numba-cuda
name: atrbm
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python>=3.11
  - filelock
  - ipykernel
  - ipywidgets>=8
  - jinja2
  - joblib>=1.4
  - jupyterlab>=4
  - matplotlib-base>=3.9
  - numba>=0.62
  - numpy>=2
  - pandas>=3
  - papermill>=2.6
  - pip
  - pooch>=1.8
  - pyarrow
  - scipy>=1.15
  - seaborn-base>=0.13
  - threadpoolctl
  - tqdm
  - typer
  - pip:  # these have wheels for more platforms than conda-forge builds for
      - implicit>=0.7.3
      - jax>=0.10
      - optax
      - scikit-surprise>=1.1.5
      - -e .
