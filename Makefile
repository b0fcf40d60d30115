# Each target sets up .venv first if it has to.
PYTHON ?= python3
BIN := .venv/bin
export PATH := $(CURDIR)/$(BIN):$(PATH)

.PHONY: demo test lab exports docs quarto installs

demo: .venv/.core
	$(BIN)/socattack audit

lab: .venv/.all
	$(BIN)/jupyter lab nbs

test: .venv/.all
	tests/check_exports.sh
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache
	$(BIN)/python tests/toy_data.py .venv/toy-data
	SOCATTACK_DATA=$(CURDIR)/.venv/toy-data OMP_NUM_THREADS=1 $(BIN)/nbdev-test --n-workers 2 --skip-folder-re 'experiments|guides'
	OMP_NUM_THREADS=1 $(BIN)/pytest -q -n 2 --dist loadfile

docs: quarto .venv/.all
	$(BIN)/nbdev-docs
	$(BIN)/python tests/check_site.py _docs

# Checked first, since nbdev would otherwise try to install it with sudo.
quarto:
	@command -v quarto >/dev/null || { \
	  echo "make docs needs Quarto. Get it from https://quarto.org/docs/get-started/, or run:"; \
	  echo "  micromamba create -y -n quarto -c conda-forge quarto"; \
	  echo "  micromamba run -n quarto make docs"; exit 1; }

installs:
	PYTHON=$(PYTHON) tests/check_installs.sh

# Regenerates socattack/ and README.md from the notebooks.
exports: .venv/.all
	$(BIN)/nbdev-export
	$(BIN)/python tests/export_readme.py

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/.core: settings.ini constraints.txt pyproject.toml | $(BIN)/pip
	$(BIN)/pip install -q -c constraints.txt -e .
	touch $@

.venv/.all: settings.ini constraints.txt pyproject.toml | $(BIN)/pip
	$(BIN)/pip install -q -c constraints.txt -e '.[bench,dask,datasets,explore,peft,reproduce,sklearn,textattack,dev]'
	touch $@ .venv/.core
