#!/usr/bin/env bash
# manual.sh PINSPECT FOLDER: writes a manual page for pinspect and for each command, from --help.
set -euo pipefail
pinspect=$1 folder=$2
version=$("$pinspect" --version)

# page NAME SUMMARY OTHERS: from the help on standard input. What is indented keeps its layout.
page() {
	printf '.TH "%s" 1 "" "%s" "pinspect manual"\n.SH NAME\n%s \\- %s\n' "${1^^}" "$version" "$1" "$2"
	sed 's/\\/\\e/g; s/-/\\-/g; s/'\''/\\(aq/g; s/µ/\\(mc/g' | awk '
		function layout(kept) { if (kept != keeping) print kept ? ".nf" : ".fi"; keeping = kept }
		NR == 1 { print ".SH SYNOPSIS"; synopsis = 1 }
		synopsis && /^$/ { synopsis = 0; layout(0); print ".SH DESCRIPTION"; next }
		synopsis { sub(/^(Usage:)? */, ""); layout(1); print; next }
		/^$/ { print ".PP"; next }
		/^Examples?:$/ { print ".SH EXAMPLES"; next }
		/^[A-Z][^.]*:$/ && length < 50 { layout(0); sub(/:$/, ""); print ".SS " $0; next }
		{ layout(/^ /); gsub(/(\\-)+[a-z]([a-z]|\\-)*/, /^ +\\-/ ? "\\fB&\\fR" : "&"); print "\\&" $0 }
		END { layout(0) }'
	printf '.SH SEE ALSO\n.nh\n.ad l\n%s\n' "$3"
}

mkdir -p "$folder"
others=
while read -r command summary; do
	[[ $command != help ]] || continue
	"$pinspect" help "$command" | page "pinspect-$command" "$summary" 'pinspect(1)' >"$folder/pinspect-$command.1"
	others+="${others:+, }pinspect-$command(1)"
done < <("$pinspect" --help | sed -n '/^Commands:/,/^$/s/^  //p')
"$pinspect" --help | page pinspect 'profile Java and native programs' "$others" >"$folder/pinspect.1"
