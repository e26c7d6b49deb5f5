# shellcheck shell=bash
# Sourced by the scripts that must work on a fresh Debian or Ubuntu machine.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
export WARPQ_BUILD=${WARPQ_BUILD:-$root/build}

# Each argument is PACKAGE=PROBE: a Debian package, and a command that succeeds if there is no need
# for it. So what came from elsewhere, such as a cluster's MPI module, is left alone.
install_missing() {
    local missing=() need sudo=()
    for need in "$@"; do
        eval "${need#*=}" >/dev/null 2>&1 || missing+=("${need%%=*}")
    done
    ((${#missing[@]})) || return 0
    ((EUID == 0)) || sudo=(sudo)
    if ! command -v apt-get >/dev/null || ! command -v "${sudo[0]:-env}" >/dev/null; then
        echo "Without apt-get and root or sudo, please install these yourself: ${missing[*]}" >&2
        return 1
    fi
    echo "Installing ${missing[*]}"
    # One unreachable source need not stop us: the install says if it mattered.
    "${sudo[@]}" apt-get update -qq || true
    "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive \
        apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null
}

install_build_tools() {
    install_missing \
        'build-essential=command -v cc && command -v c++ && command -v make' \
        'cmake=command -v cmake' \
        'pkg-config=command -v pkg-config' \
        'curl=command -v curl' \
        'openmpi-bin=command -v mpirun' \
        'libopenmpi-dev=mpicc -E -x c -include mpi.h /dev/null' \
        'libmicrohttpd-dev=pkg-config libmicrohttpd' \
        'libgnutls28-dev=pkg-config gnutls' \
        'libcurl4-openssl-dev=pkg-config libcurl' \
        'libuv1-dev=pkg-config libuv' \
        'libjansson-dev=pkg-config jansson' \
        'libsqlite3-dev=pkg-config sqlite3' \
        'zlib1g-dev=pkg-config zlib' \
        'libpng-dev=pkg-config libpng' \
        'libjpeg-dev=pkg-config libjpeg' \
        'libexif-dev=pkg-config libexif'
}

# build DIR [CMAKE-FLAG...]
# Also puts the CUDA toolkit that it found first on the path, for those who call nvcc or ncu.
build() {
    local toolkit
    cmake -S "$root" -B "$1" "${@:2}" >/dev/null
    toolkit=$(sed -n 's|^CUDAToolkit_BIN_DIR:[A-Z]*=/|/|p' "$1/CMakeCache.txt")
    PATH=${toolkit:+$toolkit:}$PATH
    cmake --build "$1" --parallel "$(nproc)" | sed -u '/Built target\|Consolidate/d'
}

# python_with 'MODULE, ...' PIP-ARGUMENT...
# Sets $python to one that has the modules: the machine's own if it does, else a private one.
python_with() {
    python=python3
    "$python" -c "import $1" 2>/dev/null && return
    python=$root/build-python/bin/python
    "$python" -c "import $1" 2>/dev/null && return
    install_missing 'python3-venv=python3 -c "import ensurepip"' 'ca-certificates=test -s /etc/ssl/certs/ca-certificates.crt'
    python3 -m venv "$root/build-python"
    "$python" -m pip install --quiet "${@:2}"
}

python_for_tests() {
    local modules='numpy, scipy, PIL, pytest, prometheus_client, yaml, jsonschema, selenium'
    python_with "$modules, schemathesis, openapi_spec_validator" -r "$root/tests/requirements.txt"
}
