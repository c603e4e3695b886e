# Read by bash before test.sh. The code under test runs in the grader's jail, and could leave a process behind
# that overwrites the reward. So before each command that writes it, processes that have lost their parent end.
BASH_ENV=$__bash_env
unset __bash_env
[[ -z $BASH_ENV ]] || source "$BASH_ENV"
printf -v __spared ' %s ' /proc/[0-9]*

__end_orphans() {
    local process line found=1
    while ((found)); do
        found=0
        for process in /proc/[0-9]*; do
            line=
            read -r -d '' line 2>/dev/null <"$process/stat" || true
            if [[ $__spared != *" $process "* && ${line##*) } == [!ZX]" 1 "* ]]; then
                kill -KILL "${process#/proc/}" 2>/dev/null && found=1
            fi
        done
    done
    return 0
}

set -o functrace
trap '[[ ${BASH_COMMAND,,} != *">"*reward* ]] || __end_orphans' DEBUG
