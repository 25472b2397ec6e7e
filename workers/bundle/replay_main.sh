usage() {
    printf '%s\n' \
        "This bundle is for $built_for." \
        "  $0                     run here or, failing that, on adb's one device" \
        "  $0 adb [SERIAL]        run on a device that adb reaches" \
        "  $0 ssh [OPTIONS] HOST  run on a board that ssh reaches, with ssh's own options" \
        "  $0 check               only check the files against their hashes" \
        "--changed, before adb or ssh, pushes files that are no longer the job's." \
        "REPLAY_FOLDER names the device's work folder, REPLAY_PREFIX a command to start the runner with, ADB an adb."
}

adb_has_a_choice() {
    [ "$place" = device ] && has "$adb" || return
    [ -n "$ANDROID_SERIAL" ] || [ "$("$adb" get-state </dev/null 2>/dev/null | tr -d '\r')" = device ]
}

# Trying other inputs or another library in place is common, so a changed file is named and then used.
replay_here() {
    clear_results
    require_licensed
    check_files || warn "Running with the files as they are."
    run_here
}

unset CDPATH
case $0 in */*) bundle=${0%/*}/ ;; *) bundle=. ;; esac
bundle=$(cd "$bundle" && pwd) || exit
adb=${ADB:-adb} allow_changes=false
[ "$1" != --changed ] || { allow_changes=true; shift; }

case $#:$1 in
    0:)
        if is_native; then
            replay_here
        elif adb_has_a_choice; then
            echo "This machine is not $built_for, so the bundle goes to adb's device."
            way=adb; run_remotely "$adb"
        elif starts_anyway; then
            replay_here
        else
            require_licensed
            warn "This machine cannot run the bundle, and adb has no single device for it. Say where to run it."
            usage >&2
            exit $BAD_USAGE
        fi
        ;;
    [12]:adb)
        [ $# = 1 ] || export ANDROID_SERIAL="$2"
        way=adb; run_remotely "$adb"
        ;;
    1:ssh) usage >&2; exit $BAD_USAGE ;;
    *:ssh)
        shift
        ssh_arguments=
        for argument; do ssh_arguments="$ssh_arguments $(quoted "$argument")"; done
        way=ssh; run_remotely ssh
        ;;
    1:check)
        require_licensed
        check_files || exit $DAMAGED
        hash_of /dev/null >/dev/null || exit $BAD_USAGE
        echo "Every file is the one that the job used."
        exit
        ;;
    1:--pushed)
        # The half that runs on the device, after adb or ssh has brought it there.
        check_files || stop $DAMAGED "The files did not arrive whole. Check the cable and the device's storage."
        echo $$ >"$bundle/pid"
        trap 'rm -f "$bundle/pid"' EXIT
        run_here
        exit "$status"
        ;;
    1:-h | 1:--help) usage; exit ;;
    *) usage >&2; exit $BAD_USAGE ;;
esac
compare_outputs
exit "$status"
