#!/usr/bin/env bash
# Stands before git, and does a `git mv` that the overlay would refuse with `mv`, which can copy.
PATH=${PATH//\/.escrow\/bin:/}
all=("$@") folder=. options=() paths=()
while [[ $1 == -C || $1 == -c || $1 == --no-pager ]] && (($# > 2)); do
  [[ $1 != -C ]] || { [[ $2 == /* ]] && folder=$2 || folder+=/$2; }
  [[ $1 == --no-pager ]] || shift
  shift
done
[[ $1 == mv ]] || exec git "${all[@]}"
shift
while (($#)); do
  case $1 in
    --) paths+=("${@:2}") && break ;;
    -f | --force | -v | --verbose | -k) options+=("$1") ;;
    -*) exec git "${all[@]}" ;;
    *) paths+=("$1") ;;
  esac
  shift
done
{ ((${#paths[@]} > 1)) && cd -- "$folder"; } || exec git "${all[@]}"
target=${paths[-1]} sources=("${paths[@]:0:${#paths[@]}-1}")
# Git makes its own checks, and words its own errors.
git mv --dry-run "${options[@]}" -- "${paths[@]}" >/dev/null || exit
top=$(git rev-parse --show-toplevel) && export GIT_LITERAL_PATHSPECS=1 || exit
mount_of() { stat -c %d -- "$(dirname -- "$1")/"; }
from_top() { realpath -m --relative-to="$top" -- "$(dirname -- "$1")" | sed 's|^\.$||; s|.$|&/|' | tr -d '\n'; basename -- "$1"; }
into_folder=$([[ -d $target ]] && echo yes)
for source in "${sources[@]}"; do
  to=$target${into_folder:+/$(basename -- "$source")}
  if [[ ! -d $source || -L $source ]] && [[ $(mount_of "$source") == "$(mount_of "$to")" ]] || [[ -e $source/.git ]]; then
    git mv "${options[@]}" -- "$source" "$to" || exit
  elif [[ $(git mv --dry-run "${options[@]}" -- "$source" "$to") == *Renaming* ]]; then
    old=$(from_top "$source") new=$(from_top "$to")
    mv -fT -- "$source" "$to" || exit
    git -C "$top" ls-files --stage -z -- "$old" | while IFS= read -rd '' entry; do
      path=${entry#*$'\t'} && read -r mode id _ <<<"$entry"
      printf '0 %s\t%s\0%s %s\t%s\0' "$id" "$path" "$mode" "$id" "$new${path#"$old"}"
    done | git -C "$top" update-index -z --index-info || exit
  fi
done
