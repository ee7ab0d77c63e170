#!/bin/sh
# The head of a probe that carries its interpreter. A tar.gz and the probe's zip follow it.
#
# It is one block, because `sandproof run` sends it on stdin, ahead of the data that it reads.
{
  fail() {
    echo "sandproof-probe: cannot start: $1" >&2
    exit 3
  }

  python() {
    if [ -n "@LINKER@" ]; then
      "$folder/lib/@LINKER@" --library-path "$folder/lib" "$folder/bin/python3" -I -S -B "$@"
    else
      LD_LIBRARY_PATH=$folder/lib "$folder/bin/python3" -I -S -B "$@"
    fi
  }

  # Unpacked files stay in memory even if this is ended, so the room comes first.
  { echo 1000 >/proc/self/oom_score_adj; } 2>/dev/null
  require_room() { # CGROUP LIMIT USAGE
    { read -r limit <"$1/$2" && read -r used <"$1/$3"; } 2>/dev/null || return 0
    case $limit in '' | *[!0-9]*) return 0 ;; esac
    while read -r name bytes; do
      case $name in active_file | inactive_file) used=$((used - bytes)) ;; esac
    done <"$1/memory.stat"
    free=$(((limit - used) / 1048576)) needed=$((@LENGTH@ * 5 / 1048576 + 48))
    [ "$free" -ge "$needed" ] || fail "@NO_ROOM@$free MiB are free, and it needs $needed"
  }
  require_room /sys/fs/cgroup memory.max memory.current
  require_room /sys/fs/cgroup/memory memory.limit_in_bytes memory.usage_in_bytes

  for tool in chmod gzip head mkdir rm tail tar; do
    command -v "$tool" >/dev/null || fail "unpacking the interpreter takes $tool"
  done

  folder=
  trap '[ -z "$folder" ] || rm -rf "$folder"' EXIT
  trap 'exit 3' HUP INT TERM
  for place in "${TMPDIR:-/tmp}" /tmp /dev/shm /var/tmp . "${HOME:-.}" /workspace; do
    mkdir -m 700 "$place/.sandproof-$$" 2>/dev/null || continue
    folder=$place/.sandproof-$$
    { true >"$folder/try" && chmod +x "$folder/try" && "$folder/try"; } 2>/dev/null && break
    rm -rf "$folder"
    folder=
  done
  [ -n "$folder" ] || fail "no folder is writable and executable; name one in TMPDIR"

  file=$0
  if [ "${1-}" = --delivered ]; then
    file=$folder/probe
    # The first line is padding, since a shell may read past the end of its script.
    { read -r _ && read -r plan && head -c "$2" >"$file"; } 2>/dev/null ||
      fail "the probe did not arrive in $place, which may be full"
  fi

  {
    tail -c +@START@ "$file" | head -c @LENGTH@ | gzip -d | tar -xf - -C "$folder"
  } 2>/dev/null || fail "cannot unpack the interpreter: $place is full, or the file is cut short"
  # shellcheck disable=SC2086  # Splitting joins the lines of the message.
  refusal=$(python -V 2>&1) || fail "the carried interpreter does not run here: $(set -f && echo $refusal)"

  if [ "${1-}" = --delivered ]; then
    printf %s "$plan" | python "$file" --plan -
  else
    python "$file" "$@"
  fi
  exit
}
