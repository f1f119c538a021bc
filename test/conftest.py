import os
from pathlib import Path

import pytest
from hypothesis import settings

from dcnlar_ros import Completer, InputError
from dcnlar_ros.cli.__main__ import main
from dcnlar_ros.models import backbone
from dcnlar_ros.models.weights import load_weights

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")

# The tests' traffic stays on loopback, in a domain of its own.
os.environ["ROS_DOMAIN_ID"] = str(30 + os.getpid() % 60)
os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"
if os.environ.get("ROS_DISTRO") == "humble":
    os.environ["ROS_LOCALHOST_ONLY"] = "1"
# Compiled models go beside pytest's own cache, not into the user's.
os.environ["XDG_CACHE_HOME"] = str(Path(__file__).resolve().parents[1] / ".pytest_cache" / "models")


@pytest.fixture(scope="session", params=["dcnlar", "sbi"])
def completer(request):
    return Completer(request.param, device="cpu")


@pytest.fixture(scope="session")
def backbone_folder():
    try:
        return backbone.download()
    except InputError as error:
        pytest.skip(f"needs the backbone of dcnlar-full: {error}")


@pytest.fixture(scope="session")
def shipped(request):
    """Loads weights by their name, or skips."""

    def load(name):
        network = load_weights(name)[0]
        if network.config.backbone:
            request.getfixturevalue("backbone_folder")
        return network

    return load


@pytest.fixture(scope="session")
def data():
    path = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not path.is_dir():
        pytest.skip("the recorded data sets are not in ../shared/data")
    return path


@pytest.fixture
def dcnlar(capsys):
    """Runs the command, checks its exit status, and returns what it printed."""

    def run(*arguments, status=0):
        result = main([str(each) for each in arguments])
        printed = capsys.readouterr()
        assert result == status, printed
        return printed.err if status else printed.out

    return run
