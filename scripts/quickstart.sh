#!/usr/bin/env bash
# Install, then train two agents on the real prices that come with the install. Arguments are further settings.
set -euo pipefail
cd "$(dirname "$0")/.."
. scripts/setup.sh ""
python -m benchmarl_pm.run task=sample_pm "$@"
