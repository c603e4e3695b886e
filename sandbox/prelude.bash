# shellcheck shell=bash disable=SC2154
# Runs before each command, in its shell, so that /workspace behaves as a folder although it is a symlink.
# The command's text is in $__command.

# CMake and others record $PWD, which has to be true outside the jail too.
cd -P . && unset OLDPWD
if [[ $__command == */workspace* && -L /workspace ]]; then
    __workspace=$PWD
    # The same holds after `cd /workspace`.
    set -P

    # Runs a program with /workspace spelt as $1 in its arguments.
    __respelling() {
        local root=$1 word words=()
        for word in "${@:2}"; do
            case $word in
                /workspace) word=$root ;;
                /workspace/*) word=${root%/}${word#/workspace} ;;
            esac
            words+=("$word")
        done
        command "${words[@]}"
    }

    # These would take the link itself, and find nothing in it.
    for __program in find ls du cp stat; do
        eval "$__program() { __respelling /workspace/ $__program \"\$@\"; }"
    done
    # These write the path that they are given into what they make.
    __recording=(cmake meson virtualenv)
    [[ $__command == *' venv '* ]] && __recording+=(python python3 uv)
    for __program in "${__recording[@]}"; do
        type -P "$__program" >/dev/null && eval "$__program() { __respelling \"\$__workspace\" $__program \"\$@\"; }"
    done
fi
