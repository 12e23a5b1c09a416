# conda env create -f environment.yml && conda activate atrbm
name: atrbm
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.14
  - python-gil  # or the solver may pick free-threaded Python, for which wheels are missing
  - numba  # it has no wheel for an Intel Mac; elsewhere pip replaces a build that is too old
  - pip
  - pip:  # the other libraries, as pyproject.toml lists them
      - "--only-binary=:all:"
      - -e .
