# pyenv's shims start only the version that is selected, so uv is shown the others.
for each in "${PYENV_ROOT:-/none}"/versions/3.*/bin; do PATH=$PATH:$each; done

# `use_python 3.12` makes `.venv`. Where that Python is neither here nor to be had, the nearest that is here stands in.
use_python() {
  minor=${1#3.} && minor=${minor%%.*}
  # uv's script for compiling needs 3.7.
  [ "$minor" -gt 6 ] || export UV_COMPILE_BYTECODE=0
  uv venv --no-python-downloads -p "$1" 2>/dev/null && return
  [ -e "$GREENLOOP_TOOLS/fetched/python-3.$minor" ] || ! uv venv -p "$1" || return 0
  provide "python=3.$minor" && uv venv --no-python-downloads -p "3.$minor" && return
  for step in 0 1 -1 2 -2 3 -3 4; do
    [ $((minor + step)) -gt 6 ] && uv venv -q --no-python-downloads -p "3.$((minor + step))" && return
  done
}
