#!/bin/sh
# Installs those of the named Debian packages that are missing, or prints the command that does.
set -eu
command -v dpkg-query >/dev/null || exit 0

# A package counts under the names that it provides too: Ubuntu has renamed some.
installed=$(dpkg-query -W -f '${db:Status-Abbrev} ${Package} ${Provides}\n' | grep '^.i' | tr ', ' '\n\n')
missing=
for package; do
  echo "$installed" | grep -qxF "$package" || missing="$missing $package"
done
[ -n "$missing" ] || exit 0

if [ "$(id -u)" -ne 0 ]; then
  echo "Some system packages are missing. Run this, then try again:" >&2
  echo "  sudo apt-get update && sudo apt-get install --no-install-recommends$missing" >&2
  exit 1
fi
apt-get update -qq
DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends $missing
