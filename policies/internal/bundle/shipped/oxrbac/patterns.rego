# In a pattern, * stands for any run of characters, dots included. Nothing else is special.
package oxrbac

matches(pattern, name) if pattern == name

matches(pattern, name) if {
	star := indexof(pattern, "*")
	star >= 0

	# Most patterns fail here, before any regular expression is compiled.
	startswith(name, substring(pattern, 0, star))

	literal := regex.replace(pattern, `[\\.+?()|\[\]{}^$]`, `\$0`)
	regex.match(concat("", ["(?s)^", replace(literal, "*", ".*"), "$"]), name)
}
