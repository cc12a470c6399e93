name: tests

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    runs-on: ${{ matrix.os }}
    timeout-minutes: 40
    strategy:
      fail-fast: false
      matrix:
        include:
          - { os: ubuntu-latest, python: "3.11", qt: pyqt6 }
          - { os: ubuntu-latest, python: "3.13", qt: pyside6 }
          - { os: macos-latest, python: "3.13", qt: pyqt6 }
          - { os: windows-latest, python: "3.13", qt: pyqt6 }
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
      - name: Give Windows a software OpenGL
        if: runner.os == 'Windows'
        uses: pyvista/setup-headless-display-action@v4
      - run: python tasks.py test --qt ${{ matrix.qt }}
