PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet
INSTALL := $(PIP) --constraint .venv/keep.txt
# ROS's own pytest plugins do not load under a current pytest.
PYTEST := PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 $(BIN)/python -m pytest -p xdist.plugin -n 2 --dist worksteal
ROS_TESTS := $(wildcard test/test_node*.py) test/test_launch.py test/test_clean_outputs.py

.PHONY: demo test lint venv

demo: venv
	$(BIN)/dcnlar demo

# Two runs, because pyrealsense2 holds a Fast DDS of its own, and a process with both crashes as it exits.
test: .venv/test.done
	OMP_NUM_THREADS=1 $(PYTEST) $(filter-out $(ROS_TESTS),$(wildcard test/test_*.py))
	$(PYTEST) $(ROS_TESTS)

lint: .venv/lint.done
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

venv: .venv/package.done

# Beside a sourced ROS, the environment sees the system's packages and keeps their torch, NumPy and OpenCV.
.venv/package.done: setup.py requirements/base.txt requirements/constraints.txt requirements/tools.txt
ifdef ROS_DISTRO
	$(PYTHON) -m venv --system-site-packages .venv
	$(PIP) --requirement requirements/tools.txt
	$(BIN)/python -m pip list --format=freeze | sed -nE '/^(numpy|torch)==/p' > .venv/keep.txt
	grep -q '^torch==' .venv/keep.txt || cat requirements/constraints.txt >> .venv/keep.txt
	! grep -q '^torch==2\.[0-5]\.' .venv/keep.txt || echo 'transformers<4.56' >> .venv/keep.txt  # newer ones refuse it
	$(INSTALL) --requirement requirements/base.txt
	$(BIN)/python -c 'import cv2' 2>/dev/null || $(INSTALL) opencv-contrib-python-headless
	$(INSTALL) --no-deps --editable .
else
	$(PYTHON) -m venv .venv
	$(PIP) --requirement requirements/tools.txt
	cp requirements/constraints.txt .venv/keep.txt
	$(INSTALL) --editable '.[ros]'
endif
	touch .venv/COLCON_IGNORE $@

.venv/%.done: requirements/%.txt .venv/package.done
	$(INSTALL) --requirement $<
	touch $@
