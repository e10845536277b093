# shellcheck shell=bash
# Bash completion for berth, berthd and berth-agent. It reads their --help, and calls no server.

# Prints the help with each flag on one line.
_berth_help() {
    "$@" --help 2>/dev/null | sed -z 's/\n \{4,\}/  /g'
}

_berth_verbs() {
    sed -n '/^Verbs/,/^$/ s/^  \([a-z-]*\) .*/\1/p' <<<"$1"
}

# Prints the words of a flag whose description is a list, such as "any, numa (one node) or nvlink".
_berth_choices() {
    local word='[a-z][a-z-]*' text
    text=$(sed -E 's/^ *[^ ]+ +//; s/ +/ /g; s/ \([^)]*\)//g; s/^.*: //' <<<"$1")
    [[ $text =~ ^(($word,\ )*$word)\ or\ ($word)(,|$) ]] &&
        echo "${BASH_REMATCH[1]//,/} ${BASH_REMATCH[3]}"
}

_berth() {
    local program=${1/#\~/$HOME} current=$2 help verb='' flag='' operands=0 word
    help=$(_berth_help "$program")

    # Bash splits --server=http://a:1 at = and :, so the line is split again at blanks alone.
    local words
    read -ra words <<<"${COMP_LINE:0:COMP_POINT}."
    for word in "${words[@]:1:${#words[@]}-2}"; do
        if [[ $flag ]]; then
            flag=
        elif [[ $word == -* ]]; then
            [[ $help == *$'\n'"  $word="* ]] && flag=$word
        elif [[ ! $verb && $help == *$'\nVerbs'* ]]; then
            verb=$word
            help=$(_berth_help "$program" "$verb")
        else
            operands=$((operands + 1))
        fi
    done
    [[ ${words[-1]} == --*=* ]] && flag=${words[-1]%%=*}

    local choices='' takes=${help%%$'\n'*}
    if [[ $flag ]]; then
        word=$(grep -F -m 1 -e "  $flag=" <<<"$help")
        read -r takes _ <<<"${word#*=}"
        choices=$(_berth_choices "$word")
    elif [[ $current == -* || $takes == *'[OPTION...]' ]]; then
        takes=
        choices=$(sed -n 's/^  \(--[a-z0-9-]*\).*/\1/p' <<<"$help")
    elif [[ ! $verb ]]; then
        choices=$(_berth_verbs "$help")
    elif ((operands == 0)); then
        choices=$(grep -o '[a-z]\+' <<<"${takes#*'[OPTION...]'}")
    fi
    mapfile -t COMPREPLY < <(compgen -W "$choices" -- "$current")
    if [[ $takes =~ FILE|DIR|PATH|BACKUP ]]; then
        compopt -o default
    fi
}

complete -F _berth berth berthd berth-agent
