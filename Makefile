PYTHON ?= python3
BIN := .venv/bin
DIGITS := examples/digits
CORE := CMakeLists.txt $(shell find csrc -type f)
C_FILES = $(shell find csrc examples firmware tests -name '*.[ch]')
FUZZ_SECONDS ?= 60

.PHONY: venv system demo test lint format sanitize fuzz bench clean

venv: .venv/core-built

system:
	@scripts/install-system-packages

.venv/installed: pyproject.toml | system
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet scikit-build-core cffi setuptools
	$(BIN)/pip install --quiet --no-build-isolation -Cbuild-dir=build/python -e '.[onnx,test,lint]'
	@touch $@ .venv/core-built

.venv/core-built: .venv/installed $(CORE)
	$(BIN)/pip install --quiet --no-build-isolation -Cbuild-dir=build/python --no-deps -e .
	@touch $@

demo: venv
	@echo '== A picture of a 7, on the host'
	@$(BIN)/mote run $(DIGITS)/digits_int8.tflite $(DIGITS)/7.png
	@echo '== The same on an emulated Cortex-M4'
	@if command -v arm-none-eabi-gcc >/dev/null && command -v qemu-system-arm >/dev/null; then \
	    $(BIN)/mote run $(DIGITS)/digits_int8.tflite $(DIGITS)/7.png --target cortex-m4 && \
	    $(BIN)/mote bench $(DIGITS)/digits_int8.tflite $(DIGITS)/7.png --target cortex-m4; \
	else echo 'Skipped: it needs arm-none-eabi-gcc and qemu-system-arm.'; fi

test: venv
	$(BIN)/pytest -q -n auto -rfEs

lint: venv
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo
	clang-format-19 --dry-run -Werror $(C_FILES)
	schema/generate --check
	scripts/compile-strictly

format: venv
	$(BIN)/ruff format
	clang-format-19 -i $(C_FILES)

# The instruction tests and random programs again, on a core built with ASan and UBSan.
sanitize: venv
	cmake -S . -B build/sanitize -DMOTE_PYTHON=ON -DPython_EXECUTABLE="$(CURDIR)/$(BIN)/python" \
	    -DCMAKE_C_COMPILER=gcc -DCMAKE_BUILD_TYPE=Debug \
	    -DCMAKE_C_FLAGS='-O1 -fsanitize=address,undefined -fno-sanitize-recover=all' >/dev/null
	cmake --build build/sanitize --parallel 2 >/dev/null
	LD_PRELOAD=$$(gcc -print-file-name=libasan.so) ASAN_OPTIONS=detect_leaks=0 \
	    MOTE_TEST_CORE=build/sanitize/_core.abi3.so MOTE_TEST_TARGETS=host \
	    $(BIN)/pytest -q -n auto tests/instructions/test_indexing.py \
	    tests/instructions/test_movement.py tests/test_random_programs.py

fuzz: venv
	mkdir -p build/fuzz/corpus
	clang -g -O1 -std=c99 -Wall -Wextra -Werror -fsanitize=fuzzer,address,undefined \
	    -fno-sanitize-recover=all -Icsrc/include -Icsrc/vm -Icsrc/kernels/portable \
	    tests/fuzz/image.c csrc/vm/*.c csrc/ops/*.c csrc/externs/*.c csrc/kernels/portable/*.c -o build/fuzz/image
	PYTHONPATH=tests $(BIN)/python tests/fuzz/seeds.py build/fuzz/corpus
	cd build/fuzz && ./image corpus -seed=1 -max_total_time=$(FUZZ_SECONDS) -timeout=20 -print_final_stats=1

bench: venv
	$(BIN)/python benchmarks/devices.py $(or $(MODELS),$(DIGITS)/digits_int8.tflite)

clean:
	rm -rf build .venv
