#!/bin/bash
shopt -s globstar nullglob
left=(notes/**/*.txt)
for file in "${left[@]}"; do
    echo "not renamed: $file"
done
((${#left[@]} == 0))
