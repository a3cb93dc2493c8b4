# Each target first installs what it needs: Debian packages, through sudo unless you are root, and Python packages in
# .venv. The build itself is CMake's: see CMakePresets.json.

JOBS := $(shell nproc)
VENV := .venv/bin
INSTALL := @tools/install_packages.sh
WITH_PYTHON := -DTEGULA_PYTHON=ON -DPython_EXECUTABLE="$(CURDIR)/$(VENV)/python"
C_FILES = $(shell find include src cli python tests bench examples -name '*.[ch]')

BUILD_PACKAGES := gcc libc6-dev cmake ninja-build pkgconf opencl-c-headers \
	libexif-dev libjansson-dev libjpeg-dev libpng-dev libstb-dev
TEST_PACKAGES := qemu-user libcmocka-dev locales python3-dev python3-venv g++ git dpkg-dev file graphviz \
	pocl-opencl-icd ocl-icd-libopencl1 oclgrind
CLANG_PACKAGES := clang libclang-rt-dev llvm
LINT_PACKAGES := clang-format clang-tidy
aarch64_PACKAGES := qemu-user gcc-aarch64-linux-gnu libc6-dev-arm64-cross libcmocka-dev:arm64
armhf_PACKAGES := qemu-user gcc-arm-linux-gnueabihf libc6-dev-armhf-cross libcmocka-dev:armhf

.PHONY: demo build test test-build test-install test-sanitize test-tsan test-aarch64 test-armhf lint lint-python lint-c \
	format bench estimate-arm clean packages all-packages
.NOTPARALLEL:

demo: build
	build/release/tegula demo

build:
	$(INSTALL) $(BUILD_PACKAGES)
	cmake --preset release
	cmake --build --preset release -j $(JOBS)

packages:
	$(INSTALL) $(BUILD_PACKAGES) $(TEST_PACKAGES)

# One call of apt in place of one for each target.
all-packages:
	$(INSTALL) $(BUILD_PACKAGES) $(TEST_PACKAGES) $(CLANG_PACKAGES) $(LINT_PACKAGES) $(aarch64_PACKAGES) $(armhf_PACKAGES)

.venv/installed: requirements-dev.txt | packages
	python3 -m venv .venv
	$(VENV)/pip install --quiet --disable-pip-version-check -r $<
	touch $@

test-build: .venv/installed
	cmake --preset release -DTEGULA_TESTS=ON -DTEGULA_WERROR=ON $(WITH_PYTHON)
	cmake --build --preset release -j $(JOBS)

test: test-build
	ctest --preset release -j $(JOBS)
	PYTHONPATH="$(CURDIR)/build/release/python" $(VENV)/pytest -q -n $(JOBS) --durations 10

test-install: test-build
	$(VENV)/pytest -q -n $(JOBS) tests/install

# Python itself is not instrumented, so it needs the sanitizer's library first, and its leaks are not ours.
test-sanitize: .venv/installed
	$(INSTALL) $(CLANG_PACKAGES)
	cmake --preset sanitize $(WITH_PYTHON)
	cmake --build --preset sanitize -j $(JOBS)
	ctest --preset sanitize -j $(JOBS)
	LD_PRELOAD=$$(clang -print-file-name=libclang_rt.asan-$$(uname -m).so) ASAN_OPTIONS=detect_leaks=0 \
		PYTHONPATH="$(CURDIR)/build/sanitize/python" $(VENV)/pytest -q -n $(JOBS) --capture sys \
		tests/python/test_ops_*.py tests/python/test_nnapi.py

test-tsan: packages
	$(INSTALL) $(CLANG_PACKAGES)
	cmake --preset tsan
	cmake --build --preset tsan -j $(JOBS)
	ctest --preset tsan -j $(JOBS)

test-aarch64 test-armhf: test-%: packages
	$(INSTALL) $($*_PACKAGES)
	cmake --preset $* -DTEGULA_TESTS=ON -DTEGULA_WERROR=ON
	cmake --build --preset $* -j $(JOBS)
	ctest --preset $* -j $(JOBS)

lint: lint-python lint-c

lint-python: .venv/installed
	$(VENV)/ruff format --check
	$(VENV)/ruff check
	$(VENV)/mypy

lint-c: test-build
	$(INSTALL) $(LINT_PACKAGES)
	@clang-format --dry-run --Werror $(C_FILES)
	$(VENV)/python tools/check_layers.py
	$(VENV)/python tools/tidy.py build/release

format: .venv/installed
	$(INSTALL) clang-format
	@clang-format -i $(C_FILES)
	$(VENV)/ruff format

# make bench ARGS="--suite quantized --threads 2"
bench: test-build
	$(VENV)/pip install --quiet --disable-pip-version-check --upgrade -r bench/requirements.txt
	PYTHONPATH=build/release/python $(VENV)/python bench/models.py $(ARGS)

estimate-arm:
	$(INSTALL) $(BUILD_PACKAGES) python3 gcc-aarch64-linux-gnu libc6-dev-arm64-cross llvm-19
	cmake --preset aarch64
	cmake --build --preset aarch64 -j $(JOBS)
	python3 tools/estimate_arm.py build/aarch64

clean:
	rm -rf build .venv
