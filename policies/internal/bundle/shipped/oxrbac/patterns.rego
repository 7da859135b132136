# In a pattern, * stands for any run of characters, dots included. Nothing else is special.
package oxrbac

matches(pattern, name) if {
	# Most patterns fail here, before any regular expression is compiled.
	startswith(name, split(pattern, "*")[0])
	matches_whole(pattern, name)
}

matches_whole(pattern, name) if pattern == name

matches_whole(pattern, name) if {
	contains(pattern, "*")
	literal := regex.replace(pattern, `[\\.+?()|\[\]{}^$]`, `\$0`)
	regex.match(concat("", ["(?s)^", replace(literal, "*", ".*"), "$"]), name)
}
