# Starts a workspace's services inside the sandbox. services.py adds the calls, and reads what is left in $state.
state=/tmp/.services
mkdir "$state"

listens() {
  [ -z "$1" ] || cat /proc/net/tcp /proc/net/tcp6 2>/dev/null | grep -q ":$(printf %04X "$1") [0:]* 0A "
}

# In a session of its own, so that neither side's `kill 0` or `wait` concerns the other.
detached() {
  ($(command -v setsid) /bin/sh -c "$@" &)
}

# Takes a name, a port, the seconds to wait, its command, and the command that says when it is ready.
start() {
  own=$state/$1
  export SERVICE_DATA="$own/data"
  mkdir -p "$SERVICE_DATA"
  printf %s "$1" > "$state/starting"
  detached '$(command -v setsid) /bin/sh -c "$2" >> "$1/log" 2>&1 || {
    status=$?; tail -c 2000 "$1/log" > "$1/end" && echo $status > "$1/status"; }' sh "$own" "$4"
  # A second at a time, so that the time for which the sandbox is frozen does not count.
  detached 'left=$2; while [ $((left -= 1)) -ge 0 ]; do sleep 1; done; : > "$1/late"' sh "$own" "$3"
  until listens "$2"; do pause; done
  if [ -n "$5" ]; then
    detached 'until /bin/sh -c "$2" > "$1/check" 2>&1; do sleep 0.1; done; : > "$1/ready"' sh "$own" "$5"
    until [ -e "$own/ready" ]; do pause; done
  fi
  rm "$state/starting"
}

# A status of 0 is no failure, since the service may have gone into the background.
pause() {
  [ ! -s "$own/status" ] || exit 1
  [ ! -e "$own/late" ] || { tail -c 2000 "$own/log" > "$own/end"; exit 1; }
  sleep 0.02
}

untracked() {
  { git ls-files -zo --exclude-standard; git ls-files -zo --exclude-standard --directory; } | LC_ALL=C sort -zu
}

watch_workspace() {
  untracked > "$state/before"
}

# What the services have made in the workspace meanwhile, and what they have touched of the set-up's.
note_data() {
  {
    cat .git/godotz-data
    untracked | LC_ALL=C comm -z13 "$state/before" -
    xargs -0r /bin/sh -c 'for path; do
      [ -z "$(find "./$path" -newer "$0" -print -quit)" ] || printf "%s\0" "$path"; done' "$state/began" < .git/godotz-setup
  } | LC_ALL=C sort -zu > "$state/data"
  cp "$state/data" .git/godotz-data
}

: > "$state/began"
