# conda env create -f environment.yml && conda activate atrbm
name: atrbm
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.14
  - numba>=0.68  # it has no wheel for an Intel Mac
  - pip
  - pip:  # the other libraries, as pyproject.toml lists them
      - "--only-binary=:all:"
      - -e .
