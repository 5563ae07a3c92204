# shellcheck shell=bash
# Bash completion for berth. The commands and options are those that its --help lists.

_berth_words() {
    mapfile -t COMPREPLY < <(compgen -W "$1" -- "$2")
}

# Folders, and the files that match a pattern.
_berth_files() {
    compopt -o filenames 2>/dev/null
    mapfile -t COMPREPLY < <(
        shopt -s extglob
        compgen -d -- "$2"
        compgen -f -X "!$1" -- "$2" | while IFS= read -r file; do [[ -d $file ]] || echo "$file"; done
    )
}

# $1 is the value as --help names it, and $3 is set if a NAME= has been typed.
_berth_value() {
    case $1 in
    FILE) _berth_files '*' "$2" ;;
    NAME=FILE) [[ -z $3 ]] || _berth_files '*.@(npy|pb)' "$2" ;;
    DIR) _berth_files '' "$2" ;;
    DEVICE) _berth_words 'default gpu cpu accelerator' "$2" ;;
    *'|'*) _berth_words "${1//|/ }" "$2" ;;
    esac
}

_berth() {
    local program=${1/#\~/$HOME} command=${COMP_WORDS[1]} word=${COMP_WORDS[COMP_CWORD]}
    local at=$((COMP_CWORD - 1)) named='' help value i
    COMPREPLY=()

    if ((COMP_CWORD == 1)) || [[ $command == help ]]; then
        _berth_words "--help --version help $("$program" --help | awk '/^$/ { on = 0 } on { print $1 } /^Commands:/ { on = 1 }')" "$word"
        return
    fi
    for ((i = 2; i < COMP_CWORD; i++)); do
        if [[ $command == record && ${COMP_WORDS[i]} == -- ]]; then
            ((i == at)) && mapfile -t COMPREPLY < <(compgen -c -- "$word")
            compopt -o default 2>/dev/null
            return
        fi
    done

    # Bash makes a word of each "=", as in --budget=1GiB and --input x=x.npy.
    [[ $word == = ]] && word='' at=$COMP_CWORD
    if [[ ${COMP_WORDS[at]} == = ]]; then
        at=$((at - 1))
        [[ ${COMP_WORDS[at]} == -* ]] || named=yes at=$((at - 1))
        [[ ${COMP_WORDS[at]} != = ]] || at=$((at - 1))
    fi

    help=$("$program" help "$command" 2>/dev/null | grep '^  -') || return 0
    value=$(awk -v option="${COMP_WORDS[at]}" '$1 == option && /^  [^ ]+ [^ ]/ { print $2 }' <<<"$help")
    if [[ $value ]]; then
        _berth_value "$value" "$word" "$named"
    elif [[ $word == -* || $command == @(devices|record) ]]; then
        _berth_words "$(awk '{ print $1 }' <<<"$help")" "$word"
    elif [[ $command == @(pack|replay) ]]; then
        _berth_files '*.@(csv|tsv|txt)' "$word"
    elif [[ $command == check ]]; then
        _berth_files '*.@(json|csv|berth|onnx)' "$word"
    else
        _berth_files '*.@(berth|onnx)' "$word"
    fi
}

complete -F _berth berth
