#!/bin/sh
# Writes out just enough of a Python to start it. Its files follow this script, and settle.py goes on.
#
# It is one block, because `sandproof run` sends it on stdin, ahead of the data that it reads.
{
  fail() {
    echo "sandproof-probe: cannot start: $1" >&2
    exit 3
  }

  folder='' parcel=''
  [ "${1-}" != --parcel ] || { parcel=$0 && shift; }
  trap '[ -z "$folder$parcel" ] || rm -rf ${folder:+"$folder"} ${parcel:+"$parcel"}' EXIT
  trap 'exit 3' HUP INT PIPE TERM

  # Unpacked files stay in memory even if this is ended, so the room comes first.
  { echo 1000 >/proc/self/oom_score_adj; } 2>/dev/null
  require_room() { # CGROUP LIMIT USAGE
    { read -r limit <"$1/$2" && read -r used <"$1/$3"; } 2>/dev/null || return 0
    case $limit in '' | *[!0-9]*) return 0 ;; esac
    while read -r name bytes; do
      case $name in active_file | inactive_file) used=$((used - bytes)) ;; esac
    done <"$1/memory.stat"
    free=$(((limit - used) / 1048576))
    [ "$free" -ge @MEMORY_MIB@ ] || fail "@NO_ROOM@$free MiB are free, and it needs @MEMORY_MIB@"
  }
  require_room /sys/fs/cgroup memory.max memory.current
  require_room /sys/fs/cgroup/memory memory.limit_in_bytes memory.usage_in_bytes

  for tool in chmod head mkdir rm; do
    command -v "$tool" >/dev/null || fail "unpacking the interpreter takes $tool"
  done

  will_do() {
    true >"$folder/try" && chmod +x "$folder/try" && "$folder/try" </dev/null || return
    df -Pk "$folder" | {
      read -r _ && read -r _ size _ free _ || exit 0
      [ "$size" = 0 ] || [ "$free" -ge $((@FOLDER_MIB@ * 1024)) ]
    }
  }
  for place in "${TMPDIR:-/tmp}" @PLACES@ "${HOME:-/}" "$PWD" /workspace; do
    case $place in /*) ;; *) continue ;; esac
    mkdir -m 700 "${place%/}/.sandproof-$$" 2>/dev/null || continue
    folder=${place%/}/.sandproof-$$
    will_do 2>/dev/null && break
    rm -rf "$folder"
    folder=
  done
  [ -n "$folder" ] || fail "@NO_FOLDER@"
  [ -n "@FILES@" ] || fail "@THIS_MACHINE_IS@$(uname -m 2>/dev/null)."

  # A line of padding follows each part, since a shell or `head` may read past the end.
  unpack() {
    while read -r line || return; do
      case $line in '####'*) break ;; esac
    done
    for file in @FILES@; do
      path=$folder/${file%:*}
      mkdir -p "${path%/*}" && head -c "${file#*:}" >"$path" && read -r _ || return
    done
    chmod -R u+x "$folder"
  }
  if [ "${1-}" = -c ]; then unpack; else unpack <"$0" && set -- "$0" "$@"; fi 2>/dev/null ||
    fail "cannot unpack the interpreter: $place is full, or the file is cut short"

  # This stays as its parent: to hold the environment as it was, and to clean up if it is killed.
  if [ -e "$folder/@LINKER@" ]; then
    "$folder/@LINKER@" --library-path "$folder/lib" "$folder/@PROGRAM@" @OPTIONS@ "$@"
  else
    LD_LIBRARY_PATH=$folder/lib "$folder/@PROGRAM@" @OPTIONS@ "$@"
  fi
  exit
}
