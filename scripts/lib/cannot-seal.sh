# shellcheck shell=bash

cannot_seal() {
  echo "Cannot seal: $1." >&2
  echo "Nothing was run: the probe and the tests run only where there is no uplink." >&2
  exit 125
}
