# fish completion for knotrust
function __knotrust_words
    set -l before (commandline -opc)
    set -l current (commandline -ct)
    $before[1] completion --words -- $before[2..] "$current" 2>/dev/null
end
complete -c knotrust -a '(__knotrust_words)'
