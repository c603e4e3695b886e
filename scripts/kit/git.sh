#!/bin/sh
# A kit's git. It has the built-in commands, and must find itself when it starts one.
export GIT_EXEC_PATH="${0%/*}/git-core" GIT_TEMPLATE_DIR=
exec "$GIT_EXEC_PATH/git" "$@"
