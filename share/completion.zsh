#compdef pinspect
# Completes pinspect in zsh. The words come from its tables of options.

local program=$words[1] command=$words[2] dashes=${words[(i)--]}
local -a choices

if [[ $command == record ]] && ((dashes < CURRENT)); then
	shift dashes words
	((CURRENT -= dashes))
	_normal
	return
elif ((CURRENT == 2)) || [[ $command == help ]]; then
	choices=(${(f)"$($program --complete)"})
else
	choices=(${(f)"$($program --complete $command "$words[CURRENT-1]" "$words[CURRENT]" 2>/dev/null)"})
fi
(($#choices)) || { _files; return }
_describe pinspect choices
