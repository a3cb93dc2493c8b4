#!/bin/sh
# Installs those of the named Debian packages that are missing. NAME:ARCH also enables that architecture.
set -eu

if ! command -v apt-get >/dev/null; then
    echo "This is not Debian; assuming that you have the like of: $*"
    exit
fi

missing=
for package; do
    case $package in
    *:*) exact=$package ;;
    *) exact="$package:$(dpkg --print-architecture) $package:all" ;;
    esac
    # shellcheck disable=SC2086
    dpkg-query --show --showformat '${db:Status-Status}\n' $exact 2>/dev/null | grep -qx installed ||
        missing="$missing $package"
done
[ -n "$missing" ] || exit 0

echo "Installing$missing"
sudo=
[ "$(id -u)" = 0 ] || sudo=sudo
for package in $missing; do
    case $package in *:*) $sudo dpkg --add-architecture "${package#*:}" ;; esac
done
$sudo apt-get update -qq
# shellcheck disable=SC2086
$sudo env DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends $missing
