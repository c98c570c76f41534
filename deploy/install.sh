#!/bin/sh
# Installs or upgrades Bittern as a service on 64-bit Raspberry Pi OS, Debian 12 or Ubuntu 24.04,
# or later. Data, keys and settings are kept.
#
#   sudo deploy/install.sh gateway|base
set -eu

fail() { echo "install.sh: $*" >&2; exit 1; }

role=${1:-}
case $role in
    gateway) extra='' packages='libportaudio2 ffmpeg' ;;
    base) extra='[base]' packages='build-essential python3-dev' ;;  # hdbscan may need compiling
    *) fail 'say which to install: gateway or base' ;;
esac
[ "$(id -u)" = 0 ] || fail 'run this as root'
[ "$(getconf LONG_BIT)" = 64 ] || fail 'the model runtimes need a 64-bit system'
source=$(cd "$(dirname "$0")/.." && pwd)

apt-get update -qq
# shellcheck disable=SC2086
DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends \
    python3-venv ca-certificates $packages
python3 -c 'import sys; sys.exit(sys.version_info < (3, 11))' || fail 'this needs Python 3.11 or later'

id bittern >/dev/null 2>&1 ||
    useradd --system --home-dir /var/lib/bittern --shell /usr/sbin/nologin --groups audio,video bittern
install -d -o bittern -g bittern -m 750 /var/lib/bittern
install -d /etc/bittern
# Not readable by all, as it may hold a stream's password.
[ -e /etc/bittern/bittern.toml ] || install -g bittern -m 640 "$source/deploy/bittern.toml" /etc/bittern

python3 -m venv /opt/bittern
/opt/bittern/bin/pip install --quiet --constraint "$source/constraints.txt" "$source$extra"

# Commands typed by hand must use the service's user, data and models.
cat >/usr/local/bin/bittern-service <<'END'
#!/bin/sh
exec runuser -u bittern -- env BITTERN_MODELS=/var/lib/bittern/models \
    /opt/bittern/bin/bittern "$@" --config /etc/bittern/bittern.toml
END
chmod 755 /usr/local/bin/bittern-service

install -D -m 644 "$source/deploy/bittern@.service" /etc/systemd/system/bittern@.service
systemctl enable --quiet "bittern@$role"
if [ -d /run/systemd/system ]; then
    systemctl daemon-reload
    systemctl try-restart --no-block bittern@gateway bittern@base
fi
echo "Installed. Edit /etc/bittern/bittern.toml, then: systemctl restart bittern@$role"
