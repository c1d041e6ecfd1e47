#compdef knotrust
_knotrust() {
  local -a found
  found=(${(f)"$("$words[1]" completion --words -- "${(@)words[2,CURRENT]}" 2>/dev/null)"})
  compadd -a found || _files
}
if [[ $funcstack[1] == _knotrust ]]; then _knotrust; else compdef _knotrust knotrust; fi
