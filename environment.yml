# conda env create -f environment.yml && conda activate atrbm
# For a GPU, then: conda install -c conda-forge "cupy=14" "numba-cuda<0.31" "numpy<2.5"
name: atrbm
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python>=3.11,<3.15
  - filelock
  - ipykernel
  - ipywidgets>=8
  - jinja2
  - joblib>=1.5
  - jupyterlab>=4
  - matplotlib-base>=3.9
  - numba>=0.62
  - numpy>=2
  - pandas>=3
  - papermill>=2.6
  - pip
  - pooch>=1.8
  - psutil
  - pyarrow
  - scipy>=1.15
  - seaborn-base>=0.13
  - threadpoolctl
  - tqdm
  - typer
  - pip:  # also the baselines' libraries, which have more wheels than conda-forge has builds
      - -e .
