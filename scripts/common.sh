# Shared by the scripts. Everything here writes to standard error only.
set -euo pipefail
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)

build_packages=(g++ cmake ninja-build libtbb-dev libfmt-dev libhwy-dev libeigen3-dev
  libfast-float-dev nlohmann-json3-dev libcli11-dev libarchive-dev nettle-dev liblzma-dev
  libzstd-dev liblz4-dev libbz2-dev zlib1g-dev)
command -v mpicxx >/dev/null || build_packages+=(libopenmpi-dev openmpi-bin)
test_packages=(iproute2 libgtest-dev libgmock-dev libbenchmark-dev libboost-context-dev python3-venv)
python_packages=(python3-venv python3-dev)

install_packages() {
  if ! command -v apt-get >/dev/null; then
    return  # CMake will name whatever is missing.
  fi
  local missing=() as_root=()
  for package in "$@"; do
    [[ $(dpkg-query -W -f '${db:Status-Abbrev}' "$package" 2>/dev/null) == ii* ]] || missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  ((EUID == 0)) || as_root=(sudo)
  echo "Installing ${missing[*]}" >&2
  "${as_root[@]}" apt-get update -qq >&2
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -y -qq --no-install-recommends "${missing[@]}" >&2 </dev/null
}

# build FOLDER "TARGET..." [CMAKE OPTION...]
build() {
  local folder=$root/$1 targets
  read -ra targets <<<"$2"
  shift 2
  if [[ ! -f $folder/CMakeCache.txt ]]; then
    echo "Building into $folder; the first time takes a few minutes" >&2
    cmake -S "$root" -B "$folder" -G Ninja -DCMAKE_UNITY_BUILD=ON "$@" >&2
  elif (($#)) || [[ ! -f $folder/build.ninja && ! -f $folder/Makefile ]]; then
    cmake -S "$root" -B "$folder" "$@" >&2
  fi
  cmake --build "$folder" --target "${targets[@]}" --parallel "$(nproc)" | sed '/no work to do/d' >&2
}

# build_with_python "TARGET..." [CMAKE OPTION...] leaves the extension in build/python.
build_with_python() {
  install_packages "${python_packages[@]}"
  use_python nanobind numpy typing_extensions
  build build "$1" -DBELLMAX_PYTHON=ON -DPython_EXECUTABLE="$root/.venv/bin/python" "${@:2}"
  export PYTHONPATH=$root/python:$root/build/python
}

# Installs the packages into .venv, and puts that first on the path.
use_python() {
  [[ -x $root/.venv/bin/pip ]] || python3 -m venv "$root/.venv" >&2
  "$root/.venv/bin/pip" install --quiet --disable-pip-version-check "$@" >&2
  PATH=$root/.venv/bin:$PATH
}
