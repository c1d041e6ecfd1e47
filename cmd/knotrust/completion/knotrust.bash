# bash completion for knotrust
_knotrust() {
  local current=${COMP_WORDS[COMP_CWORD]} words=("${COMP_WORDS[@]:1:COMP_CWORD-1}")
  mapfile -t COMPREPLY < <(compgen -W "$("$1" completion --words -- "${words[@]}" "$current" 2>/dev/null)" -- "$current")
}
complete -o default -F _knotrust knotrust
