#!/bin/sh
# Installs or upgrades Bittern as a service on 64-bit Raspberry Pi OS, Debian 12 or Ubuntu 24.04,
# or later. Data, keys and settings are kept.
#
#   sudo deploy/install.sh gateway|base     from the repository, with the internet
#   sudo sh KIT/install.sh gateway|base     from a kit that make_kit.py made, with none
set -eu
umask 022

here=$(cd "$(dirname "$0")" && pwd)
releases=/opt/bittern-releases
in_use=/opt/bittern  # a link to one of them
settings=/etc/bittern/bittern.toml

say() { echo "install.sh: $*" >&2; }
fail() { say "$@"; exit 1; }
from_kit() { [ -d "$here/wheels" ]; }

check_kit() {
    (cd "$here" && sha256sum --check --quiet SHA256SUMS) || fail 'this kit is damaged; copy it again'
    read -r kit_arch kit_python kit_role kit_encoder <"$here/target"
    command -v python3 >/dev/null || fail "this kit needs Python $kit_python, and there is none here"
    arch=$(uname -m) python=$(python3 -c 'import sys; print("%d.%d" % sys.version_info[:2])')
    [ "$kit_arch $kit_python" = "$arch $python" ] ||
        fail "this kit is for $kit_arch with Python $kit_python; make one with --arch $arch --python $python"
    [ -z "$extra" ] || [ "$kit_role" = base ] ||
        fail 'this kit is for a gateway, and this machine is to run a base; make one with --role base'
}

install_system_packages() {
    packages='python3-venv ca-certificates'
    [ "$role" = base ] || packages="$packages libportaudio2 ffmpeg"
    # hdbscan has wheels for x86 only.
    [ -z "$extra" ] || [ "$(uname -m)" = x86_64 ] || packages="$packages build-essential python3-dev"
    apt-get update -qq
    # shellcheck disable=SC2086
    DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends $packages
    python3 -c 'import sys; sys.exit(sys.version_info < (3, 11))' || fail 'this needs Python 3.11 or later'
}

make_user_and_settings() {
    id bittern >/dev/null 2>&1 ||
        useradd --system --home-dir /var/lib/bittern --shell /usr/sbin/nologin --groups audio,video bittern
    install -d -o bittern -g bittern -m 750 /var/lib/bittern
    [ ! -e $settings ] || return 0
    # Not readable by all, as it may hold a stream's password.
    install -D -g bittern -m 640 "$here/bittern.toml" $settings
    if from_kit; then sed -i "s/^# encoder = .*/encoder = \"$kit_encoder\"/" $settings; fi
}

build_release() {
    if from_kit; then
        # pip runs from its own wheel, so the package python3-venv is not needed.
        python3 -m venv --without-pip "$new"
        "$new/bin/python" "$(ls "$here"/wheels/pip-*.whl)/pip" --isolated install --quiet --no-cache-dir \
            --no-compile --no-index --no-deps "$here"/wheels/*.whl
    else
        python3 -m venv "$new"
        "$new/bin/pip" install --quiet --no-compile --constraint "$here/../constraints.txt" "$here/..$extra"
    fi
    # The service cannot write bytecode itself. pip would use one core, and compile the libraries' tests.
    "$new/bin/python" -m compileall -qq -j 0 -x '/(tests?|pip)/' "$new/lib" || true
    install -m 755 "$here/bittern-service" "$new/bin"
    install -m 644 "$here/bittern@.service" "$new"
    # This fails if the release cannot start, or cannot read the settings.
    (cd / && "$new/bin/bittern-service" models list >/dev/null)
}

install_model() {
    [ -e "$here/model.bittern" ] || return 0
    say "checking and timing $kit_encoder on this CPU, which takes a few minutes"
    # The service's user may not be able to read the kit.
    install -m 644 "$here/model.bittern" "$new"
    (cd "$new" && bin/bittern-service models prepare "$kit_encoder" --model model.bittern)
    rm "$new/model.bittern"
}

release_in_use() { readlink $in_use || true; }

switch_to() {
    ln -sfn "$1" $releases/link
    sync  # or a power cut could leave the link pointing at empty files
    mv -T $releases/link $in_use
    ln -sf $in_use/bin/bittern-service /usr/local/bin
    install -D -m 644 "$1/bittern@.service" /etc/systemd/system/bittern@.service
    [ ! -d /run/systemd/system ] || systemctl daemon-reload
}

finish() {
    for release in "$releases"/*; do
        [ "$release" = "$(release_in_use)" ] || rm -rf "$release"
    done
    [ "$(release_in_use)" != "$old" ] || say "failed${old:+; the earlier release is still in use}"
}

units_that_are() {
    [ ! -d /run/systemd/system ] ||
        systemctl list-units --state="$1" --plain --no-legend 'bittern@*' | cut -d' ' -f1
}

warn_of_missing_packages() {
    /sbin/ldconfig -p | grep -q 'libportaudio\.so\.2' ||
        say 'the package libportaudio2 is missing, so microphones will not work; folders will'
    command -v ffmpeg >/dev/null ||
        say 'the package ffmpeg is missing, so network streams will not work; folders will'
}

role=${1:-}
case $role in gateway | base) ;; *) fail 'say which to install: gateway or base' ;; esac
[ "$(id -u)" = 0 ] || fail 'run this as root'
[ "$(getconf LONG_BIT)" = 64 ] || fail 'the model runtimes need a 64-bit system'
command -v systemctl >/dev/null || fail 'this needs systemd'
# The two roles share one environment.
extra=''
if [ "$role" = base ] || systemctl is-enabled --quiet bittern@base 2>/dev/null; then extra='[base]'; fi
if from_kit; then check_kit; else install_system_packages; fi

# A release is built beside the one in use, which stays until the new one works.
install -d $releases
exec 9<$releases
flock --nonblock 9 || fail 'another install is running'
old=$(release_in_use)
trap finish EXIT
trap 'exit 1' HUP INT TERM
make_user_and_settings
new=$(mktemp -d $releases/XXXXXX)
chmod 755 "$new"
build_release
install_model

working=$(units_that_are active) struggling=$(units_that_are activating)
switch_to "$new"
# shellcheck disable=SC2086
if [ -n "$working" ] && ! systemctl restart $working; then
    switch_to "$old"
    # The old release refuses data that the new one has migrated.
    systemctl restart $working || { switch_to "$new"; systemctl restart --no-block $working; }
    fail "the new release did not start; see: journalctl -u 'bittern@*'"
fi
# shellcheck disable=SC2086
[ -z "$struggling" ] || systemctl restart --no-block $struggling
systemctl enable --quiet "bittern@$role"
[ "$role" = base ] || warn_of_missing_packages
echo "Installed. After any change to $settings: sudo systemctl restart bittern@$role"
