# shellcheck shell=bash
# Commits some files, and leaves all else that is staged or changed as it is. The arguments are the
# message, and then for each file how to take it and its path from the top of the working tree.
set -euo pipefail
message=$1 && shift
cd "$(git rev-parse --show-toplevel)"
folder=$(git rev-parse --absolute-git-dir) scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
exact() { git --literal-pathspecs "$@"; }
next() { GIT_INDEX_FILE=$scratch/index exact "$@"; }

# A merge is committed whole. So is the index, if no file is given.
is_whole=$([[ $# == 0 || -e $folder/MERGE_HEAD || -e $folder/CHERRY_PICK_HEAD || -e $folder/REVERT_HEAD ||
  $(git ls-files --unmerged) ]] && echo yes) || true
[[ ! -e $folder/index ]] || cp -p "$folder/index" "$scratch/index"
old=$(git rev-parse -q --verify HEAD) || old=$(git mktree </dev/null)
[[ $is_whole ]] || next read-tree --reset "$old"

# Makes the change from the file $2 to the file $3 in the blob $1, and prints the new blob's id.
carry() {
  git cat-file blob "$1" >"$scratch/merged" && git merge-file -q "$scratch/merged" "$2" "$3" &&
    git hash-object -w --no-filters "$scratch/merged"
}
clean() { git cat-file blob "$(git hash-object -w --stdin --path="$1")"; }
whole=() named=() staged=() parted=()
while (($#)); do
  how=$1 path=$2 && shift 2
  case $how in
    whole) whole+=("$path") ;;
    named) named+=("$path") ;;
    staged) staged+=("$path") ;;
    secret) git check-ignore -q -- "./$path" || echo "$path is not in the commit: it may hold secrets." ;;
    elsewhere) echo "$path is not in the commit: it is outside this repository." ;;
    *) if [[ $is_whole ]]; then whole+=("$path"); else parted+=("$how" "$path"); fi ;;
  esac
done
((${#staged[@]} == 0)) || [[ $is_whole ]] || {
  next update-index --force-remove -- "${staged[@]}"
  exact ls-files -z --stage -- "${staged[@]}" | next update-index -z --index-info
}
((${#named[@]} == 0)) || next add --all -- "${named[@]}"
if [[ $(next ls-files --unmerged) ]]; then
  echo "These have conflicts. Resolve them, and then name them in paths or run git add:"
  next diff --name-only --diff-filter=U
  exit 1
fi
((${#whole[@]} == 0)) || next ls-files -z --modified --others --exclude-standard -- "${whole[@]}" |
  next update-index -z --add --remove --replace --stdin
set -- "${parted[@]}"
while (($#)); do
  how=$1 path=$2 && shift 2
  # shellcheck disable=SC2001
  if [[ $how == *:* ]] && printf %b "$(sed 's/../\\x&/g' <<<"${how%%:*}")" | clean "$path" >"$scratch/before" &&
    cp -- "$path" "$scratch/file" && clean "$path" <"$scratch/file" >"$scratch/after" &&
    id=$(carry "$old:${how#*:}" "$scratch/before" "$scratch/after" 2>/dev/null); then
    next update-index --add --replace --cacheinfo "$([[ -x $path ]] && echo 100755 || echo 100644),$id,$path"
  else
    echo "$path is not in the commit: its change cannot be parted from the user's uncommitted work. Name it in paths to commit all of it."
  fi
done

if [[ ! -e $folder/MERGE_HEAD ]] && next diff --cached --quiet "$old"; then
  echo "Nothing of yours is left to commit. To commit other changes, name them in paths:"
  git status --short | head -n 50
  exit 1
fi
GIT_INDEX_FILE=$scratch/index git commit --message "$message"
if [[ $is_whole ]]; then
  mv "$scratch/index" "$folder/index"
  exit
fi

# The index follows the commit, and keeps what the user had staged in the same files.
git diff-index -z --cached --name-only --diff-filter=M "$old" >"$scratch/staged"
while IFS= read -rd '' path; do
  if git cat-file blob "$old:$path" >"$scratch/before" && git cat-file blob "HEAD:$path" >"$scratch/after" &&
    id=$(carry ":0:$path" "$scratch/before" "$scratch/after"); then
    printf '%s %s\t%s\0' "$(exact ls-files --stage -- "$path" | cut -c-6)" "$id" "$path"
  fi 2>/dev/null
done <"$scratch/staged" >"$scratch/kept"
git diff-tree -r -z --name-only --no-renames "$old" HEAD >"$scratch/committed"
[[ ! -s $scratch/committed ]] || exact reset -q --pathspec-from-file="$scratch/committed" --pathspec-file-nul
git update-index -z --index-info <"$scratch/kept"
