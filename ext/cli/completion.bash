# Completion of clrlens in bash. The program itself knows its commands and options.
# shellcheck shell=bash

_clrlens() {
    # bash splits a URL at its colon, and an option at its equals sign.
    local line=${COMP_LINE:0:COMP_POINT} words=("") piece
    line=${line#"${line%%[![:space:]]*}"}
    for piece in "${COMP_WORDS[@]:0:COMP_CWORD+1}"; do
        [[ $line == [[:space:]]* ]] && words+=("")
        line=${line#"${line%%[![:space:]]*}"}
        words[-1]+=${line:0:${#piece}}
        line=${line:${#piece}}
    done

    # The program's name is as it was typed, and read takes out its backslashes.
    local program
    # shellcheck disable=SC2162
    read program <<<"${1//[\'\"]/}"
    mapfile -t COMPREPLY < <("${program/#\~\//$HOME/}" --complete "${words[@]:1}" 2>/dev/null)
    ((${#COMPREPLY[@]})) || COMPREPLY=(files)
    local paths=${COMPREPLY[-1]}
    unset 'COMPREPLY[-1]'

    if [[ $paths == folders ]]; then
        compopt -o dirnames
    elif [[ $paths == files && ${#COMPREPLY[@]} -eq 0 ]]; then
        compopt -o default
    elif [[ $paths == files ]]; then
        compopt -o filenames
        mapfile -t -O "${#COMPREPLY[@]}" COMPREPLY < <(compgen -f -- "$2")
    fi
    return 0
}

complete -F _clrlens clrlens
