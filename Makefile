PYTHON ?= python3
BIN = .venv/bin

.PHONY: demo test lint benchmark

demo: .venv/.installed
	mkdir -p out
	$(BIN)/whyrl explain enduro -o out/enduro.npz
	$(BIN)/whyrl show out/enduro.npz -o out/enduro.mp4
	$(BIN)/whyrl show out/enduro.npz -o out/enduro.html
	@echo "Open out/enduro.html in a browser, or play out/enduro.mp4."

test: lint
	@[ -n "$$CHROMIUM" ] || command -v chromium >/dev/null || echo "No browser was found, so the page tests will be \
	skipped. Install one (on Debian: apt-get install chromium firefox-esr), or set CHROMIUM to the path of Chrome."
	$(BIN)/pytest -n 2

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

benchmark: .venv/.dev
	$(BIN)/pip install --no-deps -r benchmarks/requirements.txt
	$(BIN)/python -m benchmarks

.venv/.installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -c constraints.txt -e .
	touch $@

.venv/.dev: .venv/.installed
	$(BIN)/pip install -c constraints.txt -e ".[dev]"
	touch $@
