#!/bin/sh
# The first program of the virtual machine that tries uinput. It gives `inject` some steps under a German layout, and
# compares what the kernel's own event devices report with what a compositor would need.
export PATH=/bin
/bin/busybox --install -s /bin
mount -t devtmpfs none /dev
mount -t sysfs none /sys
insmod /evdev.ko
insmod /uinput.ko
mkfifo /steps
XKB_DEFAULT_LAYOUT=de /inject </steps &
inject=$!
exec 3>/steps

# Saves each event of a device as "type code value", until it is unplugged.
listen() {
  until name=$(grep -l "framewire $1" /sys/class/input/event*/device/name 2>/dev/null); do sleep 0.1; done
  exec 4<"/dev/input/$(echo "$name" | cut -d / -f 5)"
  cat <&4 >"/$1" 2>/dev/null &
}
events() { od -An -v -w24 -td4 "/$1" | awk "\$5 != 0 { kind = \$5 % 65536; code = int(\$5 / 65536); value = \$6; $2 }"; }
keys() { events keyboard 'printf "%s%d", value ? "+" : "-", code'; }
# The pointer's places are in 2^20 steps across a desktop of 2048 by 1024 points.
pointer() { events pointer 'printf " %d:%d=%d", kind, code, kind == 3 ? value / (code ? 1024 : 512) : value'; }

listen keyboard
listen pointer
printf '%s\n' 'move 200 100' 'button down' 'move 2047 1023' 'button up' 'scroll 120 240' 'type zÖ@東' 'hold Control' >&3
until keys | grep -q '+57-57+29$'; do sleep 0.1; done
kill -KILL "$inject"
wait

status=passed
expect() {
  [ "$1" = "$2" ] || { echo "got $1 for $2" && status=failed; }
}
expect "$(pointer)" ' 3:0=1124 3:1=562 1:272=1 3:0=2047 3:1=1023 1:272=0 2:6=1 2:8=-2'
# The kernel may unplug the keyboard before its reader has the release of Control.
expect "$(keys | sed 's/-29$//')" '+21-21+42+39-39-42+84+16-16-84+42+29+22-22-42-29+7-7+8-8+8-8+2-2+57-57+29'
expect "$(cat /sys/class/input/event*/device/name | grep -c framewire)" 0
echo "uinput $status"
poweroff -f
