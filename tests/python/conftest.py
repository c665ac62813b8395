from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]


@pytest.fixture
def root():
    return ROOT


@pytest.fixture
def corpus():
    if not (folder := ROOT.parent / "shared/corpus").is_dir():
        pytest.skip("the corpus is not beside the checkout")
    return folder
