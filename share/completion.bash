# shellcheck shell=bash
# Completes pinspect in bash. The words come from its --help, so they are never out of date.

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
		words=$("$1" --help | sed -n '/^Commands:/,/^$/s/^  \([a-z]*\) .*/\1/p')
	elif [[ $word == -* ]]; then
		words="--help $("$1" help "$command" 2>/dev/null | sed -n 's/^  \(-.,\|   \) \(--[a-z-]*\).*/\2/p')"
	elif [[ $command == export && $previous =~ ^(-f|--format)$ ]]; then
		words=$("$1" help export | sed -n 's/^        \([a-z]*\)  *\..*/\1/p')
	fi
	mapfile -t COMPREPLY < <(compgen -W "$words" -- "$word")
}

complete -o default -F _pinspect pinspect
