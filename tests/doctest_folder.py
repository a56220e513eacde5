"""A pytest plugin that runs each docstring's example in an empty folder, for the files it saves."""

import pytest
import torch


@pytest.fixture(autouse=True)
def _example_folder(request):
    if isinstance(request.node, pytest.DoctestItem):
        request.getfixturevalue("monkeypatch").chdir(request.getfixturevalue("tmp_path"))
        torch.manual_seed(0)  # the examples build untrained networks
