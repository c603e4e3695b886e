#!/bin/bash
set -e
shopt -s globstar
for backup in site/**/*.bak; do
    if [[ -f ${backup%.bak} ]]; then
        rm "$backup"
    fi
done
