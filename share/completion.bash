# shellcheck shell=bash
# Completes pinspect in bash. The words come from its tables of options.

_pinspect() {
	local word=${COMP_WORDS[COMP_CWORD]} previous=${COMP_WORDS[COMP_CWORD - 1]} words='' i
	local command=${COMP_WORDS[1]}

	for ((i = 2; i < COMP_CWORD; i++)); do
		if [[ ${COMP_WORDS[i]} == -- && $command == record ]]; then
			((i + 1 < COMP_CWORD)) || mapfile -t COMPREPLY < <(compgen -c -- "$word")
			return
		fi
	done
	if ((COMP_CWORD == 1)) || [[ $command == help ]]; then
		words=$("$1" --complete | cut -d: -f1)
	else
		words=$("$1" --complete "$command" "$previous" "$word" 2>/dev/null | cut -d: -f1)
	fi
	mapfile -t COMPREPLY < <(compgen -W "$words" -- "$word")
}

complete -o default -F _pinspect pinspect
