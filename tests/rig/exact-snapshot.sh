#!/bin/sh
# Runs in a clean root: the installed binaries share a desktop through a relay, and a snapshot must be the X server's own pixels.
# Arguments are another command that saves the snapshot of FRAMEWIRE_LINK as seen.png.
set -eu
cd "$(mktemp -d)"
export HOME="$PWD"

await() { timeout 60 sh -c "until $1; do sleep 0.1; done"; }

framewire-relay serve --listen 127.0.0.1:0 >relay.out &
relay=$!
trap 'kill $relay ${node-}; wait' EXIT
await 'test -s relay.out'
framewire-relay token --role node --node desk >desk.link
framewire share --json --relay-file desk.link -- xterm -e 'ls --color /usr/bin; touch listed; sleep 600' >events &
node=$!
await 'test -s events && test -e listed'
field() { head -n 1 events | sed "s/.*\"$1\":\"\([^\"]*\)\".*/\1/"; }
DISPLAY=$(field DISPLAY) XAUTHORITY=$(field XAUTHORITY) LINK=$(field watch_url)
export DISPLAY XAUTHORITY LINK

# Until the screen rests, two pictures of it differ whoever takes them.
# shellcheck disable=SC2016
await 'xwd -root >before && framewire snapshot "$LINK" seen.png && xwd -root | cmp -s - before'
[ $# = 0 ] || { rm seen.png && FRAMEWIRE_LINK=$LINK "$@"; }
xwdtopnm before | pamdepth 255 >truth.ppm
pngtopnm seen.png | cmp - truth.ppm
[ "$(ppmhist -noheader truth.ppm | wc -l)" -gt 3 ]
echo "The snapshot is exact. Motion would be encoded with $(field encoder)."
