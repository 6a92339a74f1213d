function __leasehold_complete
    set -l words (commandline -opc)
    set -l unfinished (commandline -ct)
    set -l lines (leasehold __complete $words[2..] "$unfinished")
    string match -v -- ':*' $lines
    if test "$lines[-1]" = :0
        __fish_complete_path "$unfinished"
    end
end
complete -c leasehold -f -a '(__leasehold_complete)'
