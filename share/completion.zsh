#compdef pinspect
# Completes pinspect in zsh. The words come from its --help, so they are never out of date.

local program=$words[1] command=$words[2] dashes=${words[(i)--]}
local -a choices

if [[ $command == record ]] && ((dashes < CURRENT)); then
	shift dashes words
	((CURRENT -= dashes))
	_normal
	return
elif ((CURRENT == 2)) || [[ $command == help ]]; then
	choices=(${(f)"$($program --help | sed -n '/^Commands:/,/^$/s/^  \([a-z]*\)  */\1:/p')"})
elif [[ $words[CURRENT] == -* ]]; then
	choices=(--help ${(f)"$($program help $command 2>/dev/null |
		sed -n 's/^  \(-.,\|   \) \(--[a-z-]*\)\( [A-Za-z][^ ]*\)\? */\2:/p')"})
elif [[ $command == export && $words[CURRENT-1] == (-f|--format) ]]; then
	choices=(${(f)"$($program help export | sed -n 's/^        \([a-z]*\)  *\.[^ ]*  */\1:/p')"})
else
	_files
	return
fi
_describe pinspect choices
