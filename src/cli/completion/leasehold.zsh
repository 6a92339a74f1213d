#compdef leasehold
_leasehold() {
  local -a lines offers
  lines=("${(@f)$(leasehold __complete "${(@)words[2,CURRENT]}")}")
  offers=(${${${lines[1,-2]}%$'\t'}/$'\t'/:})
  if (($#offers)); then
    _describe leasehold offers
  elif [[ $lines[-1] == :0 ]]; then
    _files
  fi
}
# From a file in fpath, this is the first completion itself.
if [[ $funcstack[1] == _leasehold ]]; then _leasehold; else compdef _leasehold leasehold; fi
