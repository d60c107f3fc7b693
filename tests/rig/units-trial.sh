#!/bin/sh
# Runs in a clean root that systemd has booted: the packages' units are set up as the manual says, and must serve a picture.
set -eux
trap 'journalctl --no-pager -o cat -p warning; journalctl --no-pager -o cat -t framewire -t framewire-relay' EXIT

await() { timeout 300 sh -c "until $1; do sleep 1; done"; }
token() { runuser -u framewire-relay -- framewire-relay token "$@"; }
has_picture() { await "framewire snapshot --timeout 20s '$(token --node "$1")' /tmp/$1.png"; }

sed -i 's/^#listen = .*/listen = "127.0.0.1:443"/' /etc/framewire/relay.toml
systemctl enable --now framewire-relay
await 'runuser -u framewire-relay -- framewire-relay status'
token --role node --node lab >/etc/framewire/lab.link
chmod 600 /etc/framewire/lab.link
echo 'OPTIONS="--encoder none --allow control,terminal --monitors 800x600"' >/etc/framewire/lab.options
systemctl enable --now framewire-virtual@lab
has_picture lab
journalctl -u framewire-virtual@lab | grep 'started a virtual desktop'

token --role node --node second >/etc/framewire/second.link
cp /etc/framewire/lab.options /etc/framewire/second.options
systemctl start framewire-virtual@second
has_picture second
user_of() { systemctl show --property UID --value "framewire-virtual@$1"; }
[ "$(user_of lab)" != "$(user_of second)" ]

useradd --create-home desk
runuser -u desk -- mkdir -p /home/desk/.config/framewire
token --role node --node desk >/home/desk/.config/framewire/link
echo 'OPTIONS="--encoder none"' >/home/desk/.config/framewire/options
Xvfb :5 -screen 0 640x480x24 -nolisten tcp -noreset &
systemctl start "user@$(id -u desk)"
as_desk() { runuser -u desk -- env XDG_RUNTIME_DIR="/run/user/$(id -u desk)" systemctl --user "$@"; }
as_desk enable --now framewire
[ "$(as_desk is-active framewire)" = inactive ]
as_desk set-environment DISPLAY=:5
as_desk restart framewire
has_picture desk

insmod /modules/fuse.ko
insmod /modules/tun.ko
chmod 666 /dev/fuse /dev/net/tun
as_desk enable --now framewire-computers
await 'runuser -u desk -- framewire computer create ada --memory 300MB --json >/tmp/ada.json'
on_ada() { FRAMEWIRE_LINK=$(sed 's/.*"agent_url":"\([^"]*\)".*/\1/' /tmp/ada.json) framewire call exec "{\"command\": \"$1\", \"timeout_ms\": 300000, \"wait_ms\": 300000}"; }
set +x
on_ada 'echo kept >file; head -c 400000000 /dev/zero | tail' | grep '"exit_code":137'
as_desk restart framewire-computers
await 'runuser -u desk -- framewire computer wake ada'
on_ada 'cat file' | grep kept
set -x

systemd-analyze security --no-pager | grep framewire
[ "$(journalctl | grep -v units-trial | grep -c 'token=')" = 0 ]
echo 'units' 'passed'
