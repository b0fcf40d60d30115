#!/usr/bin/env bash
# Installs the last commit in the three ways that users do, and uses it outside the checkout.
# The wheel gets the newest transformers, and the git URL the oldest that is supported.
# With the argument `light`, it checks only the install that has no torch.
set -euo pipefail
repository=$(git -C "$(dirname "$0")" rev-parse --show-toplevel)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
unset SOCATTACK_DATA PYTHONPATH

audits() {
  "$1/bin/socattack" audit --out "$1-run"
  HF_HUB_OFFLINE=1 "$1/bin/socattack" audit --limit 2 --out "$1-offline"
  test -s "$1-run/report.html"
  "$1/bin/python" - <<'PYTHON'
from importlib import resources, util

import transformers

assert resources.files("socattack").joinpath("py.typed").is_file()
for extra in ("jupyterlab", "nbdev", "textattack", "dask"):
    assert not util.find_spec(extra), f"the core brought {extra}"
print("The audit works with transformers", transformers.__version__)
PYTHON
}

git clone -q "$repository" source
"${PYTHON:-python3}" -m venv builder
builder/bin/pip install -q build
builder/bin/python -m build --outdir dist source >build.log # the sdist, then the wheel from it

"${PYTHON:-python3}" -m venv light
light/bin/pip install -q -r source/requirements-serve.txt scikit-learn
light/bin/pip install -q --no-deps dist/*.whl
if light/bin/pip show -q torch 2>/dev/null; then exit 1; fi
light/bin/python "$repository/tests/serve_lightly.py"
du -sh light
rm -rf source light
if [ "${1:-}" = light ]; then exit 0; fi

"${PYTHON:-python3}" -m venv wheel
wheel/bin/pip install -q dist/*.whl 'transformers>=5'
audits wheel
if wheel/bin/socattack reproduce 2>refusal.txt; then exit 1; fi
grep -F '[reproduce]' refusal.txt
wheel/bin/pip install -q "$(echo dist/*.whl)[reproduce]"
wheel/bin/socattack reproduce --profile smoke --out wheel-smoke
rm -rf wheel

"${PYTHON:-python3}" -m venv cloned
cloned/bin/pip install -q "git+file://$repository" 'transformers==4.57.*'
audits cloned
cloned/bin/pip install -q "socattack[reproduce] @ git+file://localhost$repository" # older pips need a host
cloned/bin/socattack reproduce --profile smoke --out cloned-smoke
echo "All three installs work."
