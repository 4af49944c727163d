name: tests

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  tox:
    name: ${{ matrix.env }}
    runs-on: ubuntu-latest
    timeout-minutes: 120
    strategy:
      fail-fast: false
      matrix:
        env: [lint, types, package, py314, unconstrained, deeprobust, textattack, dask, slow]
    env:
      GRAPHTEXTACK_DATA: ~/.cache/graphtextack-data
      PIP_EXTRA_INDEX_URL: https://download.pytorch.org/whl/cpu
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version-file: .python-version
      - uses: actions/cache@v4
        with:
          path: |
            ~/.cache/graphtextack-data
            ~/.cache/graphtextack/embeddings
            ~/.cache/huggingface
          key: models-${{ matrix.env }}-${{ hashFiles('constraints.txt') }}
      - run: pip install --constraint constraints.txt tox
      - run: tox -e ${{ matrix.env }}
