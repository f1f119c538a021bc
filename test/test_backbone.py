"""dcnlar-full: where its backbone comes from, and that it runs compiled."""

import os
import shutil
import socket
import subprocess
import sys

import numpy as np
import pytest
from samples import box_and_wall
from test_runtimes import assert_agree

from dcnlar_ros import Completer, InputError
from dcnlar_ros.models import backbone

DEPTH, RGB, _ = box_and_wall()


@pytest.fixture
def offline(monkeypatch):
    def refuse(*_):
        raise AssertionError("it tried the network")

    monkeypatch.setattr(socket.socket, "connect", refuse)
    backbone._dinov2.cache_clear()


def test_it_works_offline_from_the_cache_and_from_a_folder(backbone_folder, offline, tmp_path, monkeypatch, capfd):
    cached = Completer(weights="dcnlar-full", device="cpu")(DEPTH, RGB)
    monkeypatch.setenv(backbone.FOLDER_VARIABLE, str(shutil.copytree(backbone_folder, tmp_path / "my models")))
    np.testing.assert_array_equal(Completer(weights="dcnlar-full", device="cpu")(DEPTH, RGB).depth, cached.depth)
    assert (cached.depth != Completer(device="cpu")(DEPTH, RGB).depth).any()
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize(("files", "cause"), [((), "lacks config.json and model"), (backbone.FILES, "")])
def test_a_folder_that_is_empty_or_damaged_is_explained(offline, tmp_path, monkeypatch, files, cause):
    for name in files:
        (tmp_path / name).write_text("{}")
    monkeypatch.setenv(backbone.FOLDER_VARIABLE, str(tmp_path))
    with pytest.raises(InputError, match=f"{cause}.* of facebook/dinov2-small there"):
        Completer(weights="dcnlar-full")


def test_only_full_loads_the_hub_and_without_a_network_it_names_both_remedies(tmp_path):
    code = """
import sys
from dcnlar_ros import Completer
Completer(device="cpu")
print({"huggingface_hub", "transformers"} & set(sys.modules))
Completer(weights="dcnlar-full")
"""
    environment = os.environ | {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(tmp_path)}
    done = subprocess.run([sys.executable, "-c", code], env=environment, capture_output=True, text=True)
    assert done.stdout == "set()\n"
    assert "Run it once with a network, or set DCNLAR_BACKBONE" in done.stderr.splitlines()[-1]


def test_openvino_agrees_with_torch(backbone_folder, caplog):
    pytest.importorskip("dcnlar_ros.runtime.openvino_program", reason="needs OpenVINO")
    depth, rgb, _ = box_and_wall(0, 201, 211)
    fast, plain = (Completer("dcnlar", "dcnlar-full", "cpu", runtime=each)(depth, rgb) for each in ("auto", "torch"))
    assert_agree(fast, plain, depth, 1e-3)
    assert "plain torch" not in caplog.text
