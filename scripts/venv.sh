# Sourced by the other scripts: `use_venv EXTRAS` makes .venv if it is missing or stale, and sets $python.
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
venv=${JAXBANDIT_VENV:-$root/.venv}
python=$venv/bin/python

use_venv() {
  local stamp=$venv/installed-${1:-core}.toml
  cmp -s "$root/pyproject.toml" "$stamp" && return
  echo "Installing jaxbandit in $venv" >&2
  [ -x "$venv/bin/pip" ] || "${PYTHON:-python3}" -m venv "$venv"
  "$python" -m pip install --quiet --editable "$root${1:+[$1]}" >&2
  cp "$root/pyproject.toml" "$stamp"
}

# Before `use_venv`: take .venv-NAME in place of .venv, unless JAXBANDIT_VENV has chosen one.
use_own_venv() {
  venv=${JAXBANDIT_VENV:-$root/.venv-$1}
  python=$venv/bin/python
}
