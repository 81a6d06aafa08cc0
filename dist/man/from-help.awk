# Turns what common/command/help.c prints into a man page. The file `more` has further sections.

function escaped(text,    pieces, count, result, i) {
	count = split(text, pieces, "\\")
	result = pieces[1]
	for (i = 2; i <= count; i++)
		result = result "\\e" pieces[i]
	gsub(/-/, "\\-", result)
	gsub(/'/, "\\(aq", result)
	return result ~ /^\./ ? "\\&" result : result
}

# What is typed as it stands is bold, and what stands for a value is italic.
function marked(text,    result) {
	while (match(text, /[A-Z]+|[-a-z][-a-z0-9]*|-[A-Z]/)) {
		result = result substr(text, 1, RSTART - 1) \
			(substr(text, RSTART, 1) ~ /[A-Z]/ ? "\\fI" : "\\fB") \
			escaped(substr(text, RSTART, RLENGTH)) "\\fR"
		text = substr(text, RSTART + RLENGTH)
	}
	return result text
}

function begin_section(title) {
	if (section == "Examples")
		print ".EE"
	section = title
	if (title)
		print ".SH " toupper(title)
	if (title == "Examples")
		print ".EX"
}

/^usage: / { usage = substr($0, 8); next }
!NF { paragraph = 1; next }

!summary {
	summary = $0
	printf ".TH %s 1 %s \"wisp %s\" \"wisp manual\"\n.nh\n.ad l\n", toupper(name), date, version
	print ".SH NAME\n" escaped(name) " \\- " escaped(tolower(substr($0, 1, 1)) substr($0, 2, length - 2))
	print ".SH SYNOPSIS\n" marked(usage)
	begin_section("Description")
	print escaped($0)
	next
}

/^The manual has more in / { page = $NF; sub(/\.$/, "", page); next }
/^[A-Z][a-z ]*:$/ { begin_section(substr($0, 1, length - 1)); next }
section == "Examples" { print escaped(substr($0, 3)); next }

section == "Description" {
	print (paragraph ? ".PP\n" : "") escaped($0)
	paragraph = 0
	next
}

/^        / { sub(/^ +/, ""); print ".br\n" escaped($0); next }

{
	sub(/^ +/, "")
	match($0, /  +/)
	term = substr($0, 1, RSTART - 1)
	meaning = substr($0, RSTART + RLENGTH)
	if (name == "wisp" && section != "Options")
		print ".TP\n.BR " escaped("wisp-" term) " (1)\n" escaped(meaning)
	else
		print ".TP\n" marked(term) "\n" escaped(meaning)
}

END {
	begin_section("")
	while ((getline line <more) > 0)
		print line
	print ".SH SEE ALSO\n.BR " (name == "wisp" ? "wisp_trace (3)," : "wisp (1),")
	print ".I " escaped(docs (page ? "/doc/" page : "/README.md"))
}
