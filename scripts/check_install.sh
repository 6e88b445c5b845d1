#!/usr/bin/env bash
# Install the package outside the checkout, from a built wheel and from a git URL, and run
# `spurious fit` on the embedded table from a read-only copy of each.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
work=$(mktemp -d)
trap 'chmod -R u+w "$work"; rm -rf "$work"' EXIT
cd "$work"

"${PYTHON:-python3}" -m venv venv
pip() { venv/bin/python -m pip --quiet "$@"; }

# Root ignores permissions, so it gives up that power first.
restricted() {
  if [ "$(id -u)" = 0 ]; then setpriv --bounding-set=-dac_override -- "$@"; else "$@"; fi
}

fit_read_only() {
  mkdir -p home
  chmod -R a-w venv home
  if restricted touch venv/probe 2>/dev/null; then echo "the install is writable"; exit 1; fi
  restricted env -u XDG_CACHE_HOME HOME="$work/home" venv/bin/spurious fit --report fit.html |
    grep -E "^(Real progress|Accuracy: 0.89)" | wc -l | grep -x 2
  test -s fit.html
  rm fit.html
  chmod -R u+w venv home
}

pip wheel --no-deps --wheel-dir wheels "$root"
pip install wheels/spurious-*.whl
test -f venv/lib/python*/site-packages/spurious/py.typed
fit_read_only

for extra in sklearn optuna; do
  { venv/bin/python -c "import spurious.integrations.$extra" 2>&1 || true; } |
    grep -F "pip install \".[$extra]\""
done

pip install --force-reinstall --no-deps "git+file://$root"
fit_read_only
