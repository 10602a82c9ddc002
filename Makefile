# Each target sets up what it needs. docs/development.md describes them.
PYTHON ?= python3
PYTHON_3_12 ?= python3.12
VENV := .venv
RUN := $(VENV)/bin/python
SYSTEM := sh Testing/installing/debian_packages.sh
QT_AND_VTK := libgl1 libegl1 libgl1-mesa-dri libglx-mesa0 libxkbcommon-x11-0 libxcb-cursor0 libxcb-icccm4 \
  libxcb-keysyms1 libxcb-shape0 libxcb-image0 libxcb-render-util0 libdbus-1-3 libfontconfig1 libglib2.0-0 \
  fonts-dejavu-core
PYTEST := $(RUN) -m pytest -q -n auto --maxprocesses 4 --dist loadfile
HOST := PYTHONPATH=Testing $(RUN) -m host
INSTALL := $(RUN) -m pip install --quiet --disable-pip-version-check --editable

# The stamp's name changes with the requirements and with the checkout's place, so neither goes stale.
STAMP := $(VENV)/set-up-$(firstword $(shell (pwd; cat pyproject.toml) | cksum))

.PHONY: demo test lint selftest host bench peers models test-install test-slicer-versions venv engine tools

demo: engine
	$(VENV)/bin/weritas demo -o weritas-demo

# Two runs, so that the engine's tests never see qt or slicer.
test: lint
	@$(SYSTEM) $(QT_AND_VTK) dicom3tools cmake
	$(PYTEST) Testing/engine
	$(PYTEST) Testing/slicer_modules

lint: tools
	$(RUN) -m ruff check .
	$(RUN) -m ruff format --check .
	$(RUN) -m mypy

ifdef SLICER
selftest:
	@echo "Running the self-tests in 3D Slicer: $(SLICER)"
	for module in WeritasSegment WeritasTrain; do \
	  $(if $(DISPLAY),,$(if $(shell command -v xvfb-run),xvfb-run -a)) "$(SLICER)" --no-splash --testing \
	    --additional-module-paths "$(CURDIR)/WeritasSegment" "$(CURDIR)/WeritasTrain" \
	    --python-code "import slicer.testing; slicer.testing.runUnitTest([], '$$module')" || exit 1; \
	done
else
selftest: tools
	@$(SYSTEM) $(QT_AND_VTK)
	@echo "Running the self-tests in the stand-in, not in 3D Slicer. Set SLICER to use the real application."
	$(HOST) selftest
endif

host: tools
	@$(SYSTEM) $(QT_AND_VTK)
	$(HOST) window

bench: tools
	@$(SYSTEM) $(QT_AND_VTK)
	$(RUN) benchmarks/speed.py $(ROWS)

peers: venv
	-@$(SYSTEM) otb-bin libotb-apps gcc python3-dev
	$(RUN) benchmarks/peers/install.py

models: tools
	$(RUN) benchmarks/build_models.py

test-install: venv
	$(RUN) Testing/installing/check_install.py

test-slicer-versions:
	@$(SYSTEM) dicom3tools
	$(PYTHON_3_12) Testing/installing/check_slicer_versions.py

venv:
	@$(PYTHON) -c 'import sys; sys.exit("Weritas needs Python 3.11 or newer: make PYTHON=..." if sys.version_info < (3, 11) else 0)'
	@$(PYTHON) -c 'import ensurepip' 2>/dev/null || $(SYSTEM) python3-venv
	@$(RUN) -c 'import pip' 2>/dev/null || $(PYTHON) -m venv --clear $(VENV)

engine: venv
	@test -e $(STAMP)-engine -o -e $(STAMP)-tools || { rm -f $(VENV)/set-up-*; \
	  echo "Installing Weritas in $(VENV)"; $(INSTALL) . && touch $(STAMP)-engine; }

tools: venv
	@test -e $(STAMP)-tools || { rm -f $(VENV)/set-up-*; \
	  echo "Installing Weritas and its test tools in $(VENV)"; $(INSTALL) '.[test]' && touch $(STAMP)-tools; }
