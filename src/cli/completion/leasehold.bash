#!/usr/bin/env bash
_leasehold() {
  local word
  COMPREPLY=()
  while IFS=$'\t' read -r word _; do
    case $word in
      :0) compopt -o default 2>/dev/null ;;
      :*) ;;
      *) COMPREPLY+=("$word") ;;
    esac
  done < <(leasehold __complete "${COMP_WORDS[@]:1:COMP_CWORD}")
}
complete -F _leasehold leasehold
