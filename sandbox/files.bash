# File operations, run inside the jail so that the kernel confines them as it does a command.
#
#   resolve PATH
#   read PATH BYTES
#   write PATH SIZE EXPECTED_SHA256 ROOT...   (content on stdin; an empty digest means "must not exist")
#
# Prints the resolved path and a NUL, then any content. files.py gives the exit codes their meaning.
set -u
# A file size limit is then an error with a message, as a full disk is.
trap '' XFSZ
missing=10 folder=11 special=12 stale=13 read_only=14 outside=15 loop=16

IFS= read -r -d '' path < <(realpath -z -m -- "$2") || exit 1
printf '%s\0' "$path"
[[ -L $path ]] && exit $loop
[[ $1 == resolve ]] && exit 0
[[ -d $path || $2 == */ ]] && exit $folder
[[ -e $path && ! -f $path ]] && exit $special

if [[ $1 == read ]]; then
    [[ -e $path ]] || exit $missing
    exec head -c "$3" -- "$path"
fi

size=$3 expected=$4 parent=${path%/*} allowed=
for root in "${@:5}"; do
    [[ $path == "$root"/* ]] && allowed=yes
done
[[ $allowed ]] || exit $outside

check_unchanged() {
    local found=
    if [[ -e $path ]]; then
        found=$(sha256sum <"$path") || exit 1
    fi
    [[ ${found%% *} == "$expected" ]] || exit $stale
}

# A rename would replace a file whatever its mode says.
[[ -e $path && ! -w $path ]] && exit $read_only
check_unchanged
mkdir -p -- "$parent" || exit 1
# A writable file in a frozen folder is a mount point, which can be written to but not replaced.
in_place=
if [[ ! -w $parent ]]; then
    [[ -e $path ]] || exit $read_only
    in_place=yes parent=/tmp
fi
draft=$(mktemp -- "$parent/.apodex-draft-XXXXXXXX") || exit 1
trap 'rm -f -- "$draft"' EXIT
cat >"$draft" || exit 1
# If the sender died, its input ends early, and cat calls that a success.
[[ $(stat -c %s -- "$draft") == "$size" ]] || exit 1
sync -- "$draft" || exit 1
if [[ -e $path ]]; then
    # Unlike "xattr", "all" passes over an extended attribute that may not be set.
    cp --attributes-only --preserve=all --no-preserve=ownership,timestamps,links -- "$path" "$draft"
    chmod --reference="$path" -- "$draft" || exit 1
else
    chmod '=rw' -- "$draft" || exit 1
fi
check_unchanged
if [[ $in_place ]]; then
    cat -- "$draft" >"$path"
else
    mv -f -T -- "$draft" "$path"
fi
