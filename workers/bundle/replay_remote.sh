quoted() { printf "'%s'" "$(printf %s "$1" | sed "s/'/'\\\\''/g")"; }

# Each way to a device is three functions: one runs a script, one pushes a file, and one pulls a file.

adb_shell() { "$adb" shell "$1" </dev/null; }
adb_push() { "$adb" push "$1" "$2" </dev/null; }
adb_pull() { "$adb" pull "$1" "$2" </dev/null; }

# All commands share one connection, so a password is asked for once. Many boards have no SFTP.
ssh_with() {
    eval 'ssh -T -o ControlMaster=auto -o ControlPath="$scratch/ssh" -o ControlPersist=60' "$1" "$ssh_arguments" "$2"
}
# The login shell may be of any kind.
ssh_run() { ssh_with "" "$(quoted "exec sh -c $(quoted "$1")")"; }
ssh_shell() { ssh_run "$1" </dev/null; }
ssh_push() { ssh_run "cat >$(quoted "$2")" <"$1"; }
ssh_pull() {
    ssh_shell "echo; echo @replay@; cat $(quoted "$1")" >"$scratch/pulled" || return
    # A login may print anything before the mark.
    { while read -r line && [ "$line" != @replay@ ]; do :; done; cat; } <"$scratch/pulled" >"$2"
}

# Runs a script on the device, and prints what it passes to `tell`. An old adbd gives no exit status, and ends lines
# with CR LF.
ask() {
    "${way}_shell" "tell() { echo; echo \"@replay@\$*\"; }; $1" 2>"$scratch/said" | tr -d '\r' | sed -n 's/^@replay@//p'
}

give_up() {
    cat "$scratch/said" >&2
    stop $UNREACHED "$@"
}

tidy_up() {
    if [ -n "$folder" ]; then
        # The file `pid` is there only while the run lasts.
        gone=$(ask "kill \$(cat $there/pid) && sleep 1; rm -rf $there && tell gone")
        [ -n "$gone" ] || warn "$folder is left on the device."
    fi
    [ ! -S "$scratch/ssh" ] || ssh_with "-O exit" "" </dev/null >/dev/null 2>&1
    rm -rf "$scratch"
}

require_like_device() {
    machine=$(ask 'tell "$(uname -m)"')
    [ -n "$machine" ] || give_up "The device does not answer over $way."
    [ -z "$REPLAY_PREFIX" ] || return 0
    [ "$machine" = "$abi" ] || stop $BAD_USAGE "This bundle is for $built_for, and the device is $machine."
    [ -z "$loader" ] || [ -z "$(ask "[ -e $(quoted "$loader") ] || tell absent")" ] ||
        stop $BAD_USAGE "This bundle is for $built_for, and the device has no $loader."
}

# Takes the first folder in which a program may run.
make_folder() {
    parents='/data/local/tmp /data /userdata "$HOME" /var/tmp /tmp'
    [ -z "$REPLAY_FOLDER" ] || parents=$(quoted "$REPLAY_FOLDER")
    script="for p in $parents; do f=\$p/${scratch##*/}; mkdir -m 700 \"\$f\" || continue;"
    script="$script"' echo "#!$(command -v sh)" >"$f/try" && chmod 700 "$f/try" && "$f/try" &&'
    script="$script"' tell "$(cd "$f" && pwd)" && break; rm -rf "$f"; done'
    folder=$(ask "$script")
    case $folder in
        /*/"${scratch##*/}" | /"${scratch##*/}") there=$(quoted "$folder") ;;
        *) folder=; give_up "The device has no folder in which a program may run. Name one in REPLAY_FOLDER." ;;
    esac
}

push_one() {
    "${way}_push" "$1" "$folder/$2" >"$scratch/said" 2>&1 ||
        give_up "$2 could not be pushed to $folder. If that is full, name another folder in REPLAY_FOLDER."
}

push_files() {
    echo "Pushing to $folder"
    # What is checked on the device is that the files arrived as they are here.
    printf '%s\n' "$found_sums" >"$scratch/sums"
    folders=$(sed -n 's|^[^ ]*  \(.*\)/[^/]*$|\1|p' "$scratch/sums" | sort -u | while IFS= read -r name; do
        printf ' %s' "$(quoted "$name")"
    done)
    ask "cd $there && mkdir -p out$folders" >/dev/null
    while IFS= read -r line; do
        push_one "$bundle/${line#*  }" "${line#*  }"
    done <"$scratch/sums"
    push_one "$scratch/sums" SHA256SUMS
}

pull_results() {
    ask "cd $there/out && for f in *; do [ -f \"\$f\" ] && tell \"\$f\"; done" >"$scratch/results"
    while IFS= read -r result; do
        case $result in *[!A-Za-z0-9._-]* | .*) continue ;; esac
        "${way}_pull" "$folder/out/$result" "$bundle/out/$result" >"$scratch/said" 2>&1 ||
            give_up "out/$result could not be pulled."
    done <"$scratch/results"
}

# Sets $status.
run_remotely() {
    has "$1" || stop $BAD_USAGE "$1 is not installed, or not on the PATH."
    clear_results
    require_licensed
    check_files || { $allow_changes && [ -n "$found_sums" ]; } ||
        stop $DAMAGED "Nothing was pushed. Unpack the bundle again or, if the change is yours, put --changed first."
    # A socket's name must be short, which macOS's own temporary folder is not.
    scratch=$(mktemp -d /tmp/edgeweb-replay.XXXXXX 2>/dev/null || mktemp -d) || exit
    folder=
    trap tidy_up EXIT
    trap 'exit 129' HUP
    trap 'exit 130' INT
    trap 'exit 143' TERM
    require_like_device
    make_folder
    push_files
    "${way}_shell" "cd $there && REPLAY_PREFIX=$(quoted "$REPLAY_PREFIX") sh replay.sh --pushed; echo \$? >$there/status" &
    wait $!
    status=$(ask "tell \$(cat $there/status)")
    case $status in "" | *[!0-9]*) give_up "The device was lost during the run." ;; esac
    pull_results
    [ "$status" != 0 ] || [ -e "$bundle/out/measured" ] || give_up "The results did not come back."
}
